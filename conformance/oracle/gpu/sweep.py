"""How the threads of an elementwise kernel cover a box of a tensor. kernels/oracle/sweep.h is the other half."""

import math
import operator
from collections.abc import Sequence

from conformance.integers import ceil_div
from conformance.oracle.gpu.kernels import TYPE_CODES, blocks_for, words
from conformance.problem import ElementType, Shape

AXES = 6
_LONGEST_RUN = 64
_ENOUGH_THREADS = 1 << 18


def c_strides(shape: Sequence[int]) -> Shape:
    return tuple([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


class Sweep:
    """Visits `shape` in the order in which `strides` lay it out."""

    def __init__(self, shape: Shape, strides: Shape) -> None:
        self.elements = math.prod(shape)
        self._order = sorted((axis for axis in range(len(shape)) if shape[axis] > 1), key=strides.__getitem__) or [0]
        longest = min(_LONGEST_RUN, max(1, self.elements // _ENOUGH_THREADS))
        # The slowest axis that is long enough, or else the longest.
        self._run_axis = max(reversed(self._order), key=lambda axis: min(2 * shape[axis], longest))
        runs = ceil_div(shape[self._run_axis], longest)
        self._run_length = ceil_div(shape[self._run_axis], runs)
        radix = [runs if axis == self._run_axis else shape[axis] for axis in self._order]
        self._digits = [(axis, self._run_length if axis == self._run_axis else 1) for axis in self._order]
        self._digits += [(0, 0)] * (AXES - len(self._order))
        self.blocks = blocks_for(math.prod(radix))
        along = self.linear([int(axis == self._run_axis) for axis in range(len(shape))])
        radix_words = words(math.prod(radix), len(radix), *radix, *[1] * (AXES - len(radix)))
        self.packed = radix_words + words(self._run_length, shape[self._run_axis]) + along

    def linear(self, steps: Sequence[int], start: Sequence[int] = ()) -> bytes:
        """The `Linear` that sums coordinate * step, where the box's first element has the coordinates `start`."""
        origin = sum(map(operator.mul, start, steps))
        return words(origin, steps[self._run_axis], *[steps[axis] * scale for axis, scale in self._digits])

    def array(self, ptr: int, type: ElementType, strides: Sequence[int], start: Sequence[int] = ()) -> bytes:
        return words(ptr, TYPE_CODES[type.name]) + self.linear(strides, start)
