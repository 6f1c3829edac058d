"""Every direction as one forward convolution over views of its buffers (convolution.h)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from conformance.engines import Plan
from conformance.engines.bundled.epilogue import Epilogue, graph_ending
from conformance.engines.bundled.views import Struct, View, full_rank, indices
from conformance.problem import Problem
from conformance.problem.types import ElementType


class Axis(NamedTuple):
    """Tap t of output o reads the image at (o * stride + t * dilation - pad) / spread, where that is whole."""

    size: int
    taps: int
    out: int
    stride: int = 1
    dilation: int = 1
    pad: int = 0
    spread: int = 1

    @property
    def period(self) -> int:
        """From one tap that an output meets to the next."""
        return self.spread // math.gcd(self.spread, self.dilation)

    def for_data_gradient(self) -> "Axis":
        """dy, spread out by the stride, under the flipped filter."""
        pad = (self.taps - 1) * self.dilation - self.pad
        return Axis(self.out, self.taps, self.size, 1, self.dilation, pad, spread=self.stride)

    def for_weight_gradient(self) -> "Axis":
        """x under dy as the filter, where stride and dilation trade places."""
        return Axis(self.size, self.out, self.taps, self.dilation, self.stride, self.pad)

    def struct(self) -> Struct:
        return indices(*self, self.period, self.dilation * self.period // self.spread)


@dataclass(frozen=True)
class Convolution:
    image: View
    filter: View
    axes: tuple[Axis, ...]
    accumulator: ElementType
    epilogue: Epilogue

    @property
    def groups(self) -> int:
        return self.filter.shape[0]

    @property
    def batch(self) -> int:
        return self.image.shape[1]

    @property
    def features(self) -> int:
        return self.filter.shape[1]

    @property
    def channels(self) -> int:
        return self.filter.shape[2]

    @property
    def ctypes(self) -> str:
        """The kernels' template arguments."""
        return f"{self.image.type.ctype}, {self.filter.type.ctype}, {self.accumulator.ctype}"

    def struct(self) -> Struct:
        counts = indices(self.groups, self.channels, self.features)
        return (self.image.struct(), self.filter.struct(), *counts, *(axis.struct() for axis in self.axes))


def plan_graph(p: Problem, plan_convolution: Callable[[Convolution], Plan]) -> Plan:
    """The convolution as an engine plans it, and then the steps of a linked graph."""
    plain, accumulator = p.plain, p.signature.accumulator
    x, w, y = View.of(plain.x_name, plain.x), View.of(plain.w_name, plain.w), View.of(plain.y_name, plain.y)
    w = w.flipped() if plain.flipped else w
    numbers = (full_rank(each, 1) for each in (plain.size, plain.filter, plain.out, plain.stride, plain.dilation))
    axes = tuple(map(Axis, *numbers, full_rank(plain.pad, 0)))
    epilogue, later_steps = graph_ending(p)
    if plain.direction == "fwd":
        conv = Convolution(x, w, axes, accumulator, epilogue)
    elif plain.direction == "dgrad":
        conv = Convolution(y, w.transposed().flipped(), tuple(map(Axis.for_data_gradient, axes)), accumulator, epilogue)
    else:
        axes = tuple(map(Axis.for_weight_gradient, axes))
        conv = Convolution(x.transposed(), y.transposed(), axes, accumulator, Epilogue(w.transposed()))
    plan = plan_convolution(conv)
    return Plan([*plan.steps, *later_steps], plan.workspace)
