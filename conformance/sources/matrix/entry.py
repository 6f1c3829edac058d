"""One entry of a matrix: axes of parsed values, and the problems that they multiply out to."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from conformance.errors import InvalidProblem
from conformance.problem import Problem
from conformance.problem.keys import KEYS, fields_of
from conformance.sources.matrix.cover import Constraint, covering_rows, fewest_rows
from conformance.sources.source import Place

Axes = Mapping[str, Sequence[Any]]

CHANNEL_KEYS = ("c", "k", "groups")
WINDOW_KEYS = ("size", "filter", "stride", "dilation", "pad", "pad_after")
_STRIDE_KEYS = ("x_strides", "w_strides", "y_strides")
# These vary fastest, so that problems that can share a reference are adjacent.
_INNERMOST = ("direction", "signature", *_STRIDE_KEYS, "offset", "layout")
_ORDER = (*(key for key in KEYS if key not in _INNERMOST), *_INNERMOST)
_SMALLEST = {"n": 1, "c": 1, "k": 1, "size": (1,), "filter": (1,)}


class Multiple(NamedTuple):
    """A value that follows another key's: `groups`, or `2*groups`."""

    factor: int
    key: str

    @staticmethod
    def parse(key: str, text: str) -> "Multiple | None":
        match = re.fullmatch(r"(?:([1-9][0-9]{0,8}) *\* *)?([a-z_]+)", text.strip().lower())
        if match and any(key in kin and match[2] in kin for kin in (CHANNEL_KEYS, WINDOW_KEYS)):
            return Multiple(int(match[1] or 1), match[2])
        return None

    def of(self, values: Mapping[str, Any]) -> Any:
        value = values[self.key]
        return self.factor * value if isinstance(value, int) else tuple(self.factor * each for each in value)


@dataclass(frozen=True)
class Entry:
    place: Place
    axes: Axes
    cover: int | None = None
    full: Sequence[str] = ()  # the keys that are multiplied out in spite of `cover`

    @property
    def size(self) -> int:
        """The number of combinations, without making them. For a covering array, a lower bound."""
        lengths = [len(self.axes[key]) for key in self._covered]
        rest = math.prod(len(self.axes[key]) for key in self._multiplied)
        return rest * (fewest_rows(lengths, self.cover) if self.cover else 1)

    def __iter__(self) -> Iterator[Problem | InvalidProblem]:
        for row in self._rows:
            for values in self._combinations(self._multiplied, row):
                yield _try_build(values)

    @cached_property
    def _covered(self) -> list[str]:
        keys = [key for key in _ORDER if len(self.axes.get(key, ())) > 1 and key not in self.full]
        return keys if self.cover and len(keys) > self.cover else []

    @cached_property
    def _multiplied(self) -> list[str]:
        return [key for key in _ORDER if key in self.axes and key not in self._covered]

    def _combinations(self, keys: Sequence[str], fixed: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        for values in product(*(self.axes[key] for key in keys)):
            yield dict(zip(keys, values, strict=True), **fixed)

    def _values(self, keys: Sequence[str], indices: Sequence[int]) -> dict[str, Any]:
        return {key: self.axes[key][index] for key, index in zip(keys, indices, strict=True)}

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        """The values of the covered keys. If none are valid, one row that shows why."""
        if not (self.cover and self._covered):
            return [{}]
        lengths = [len(self.axes[key]) for key in self._covered]
        constraints = [self._constraint(keys) for keys in self._interdependent_keys()]
        rows = covering_rows(lengths, self.cover, constraints) or [(0,) * len(lengths)]
        return [self._values(self._covered, row) for row in sorted(rows)]

    def _interdependent_keys(self) -> list[tuple[str, ...]]:
        """A combination is valid if it is within each of these sets of keys, so each is searched on its own."""
        geometry = (*WINDOW_KEYS, "transposed", "output_pad")
        graph = ("direction", "post_ops", "graph")
        shaped = [key for key in _STRIDE_KEYS if any(self.axes.get(key, ()))]
        if any(op.shape for chain in self.axes.get("post_ops", ()) for op in chain):
            return [("n", *CHANNEL_KEYS, *geometry, *shaped, *graph), ("offset",)]
        if shaped:
            return [("n", *CHANNEL_KEYS, *geometry, *shaped), graph, ("offset",)]
        return [CHANNEL_KEYS, geometry, graph, ("offset",)]

    def _constraint(self, keys: Sequence[str]) -> Constraint:
        covered = [key for key in self._covered if key in keys]
        others = [key for key in self._multiplied if key in keys]

        def holds(indices: Sequence[int]) -> bool:
            combinations = self._combinations(others, self._values(covered, indices))
            return any(isinstance(_try_build(_SMALLEST | values), Problem) for values in combinations)

        return Constraint(tuple(map(self._covered.index, covered)), holds)


def _try_build(values: dict[str, Any]) -> Problem | InvalidProblem:
    for key, value in values.items():
        if type(value) is Multiple:
            values[key] = value.of(values)
    try:
        return Problem(**fields_of(values))
    except InvalidProblem as error:
        return error
