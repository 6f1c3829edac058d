"""The GPUs that the emulator imitates."""

from dataclasses import dataclass

from conformance.devices.protocol import HIP_THREADS_PER_AXIS, Limits
from conformance.errors import unknown


@dataclass(frozen=True)
class Target:
    name: str
    family: str
    wave_size: int
    shared_bytes: int = 64 << 10

    @property
    def limits(self) -> Limits:
        """As hipGetDeviceProperties reports them."""
        return Limits(1024, (1024, 1024, 1024), (2**31 - 1, 2**16, 2**16), self.shared_bytes, HIP_THREADS_PER_AXIS)

    @property
    def defines(self) -> list[str]:
        generation = self.name[3:-2]
        flags = ["__HIP__", "__HIPCC__", "__HIPCC_RTC__", "__HIP_DEVICE_COMPILE__", "__HIP_PLATFORM_AMD__"]
        flags += ["__AMDGCN__", "__AMDGPU__", f"__{self.name}__", f"__GFX{generation}__"]
        return [
            *flags,
            f"__AMDGCN_WAVEFRONT_SIZE={self.wave_size}",
            f"__AMDGCN_WAVEFRONT_SIZE__={self.wave_size}",
            f'__amdgcn_processor__="{self.name}"',
        ]


_FAMILIES = {
    "gcn": "gfx900 gfx906",
    "cdna1": "gfx908",
    "cdna2": "gfx90a",
    "cdna3": "gfx940 gfx941 gfx942",
    "cdna4": "gfx950",
    "rdna2": "gfx1030 gfx1031 gfx1032",
    "rdna3": "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151",
    "rdna4": "gfx1200 gfx1201",
}
TARGETS = {
    name: Target(name, family, 32 if family.startswith("rdna") else 64, (160 if family == "cdna4" else 64) << 10)
    for family, names in _FAMILIES.items()
    for name in names.split()
}


def find_target(arch: str) -> Target:
    """Takes a name as ROCm's tools print it, too: gfx942:sramecc+:xnack-."""
    name = arch.strip().lower().partition(":")[0]
    if name not in TARGETS:
        raise unknown("architecture", arch, TARGETS)
    return TARGETS[name]
