"""Hypotheses that one axis of an operand is stepped through with the wrong stride, or that results are shuffled."""

from collections.abc import Iterator

import numpy as np

from conformance.oracle.diagnosis.addressing import memory_of
from conformance.oracle.diagnosis.hypothesis import Failure, Hypothesis
from conformance.oracle.diagnosis.places import pixel_axes, tap_axes
from conformance.oracle.intervals import Bound, Values
from conformance.problem import Tensor

_MOST_ELEMENTS = 1 << 16  # each candidate gathers the whole operand
_SLIPS = (-3, -2, -1, 1, 2, 3)
_CANDIDATES = 256  # about so many are tried
_FEWEST_DISTINCT = 8  # values; with fewer, wrong ones could be a permutation of the right ones by chance


def wrong_pitches(failure: Failure) -> Iterator[Hypothesis]:
    for name in failure.problem.operand_names:
        tensor = failure.problem.inputs[name]
        if tensor.span > _MOST_ELEMENTS:
            continue
        memory = np.append(memory_of(tensor, failure.evidence.inputs[name]), np.nan)
        at = np.indices(tensor.grouped_shape, sparse=True)
        address = sum(index * stride for index, stride in zip(at, tensor.grouped_strides, strict=True))
        for axis, noun in enumerate(_nouns(tensor)):
            right = tensor.grouped_strides[axis]
            for stride in _other_strides(tensor, axis):
                values: Values = memory.take(address + at[axis] * (stride - right), mode="clip")
                words = f"{name} is read with a stride of {stride:,} from {noun} to {noun}, not {right:,}"
                yield Hypothesis("swapped-layout", words, inputs={name: values}, rivals=_CANDIDATES)


def _nouns(tensor: Tensor) -> list[str]:
    rank = len(tensor.shape) - 2
    if tensor.group_axis == 0:
        return ["group", "filter", "channel", *tap_axes(rank)]
    return ["group", "image", "channel", *pixel_axes(rank)]


def _other_strides(tensor: Tensor, axis: int) -> list[int]:
    """None at all, one, another axis's stride or whole run, or the right one off by a few steps of a faster axis."""
    right = tensor.grouped_strides[axis]
    every_axis = zip(tensor.grouped_strides, tensor.grouped_shape, strict=True)
    axes = [(stride, size) for stride, size in every_axis if size > 1]
    runs = {stride * count for stride, size in axes for count in (1, size)}
    slips = {right + slip * stride for stride, _ in axes if stride < right for slip in _SLIPS}
    candidates = {0, 1, *runs, *slips} - {right} if tensor.grouped_shape[axis] > 1 else set()
    return sorted(stride for stride in candidates if stride >= 0)


def shuffled_output(failure: Failure) -> Iterator[Hypothesis]:
    judged = failure.judgement
    got, expected = judged.got[judged.wrong], judged.type.round(judged.expected())[judged.wrong]
    if len(np.unique(got)) >= _FEWEST_DISTINCT and np.array_equal(np.sort(got), np.sort(expected)):
        words = "every result is there, but some have changed places"
        yield Hypothesis("misplaced-output", words, sums=judged.got, bound=Bound())
