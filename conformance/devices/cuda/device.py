"""The cuda device. It works in the GPU's primary context, so that PyTorch and CuPy can use its buffers."""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from conformance.devices.compiler import c_string
from conformance.devices.cuda import nvrtc
from conformance.devices.gpu import Calls, Gpu, GpuKernel
from conformance.devices.protocol import DeviceInfo, Dim3, Limits, Parameter, Program
from conformance.errors import DeviceError, Skipped

DRIVER_NODE = Path("/dev/nvidiactl")
_ABSENT = ("CUDA_ERROR_NO_DEVICE", "CUDA_ERROR_STUB_LIBRARY")


def count() -> int:
    """At least one: raises Skipped when there is none, and DeviceError when the driver does not start."""
    status, gpus = _start_driver().cuDeviceGetCount()
    if status:
        raise DeviceError(f"the NVIDIA driver cannot count its GPUs: {status.name}")
    if not gpus:
        raise Skipped("no NVIDIA GPU was found")
    nvrtc.load()
    return int(gpus)


def _start_driver() -> ModuleType:
    try:
        from cuda.bindings import driver
    except ImportError:
        if DRIVER_NODE.exists():
            raise Skipped(f"there is an NVIDIA GPU, but cuda-bindings is not installed: {nvrtc.INSTALL}") from None
        raise Skipped("no NVIDIA GPU was found") from None
    try:
        (status,) = driver.cuInit(0)
    except (RuntimeError, OSError):
        raise Skipped("no NVIDIA driver was found") from None
    if status.name in _ABSENT:
        raise Skipped("no NVIDIA GPU was found")
    if status:
        raise DeviceError(f"the NVIDIA driver does not start: {status.name}")
    return driver


class CudaDevice(Gpu):
    calls = Calls(
        allocate="cuMemAlloc",
        free="cuMemFree",
        memory="cuMemGetInfo",
        write="cuMemcpyHtoD",
        read="cuMemcpyDtoH",
        fill="cuMemsetD8Async",
        wait="cuCtxSynchronize",
        launch="cuLaunchKernel",
    )
    faults = Gpu.faults | {
        714: "a kernel overflowed its stack",
        715: "a kernel ran an illegal instruction",
        716: "a kernel made a misaligned access",
        717: "a kernel used an address in the wrong memory space",
        718: "a kernel jumped to an invalid address",
        719: "a kernel trapped or faulted",
    }

    def __init__(self, index: int = 0) -> None:
        super().__init__(_start_driver())
        self._device = self._call("cuDeviceGet", index)
        self._context = self._call("cuDevicePrimaryCtxRetain", self._device)
        self.activate()
        major, minor = self._attribute("COMPUTE_CAPABILITY_MAJOR"), self._attribute("COMPUTE_CAPABILITY_MINOR")
        self._compiler = nvrtc.Nvrtc(f"sm_{major}{minor}")
        self.info = self._describe(index)

    def _describe(self, index: int) -> DeviceInfo:
        major, minor = divmod(self._call("cuDriverGetVersion") // 10, 100)
        if self._compiler.major > major:
            raise DeviceError(
                f"the NVIDIA driver serves CUDA {major}.{minor}, too old for {self._compiler.version}: update it, "
                f"or pip install 'cuda-bindings=={major}.*' nvidia-cuda-nvrtc-cu{major}"
            )
        return DeviceInfo(
            name="cuda",
            architecture=self._compiler.architecture,
            wave_size=self._attribute("WARP_SIZE"),
            limits=Limits(
                threads_per_block=self._attribute("MAX_THREADS_PER_BLOCK"),
                block=self._dim3("MAX_BLOCK_DIM"),
                grid=self._dim3("MAX_GRID_DIM"),
                shared_bytes=self._attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
            ),
            model=c_string(self._call("cuDeviceGetName", 256, self._device)),
            version=f"CUDA {major}.{minor}, {self._compiler.version}",
            index=index,
            compute_units=self._attribute("MULTIPROCESSOR_COUNT"),
            memory_bytes=self._call("cuDeviceTotalMem", self._device),
        )

    def activate(self) -> None:
        self._call("cuCtxSetCurrent", self._context)

    def _load(self, program: Program) -> GpuKernel:
        binary = self._compiler.compile(program)
        module = self._call("cuModuleLoadData", binary.image)
        function = self._call("cuModuleGetFunction", module, binary.symbol.encode())
        attribute = self._api.CUfunction_attribute
        threads = self._call("cuFuncGetAttribute", attribute.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function)
        static = self._call("cuFuncGetAttribute", attribute.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function)
        # A kernel gets more than 48 KiB only if it asks.
        dynamic = self.info.limits.shared_bytes - static
        self._call("cuFuncSetAttribute", function, attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic)
        return GpuKernel(function, self._parameters(function, binary.kinds), threads, static)

    def _parameters(self, function: Any, kinds: Sequence[str]) -> list[Parameter] | None:
        try:
            sizes = [self._api.cuFuncGetParamInfo(function, index)[2] for index in range(len(kinds))]
        except RuntimeError:  # drivers before CUDA 12.4 cannot tell
            return None
        return list(map(Parameter, sizes, kinds))

    def _attribute(self, name: str) -> int:
        attribute = getattr(self._api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self._call("cuDeviceGetAttribute", attribute, self._device))

    def _dim3(self, name: str) -> Dim3:
        return self._attribute(f"{name}_X"), self._attribute(f"{name}_Y"), self._attribute(f"{name}_Z")
