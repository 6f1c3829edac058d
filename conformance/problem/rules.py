"""What makes a problem valid, and the one form that it takes when it has several spellings.

Each `settle_` function raises InvalidProblem, or returns the fields to set.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from conformance.errors import InvalidProblem
from conformance.problem.layout import Layout, overlaps
from conformance.problem.postops import Link, PostOp, axis_letters
from conformance.problem.shape import Shape, spell
from conformance.problem.tensor import Tensor
from conformance.problem.types import FP32, FP64, OUTPUT_ROLE, ElementType
from conformance.problem.window import Window

if TYPE_CHECKING:
    from conformance.problem.problem import Problem

_MOST_ELEMENTS = 2**56
_LEAST = {"size": 1, "filter": 1, "stride": 1, "dilation": 1, "pad_before": 0, "pad_after": 0}


def settle_geometry(p: Problem) -> dict[str, Any]:
    if p.direction not in OUTPUT_ROLE:
        raise InvalidProblem(f"{p.direction!r} is no direction")
    if min(p.n, p.c, p.k, p.groups) < 1:
        key = next(key for key in ("n", "c", "k", "groups") if getattr(p, key) < 1)
        raise InvalidProblem(f"{key} must be at least 1, not {getattr(p, key)}")
    if p.c % p.groups or p.k % p.groups:
        raise InvalidProblem(f"{p.groups} groups do not divide both c = {p.c} and k = {p.k}")
    output_pad, out = _settle_spatial(
        _Spatial(p.size, p.filter, p.stride, p.dilation, p.pad_before, p.pad_after, p.transposed, p.output_pad)
    )
    activations = p.n * max(p.c * math.prod(p.size), p.k * math.prod(out))
    if max(activations, p.k * p.c // p.groups * math.prod(p.filter)) > _MOST_ELEMENTS:
        raise InvalidProblem("a tensor has more than 2^56 elements")
    return {"output_pad": output_pad, "out": out}


class _Spatial(NamedTuple):
    size: Shape
    filter: Shape
    stride: Shape
    dilation: Shape
    pad_before: Shape
    pad_after: Shape
    transposed: bool
    output_pad: Shape

    @property
    def rank(self) -> int:
        return len(self.size)


@lru_cache(4096)  # a matrix meets each window under many channels, types and layouts
def _settle_spatial(spatial: _Spatial) -> tuple[Shape, Shape]:
    """The output padding and the output's size."""
    if not 1 <= spatial.rank <= 3:
        raise InvalidProblem(f"size has 1 to 3 dimensions, not {spatial.rank}")
    for key, least in _LEAST.items():
        _check_axes(key, getattr(spatial, key), spatial.rank, least)
    output_pad = _output_pad(spatial)
    return output_pad, _out(spatial, output_pad)


def _check_axes(key: str, values: Shape, rank: int, least: int) -> None:
    if len(values) != rank:
        raise InvalidProblem(f"{key} {spell(values)} has {len(values)} dimensions, but size has {rank}")
    if min(values) < least:
        raise InvalidProblem(f"{key} must be at least {least}, not {spell(values)}")


def _output_pad(spatial: _Spatial) -> Shape:
    pads = spatial.output_pad
    if not any(pads):
        return (0,) * spatial.rank
    _check_axes("output_pad", pads, spatial.rank, 0)
    if not spatial.transposed:
        raise InvalidProblem("output_pad needs a transposed convolution")
    if any(pad >= max(s, d) for pad, s, d in zip(pads, spatial.stride, spatial.dilation, strict=True)):
        raise InvalidProblem(f"output_pad {spell(pads)} must be less than the stride or the dilation")
    return pads


def _out(spatial: _Spatial, output_pad: Shape) -> Shape:
    windows = map(Window, spatial.filter, spatial.stride, spatial.dilation, spatial.pad_before, spatial.pad_after)
    out = tuple(
        window.size_for(size) + extra if spatial.transposed else window.out_for(size)
        for window, size, extra in zip(windows, spatial.size, output_pad, strict=True)
    )
    if min(out) < 1:
        cause = "the padding takes all of it" if spatial.transposed else "the filter reaches past the padded input"
        raise InvalidProblem(f"the output is empty: {cause}")
    return out


def settle_memory(p: Problem) -> dict[str, Any]:
    """Strides that a layout gives become that layout; a tensor that keeps its own takes its neighbours' name."""
    if len(p.offsets) != 3 or min(p.offsets) < 0 or max(p.offsets) > 255:
        raise InvalidProblem(f"offsets are 0 to 255 elements for each of x, w and y, not {spell(p.offsets)}")
    if not (p.x_strides or p.w_strides or p.y_strides):
        return {"layout": Layout.of(*p.layout)}
    fields: dict[str, Any] = {}
    names: list[str | None] = list(p.layout)
    for index, role in enumerate("xwy"):
        if strides := getattr(p, f"{role}_strides"):
            names[index] = _layout_with(p, role, strides)
            fields[f"{role}_strides"] = None if names[index] else strides
    shared = next(filter(None, names), "nchw")
    return fields | {"layout": Layout.of(*(name or shared for name in names))}


def _layout_with(p: Problem, role: str, strides: Shape) -> str | None:
    shape = p.shape(role)
    if len(strides) != len(shape):
        raise InvalidProblem(f"{role}_strides {spell(strides)} must have {len(shape)} numbers, one for each axis")
    if min(strides) < 0 or overlaps(shape, strides):
        raise InvalidProblem(f"{role}_strides {spell(strides)} make elements of the shape {spell(shape)} overlap")
    if max(stride * size for stride, size in zip(strides, shape, strict=True)) > _MOST_ELEMENTS:
        raise InvalidProblem(f"{role}_strides {spell(strides)} span more than 2^56 elements")
    names = (getattr(p.layout, role).removeprefix("g"), "nchw", "nhwc")
    return next((name for name in names if Tensor.of(FP32, shape, name).strides == strides), None)


def settle_graph(p: Problem) -> dict[str, Any]:
    if not p.post_ops:
        if p.link is not None:
            raise InvalidProblem("a linked graph needs post_ops")
        return {}
    if p.direction not in ("fwd", "dgrad"):
        raise InvalidProblem(f"post-ops follow fwd or dgrad, not {p.direction}")
    if sum(op.kind == "sum" for op in p.post_ops) > 1:
        raise InvalidProblem("a chain has at most one sum")
    link = p.link and Link(
        None if p.link.type == p.output.type else p.link.type,
        None if p.link.layout == p.output_layout else p.link.layout,
    )
    return {"post_ops": tuple(_settle_step(p, op) for op in p.post_ops), "link": link}


def _settle_step(p: Problem, op: PostOp) -> PostOp:
    shape = p.output.shape
    if op.shape and (len(op.shape) != len(shape) or any(a not in (1, b) for a, b in zip(op.shape, shape, strict=True))):
        raise InvalidProblem(f"the operand of {op.kind}, {spell(op.shape)}, does not broadcast to {spell(shape)}")
    axes = "".join(axis for axis, size in zip(axis_letters(p.rank), shape, strict=True) if axis in op.axes and size > 1)
    return replace(op, axes=axes, shape=None, type=None if op.type == operand_type(p, op) else op.type)


def operand_type(p: Problem, op: PostOp) -> ElementType:
    """The output's type, unless that is an integer or 8 bits wide; and a scale is never narrower than fp32."""
    type = p.output.type
    return FP32 if type.is_integer or type.nbytes == 1 or (op.kind == "scale" and type != FP64) else type
