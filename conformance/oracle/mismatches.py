"""The first wrong elements of an output, as a finding lists them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance.findings import Mismatch
from conformance.oracle.intervals import Judgement
from conformance.problem import Shape, Tensor

MOST_MISMATCHES = 8


def first_set(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], ...]:
    return np.unravel_index(np.flatnonzero(mask)[:MOST_MISMATCHES], mask.shape)


def mismatches(tensor: Tensor, grouped: tuple[NDArray[Any], ...], judgement: Judgement) -> tuple[Mismatch, ...]:
    """`judgement` holds just the elements at these indices."""
    numbers = np.ravel_multi_index(grouped, tensor.grouped_shape)
    columns = (numbers, judgement.got, tensor.type.round(judgement.expected()), *judgement.accepted)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return tuple(Mismatch(logical_index(tensor, number), *values) for number, *values in rows)


def logical_index(tensor: Tensor, number: int) -> Shape:
    """Of the element that has this number in C order over the grouped shape."""
    group, *index = map(int, np.unravel_index(number, tensor.grouped_shape))
    index[tensor.group_axis] += group * tensor.grouped_shape[1 + tensor.group_axis]
    return tuple(index)
