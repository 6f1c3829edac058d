"""The hip device."""

import os
from pathlib import Path
from typing import Any

from conformance.devices.compiler import c_string
from conformance.devices.gpu import Calls, Gpu, GpuKernel
from conformance.devices.hip import bindings, code_object
from conformance.devices.hip.code_object import KernelNote
from conformance.devices.hip.hiprtc import Hiprtc
from conformance.devices.protocol import HIP_THREADS_PER_AXIS, DeviceInfo, Limits, Parameter, Program
from conformance.errors import DeviceError, EngineError, Skipped

DRIVER_NODE = Path("/dev/kfd")


def count() -> int:
    """At least one: raises Skipped when there is none, and DeviceError when the runtime does not start."""
    status, gpus = bindings.runtime().hipGetDeviceCount()
    if status and status.name != "hipErrorNoDevice":
        raise DeviceError(f"the HIP runtime does not start: {status.name}")
    if not status and gpus:
        return int(gpus)
    if DRIVER_NODE.exists() and not os.access(DRIVER_NODE, os.R_OK | os.W_OK):
        raise DeviceError(f"there is an AMD GPU, but this user may not open {DRIVER_NODE}; join the group that owns it")
    raise Skipped("no AMD GPU was found")


class HipDevice(Gpu):
    calls = Calls(
        allocate="hipMalloc",
        free="hipFree",
        memory="hipMemGetInfo",
        write="hipMemcpyHtoD",
        read="hipMemcpyDtoH",
        fill="hipMemsetAsync",
        wait="hipDeviceSynchronize",
        launch="hipModuleLaunchKernel",
    )
    faults = Gpu.faults | {
        719: "a kernel trapped or faulted",
    }

    def __init__(self, index: int = 0) -> None:
        super().__init__(bindings.runtime())
        self._index = index
        self._images: list[bytes] = []
        self.activate()
        properties = self._properties()
        try:
            self._compiler = Hiprtc(c_string(properties.gcnArchName))
        except Skipped as missing:
            raise DeviceError(f"there is an AMD GPU, but no compiler for it: {missing}") from None
        self.info = self._describe(properties)
        status, ptr = self._api.hipMalloc(1)
        if status:
            raise DeviceError(f"{self.info.model} is listed, but cannot be used: {status.name}")
        self.free(int(ptr))

    def _properties(self) -> Any:
        try:
            return self._call("hipGetDeviceProperties", self._index)
        except TypeError:  # hip-python 6 and 7 fill a structure that they are given
            properties = self._api.hipDeviceProp_t()
            self._call("hipGetDeviceProperties", properties, self._index)
            return properties

    def _describe(self, properties: Any) -> DeviceInfo:
        major, minor = divmod(self._call("hipRuntimeGetVersion") // 100_000, 100)
        return DeviceInfo(
            name="hip",
            architecture=self._compiler.architecture.partition(":")[0],
            wave_size=properties.warpSize,
            limits=Limits(
                threads_per_block=properties.maxThreadsPerBlock,
                block=tuple(properties.maxThreadsDim),
                grid=tuple(properties.maxGridSize),
                shared_bytes=properties.sharedMemPerBlock,
                threads_per_axis=HIP_THREADS_PER_AXIS,
            ),
            model=c_string(properties.name),
            version=f"HIP {major}.{minor}, {self._compiler.version}",
            index=self._index,
            compute_units=properties.multiProcessorCount,
            memory_bytes=properties.totalGlobalMem,
        )

    def activate(self) -> None:
        self._call("hipSetDevice", self._index)

    def _forget_error(self) -> None:
        self._api.hipGetLastError()

    def _load(self, program: Program) -> GpuKernel:
        if isinstance(program.text, bytes):
            return self._load_code_object(program, program.text)
        binary = self._compiler.compile(program)
        note = code_object.read(binary.image)[0].kernels[binary.symbol]
        function = self._call("hipModuleGetFunction", self._module(binary.image), binary.symbol.encode())
        parameters = [Parameter(each.nbytes, kind) for each, kind in zip(note.arguments, binary.kinds, strict=True)]
        return GpuKernel(function, parameters, note.threads_per_block, note.static_shared_bytes)

    def _load_code_object(self, program: Program, image: bytes) -> GpuKernel:
        name = str(program.path or "the code object")
        # Only the runtime can see inside a compressed bundle.
        is_compressed = image.startswith(code_object.COMPRESSED_BUNDLE)
        note = None if is_compressed else self._find_kernel(name, image, program.kernel)
        try:
            symbol = note.symbol if note else program.kernel
            function = self._call("hipModuleGetFunction", self._module(image), symbol.encode())
        except DeviceError as error:
            self._forget_error()
            raise EngineError(f"cannot load {program.kernel} from {name} on {self.info}: {error}") from None
        if note is None:
            return GpuKernel(function, None, self.info.limits.threads_per_block, 0)
        parameters = [Parameter(each.nbytes, "pointer" if each.is_pointer else None) for each in note.arguments]
        return GpuKernel(function, parameters or None, note.threads_per_block, note.static_shared_bytes)

    def _find_kernel(self, name: str, image: bytes, kernel: str) -> KernelNote:
        try:
            objects = code_object.read(image)
        except ValueError as error:
            raise EngineError(f"cannot load {name}: {error}") from None
        fitting = [each for each in objects if each.architecture == self.info.architecture]
        fitting += [each for each in objects if not each.architecture or each.architecture.endswith("generic")]
        if not fitting:
            targets = ", ".join(each.architecture for each in objects) or "no GPU"
            raise Skipped(f"{name} was compiled for {targets}, not for {self.info.architecture}")
        notes = fitting[0].named(kernel)
        if len(notes) != 1:
            symbols = ", ".join(fitting[0].kernels)
            raise EngineError(f"{name} has {len(notes) or 'no'} kernels named {kernel}; choose from {symbols}")
        return notes[0]

    def _module(self, image: bytes) -> Any:
        self._images.append(image)  # the runtime may read it again at the first launch
        return self._call("hipModuleLoadData", image)
