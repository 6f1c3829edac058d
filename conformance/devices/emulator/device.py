"""The emulator as a Device."""

import dataclasses
from collections.abc import Sequence

from conformance.devices.emulator.build import Builder
from conformance.devices.emulator.kernel import Call, EmulatedKernel
from conformance.devices.emulator.sanitizer import run_watched
from conformance.devices.emulator.targets import find_target
from conformance.devices.emulator.toolchain import find_compiler
from conformance.devices.host import HostMemory
from conformance.devices.protocol import Dim3, Kernel, Program, Region
from conformance.errors import EngineError, KernelFault


class Emulator(HostMemory):
    """Needs a compiler only once it is asked to compile."""

    def __init__(self, arch: str = "gfx942") -> None:
        super().__init__()
        self._target = target = find_target(arch)
        self.info = dataclasses.replace(
            self.info, name="emulator", architecture=target.name, wave_size=target.wave_size, limits=target.limits
        )
        self._kernels: dict[Program, EmulatedKernel] = {}

    def compile(self, program: Program, watched: bool = False) -> Kernel:
        if program not in self._kernels:
            self._kernels[program] = EmulatedKernel(Builder(program, self._target, find_compiler()))
        kernel = self._kernels[program]
        kernel.module(sanitize=watched)
        return kernel

    def launch(
        self,
        kernel: Kernel,
        grid: Dim3,
        block: Dim3,
        shared: int,
        arguments: Sequence[bytes],
        watch: Sequence[Region] | None = None,
    ) -> None:
        assert isinstance(kernel, EmulatedKernel)
        given, expected = [len(argument) for argument in arguments], [each.nbytes for each in kernel.parameters]
        if given != expected:
            raise EngineError(f"{kernel.name} takes arguments of {expected} bytes, and was given {given}")
        if reason := self.info.limits.refusal(grid, block, shared + kernel.shared_bytes):
            raise KernelFault("error", f"{self._target.name} refuses to launch {kernel.name}: {reason}")
        call = Call(grid, block, shared, arguments, watch or ())
        if watch is None:
            kernel.run(call)
        else:
            run_watched(kernel, call)
