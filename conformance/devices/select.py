"""From a device's name to the device."""

from conformance.devices import cuda, hip
from conformance.devices.protocol import Device
from conformance.errors import Skipped, unknown

NAMES = ("auto", "gpu", "hip", "cuda", "emulator")
_COUNTS = {"hip": hip.count, "cuda": cuda.count}


def open_device(name: str, arch: str = "gfx942", index: int = 0) -> Device:
    """Raises Skipped when the device is absent, and DeviceError when it is present but broken.

    `arch` is the GPU that the emulator imitates; `index` counts among the visible GPUs.
    """
    found, gpus = _resolve(name)
    if found == "emulator":
        from conformance.devices.emulator import Emulator

        return Emulator(arch)
    if not 0 <= index < gpus:
        raise Skipped(f"there is no GPU {index}: {found} sees {gpus}, numbered from 0")
    return hip.HipDevice(index) if found == "hip" else cuda.CudaDevice(index)


def gpu_count(name: str) -> int:
    """How many GPUs `open_device(name)` can choose among. Starts their runtime in this process."""
    try:
        return _resolve(name)[1]
    except Skipped:
        return 0


def _resolve(name: str) -> tuple[str, int]:
    """The device that a name means here, and its number of GPUs."""
    if name not in NAMES:
        raise unknown("device", name, NAMES)
    reasons = []
    for kind, count in _COUNTS.items():
        if name in (kind, "gpu", "auto"):
            try:
                return kind, count()
            except Skipped as reason:
                reasons.append(str(reason))
    if name in ("emulator", "auto"):
        return "emulator", 0
    raise Skipped("; ".join(reasons))
