"""A compiled kernel, and one run of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from conformance.devices.emulator.build import Builder
from conformance.devices.emulator.module import Module
from conformance.devices.emulator.runtime import Report, Spans
from conformance.devices.protocol import Dim3, Region
from conformance.errors import KernelFault, Skipped

POISON = 0xFF  # NaN in every floating-point type


@dataclass(frozen=True)
class Call:
    grid: Dim3
    block: Dim3
    shared: int
    arguments: Sequence[bytes]
    regions: Sequence[Region]


class EmulatedKernel:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.name = builder.program.kernel
        self.plain = builder.build(instrumented=False)
        self.parameters = self.plain.parameters

    @cached_property
    def instrumented(self) -> Module:
        return self.plain if self.plain.is_instrumented else self._builder.build(instrumented=True)

    def run(
        self, call: Call, *, sanitize: bool = False, shared_fill: int = POISON, backwards: bool = False
    ) -> list[KernelFault]:
        """Raises a fault that is certain. Returns those that hold only if the results depend on them."""
        module = self.instrumented if sanitize else self.plain
        launch = module.new_launch(call.shared)
        launch.arguments = b"".join(argument + bytes(-len(argument) % 16) for argument in call.arguments)
        launch.grid, launch.block = call.grid, call.block
        launch.wave_size = self._builder.target.wave_size
        launch.shared_fill, launch.sanitize, launch.backwards = shared_fill, sanitize, backwards
        launch.watched = Spans.of(call.regions)
        self._builder.runtime.run(launch)
        if launch.fault.kind == b"skipped":
            raise Skipped(module.with_lines(launch.fault.message))
        if launch.fault.kind:
            raise _fault(launch.fault, module)
        return [_fault(doubt, module) for doubt in (launch.stale_read, launch.racing_read) if doubt.kind]


def _fault(report: Report, module: Module) -> KernelFault:
    return KernelFault(report.kind.decode(), module.with_lines(report.message))
