"""The ordinary convolution that a problem's sum amounts to."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from conformance.problem.layout import Shape
from conformance.problem.tensor import Tensor

if TYPE_CHECKING:
    from conformance.problem.problem import Problem


@dataclass(frozen=True)
class PlainConv:
    """fwd, dgrad or wgrad of  y[g,n,k,o] = sum of x[g,n,c, o*stride + t*dilation - pad] * w[g,k,c,t].

    A transposed convolution is the same sum with x and y exchanged. The bias gradient is the weight gradient of a
    1x1 convolution over an x of ones, which has no buffer. With `flipped`, tap t reads w at filter - 1 - t.
    """

    direction: str
    groups: int
    n: int
    c: int  # per group
    k: int  # per group
    size: Shape
    filter: Shape
    out: Shape
    stride: Shape
    dilation: Shape
    pad: Shape
    flipped: bool
    x: Tensor
    w: Tensor
    y: Tensor
    x_name: str | None
    w_name: str
    y_name: str

    @property
    def multiply_adds(self) -> int:
        """The work, counting products with the padding."""
        return self.groups * self.n * self.c * self.k * math.prod(self.out) * math.prod(self.filter)

    @property
    def reduction(self) -> int:
        """The most terms that one output element can have, counting products with the padding."""
        if self.direction == "fwd":
            return self.c * math.prod(self.filter)
        if self.direction == "wgrad":
            return self.n * math.prod(self.out)
        axes = zip(self.filter, self.stride, self.dilation, strict=True)
        return self.k * math.prod(-(-taps // (stride // math.gcd(stride, step))) for taps, stride, step in axes)


def make_plain(p: Problem) -> PlainConv:
    names = {name[-1]: name for name in (*p.operand_names, p.output_name)}
    c, k = p.c // p.groups, p.k // p.groups
    if p.direction == "bgrad":
        ones, zeros = (1,) * p.rank, (0,) * p.rank
        x = Tensor.of(p.y.type, (p.n, p.groups, *p.out), (0, 0, *zeros), p.groups)
        w = replace(Tensor.of(p.w.type, (p.k, 1, *ones), "nchw", p.groups, group_axis=0), offset=p.w.offset)
        geometry = (p.n, 1, k, p.out, ones, p.out, ones, ones, zeros, False)
        return PlainConv("wgrad", p.groups, *geometry, x, w, p.y, None, "db", "dy")
    window = (p.stride, p.dilation, p.pad_before, p.flipped)
    if p.transposed:
        direction = {"fwd": "dgrad", "dgrad": "fwd", "wgrad": "wgrad"}[p.direction]
        tensors = (p.y, p.w, p.x, names["y"], names["w"], names["x"])
        return PlainConv(direction, p.groups, p.n, k, c, p.out, p.filter, p.size, *window, *tensors)
    tensors = (p.x, p.w, p.y, names["x"], names["w"], names["y"])
    return PlainConv(p.direction, p.groups, p.n, c, k, p.size, p.filter, p.out, *window, *tensors)
