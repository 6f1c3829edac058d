"""Hypotheses that the window moves wrongly: its padding, stride or dilation."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.oracle.diagnosis.addressing import memory_of
from conformance.oracle.diagnosis.hypothesis import Failure, Hypothesis
from conformance.oracle.diagnosis.places import pixel_axes
from conformance.problem import PlainConv, Shape
from conformance.problem.shape import spell


def wrong_geometry(failure: Failure) -> Iterator[Hypothesis]:
    conv, problem = failure.problem.plain, failure.problem
    if conv.x_name is None:
        return
    ones, zeros = (1,) * problem.rank, (0,) * problem.rank
    doubts = {
        "pad": ("wrong-padding", "padding before", 0, [zeros, problem.pad_after, *_off_by_one(conv.pad)]),
        "stride": ("wrong-stride", "stride", 1, [ones, conv.dilation]),
        "dilation": ("wrong-dilation", "dilation", 1, [ones, conv.stride]),
    }
    for field, (cause, words, least, others) in doubts.items():
        right = getattr(conv, field)
        for wrong in dict.fromkeys([*others, *_mixed_up(right, least)]):
            if wrong != right:
                changed: dict[str, Any] = {field: wrong}
                explanation = f"the {words} acts as {spell(wrong)}, not {spell(right)}"
                yield Hypothesis(cause, explanation, replace(conv, **changed))
    if conv.stride != conv.dilation:
        exchanged = replace(conv, stride=conv.dilation, dilation=conv.stride)
        yield Hypothesis("wrong-stride", "stride and dilation are exchanged", exchanged)
    if conv.direction != "dgrad":
        yield from _filled_padding(failure, conv, conv.x_name)


def _off_by_one(values: Shape) -> Iterator[Shape]:
    for change in (1, -1):
        yield tuple(value + change for value in values)
        yield from (_with(values, axis, values[axis] + change) for axis in range(len(values)))


def _mixed_up(values: Shape, least: int) -> Iterator[Shape]:
    """In another order, with one axis's value on another, or with one left at its default."""
    yield from itertools.permutations(values)
    for axis, value in enumerate(values):
        yield (value,) * len(values)
        yield from (_with(values, axis, other) for other in (*values, least))


def _with(values: Shape, axis: int, value: int) -> Shape:
    return (*values[:axis], value, *values[axis + 1 :])


def _filled_padding(failure: Failure, conv: PlainConv, name: str) -> Iterator[Hypothesis]:
    """An index that is clamped, or not checked, where the padding should give zero."""
    axes = zip(conv.out, conv.stride, conv.filter, conv.dilation, conv.pad, conv.size, strict=True)
    reach = [np.arange(-pad, max(size, (out - 1) * s + (f - 1) * d + 1 - pad)) for out, s, f, d, pad, size in axes]
    size = tuple(map(len, reach))
    if size == conv.size or np.prod(size) > 16 * np.prod(conv.size) + 4096:
        return
    x, grid = failure.evidence.inputs[name], np.ix_(*reach)
    margins = [(-at[0], at[-1] + 1 - extent) for at, extent in zip(reach, conv.size, strict=True)]
    clamped = np.pad(x, [(0, 0)] * 3 + margins, "edge")
    leading = np.indices((*x.shape[:3], *[1] * len(size)), sparse=True)[:3]
    address = sum(at * stride for at, stride in zip((*leading, *grid), conv.x.grouped_strides, strict=True))
    unchecked = np.pad(memory_of(conv.x, x), 1).take(address + 1, mode="clip")
    edges = {
        f" {side} {letter}": outside
        for letter, at, size in zip(pixel_axes(len(grid)), grid, conv.size, strict=True)
        for side, outside in (("before", at < 0), ("after", at >= size))
        if outside.any()
    }
    padded = replace(conv, size=size, pad=(0,) * len(size))
    for where, faulty in _edge_sets(list(edges)).items():
        checked = sum(outside for edge, outside in edges.items() if edge not in faulty)
        for values, words in ((unchecked, "holds whatever lies next in memory"), (clamped, "repeats the edge")):
            explanation = f"the padding of {name}{where} is not zero, but {words}"
            yield Hypothesis("nonzero-padding", explanation, padded, {name: np.where(checked, 0.0, values)})


def _edge_sets(edges: list[str]) -> dict[str, list[str]]:
    """One edge, one side of all axes, both sides of one axis, or all."""
    by_side = {f" {side} each axis": [edge for edge in edges if side in edge] for side in ("before", "after")}
    by_axis = {f" along {edge[-1]}": [other for other in edges if other[-1] == edge[-1]] for edge in edges}
    several = {words: some for words, some in (by_side | by_axis).items() if 1 < len(some) < len(edges)}
    return {"": edges} | {edge: [edge] for edge in edges} | several
