"""One entry of a matrix: axes of parsed values, and the problems that they multiply out to."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from conformance.errors import InputError, InvalidProblem
from conformance.problem import Problem, Shape, spell
from conformance.problem.keys import KEYS, fields_of
from conformance.problem.problem import Kind
from conformance.sources.matrix.cover import Constraint, covering_rows, fewest_rows
from conformance.sources.source import Place

Axes = Mapping[str, Sequence[Any]]

CHANNEL_KEYS = ("c", "k", "groups")
WINDOW_KEYS = ("size", "filter", "stride", "dilation", "pad", "pad_after")
_PER_AXIS_KEYS = (*WINDOW_KEYS, "output_pad")
_QUANTIZATION_KEYS = ("scales", "zero_points")
_STRIDE_KEYS = ("x_strides", "w_strides", "y_strides")
# These vary fastest, so that problems that can share a reference are adjacent.
_INNERMOST = ("direction", "signature", *_STRIDE_KEYS, "offset", "layout")
_ORDER = (*(key for key in KEYS if key not in _INNERMOST), *_INNERMOST)
_KIND_KEYS = ("direction", "signature", "layout")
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


def check_lists(axes: Axes) -> None:
    """Refuses a list whose author meant one value, such as `size: [8, 8]` for 8x8.

    Its mark is a repeat, which is pointless among alternatives. It stays where both readings give the same problems.
    """
    ranks = {len(size) for size in axes.get("size", ()) if isinstance(size, tuple)} or {2, 3}
    for key, values in axes.items():
        if 2 <= len(values) <= 6 and len(set(values)) < len(values) and (meant := _meant(key, values, ranks)):
            written = ", ".join(spell(value) if type(value) is tuple else str(value) for value in values)
            if ranks == {1} and key != "size" and key in _PER_AXIS_KEYS:
                meant += ", and likewise the size, as in 8x8"
            raise InputError(f"{key}: a list holds alternatives, so [{written}] is not one value; write {meant}")


def _meant(key: str, values: Sequence[Any], ranks: set[int]) -> str | None:
    count, differ = len(values), len(set(values)) > 1
    if (key, count) in (("layout", 3), ("signature", 4)) and differ:
        return "/".join(map(str, values))
    if key not in (*_PER_AXIS_KEYS, "offset") or not all(type(value) is tuple and len(value) == 1 for value in values):
        return None
    numbers: Shape = tuple(number for (number,) in values)
    if key == "offset":
        return spell(numbers) if count == 3 and differ else None
    if (ranks == {1} and count <= 3) or (count in ranks and differ):
        return spell(numbers)
    if key == "pad" and differ and count / 2 in ranks:
        return f"pad and pad_after, as in {spell(numbers[: count // 2])} and {spell(numbers[count // 2 :])}"
    return None


class Entry:
    def __init__(self, place: Place, axes: Axes, cover: int | None = None, full: Sequence[str] = ()) -> None:
        """The keys in `full` are multiplied out in spite of `cover`."""
        self.place, self.axes, self.cover = place, axes, cover
        keys = [key for key in _ORDER if key in axes]
        varied = [key for key in keys if len(axes[key]) > 1 and key not in full] if cover else []
        self._covered = varied if cover and len(varied) > cover else []
        self._multiplied = [key for key in keys if key not in self._covered]

    @property
    def size(self) -> int:
        """The number of combinations, without making them. For a covering array, a lower bound."""
        lengths = [len(self.axes[key]) for key in self._covered]
        rest = math.prod(len(self.axes[key]) for key in self._multiplied)
        return rest * (fewest_rows(lengths, self.cover) if self.cover else 1)

    def __iter__(self) -> Iterator[Problem | InvalidProblem]:
        kinds = self._kinds()
        keys = [key for key in self._multiplied if key not in _KIND_KEYS] if kinds else self._multiplied
        for row in self._rows if self._covered else [{}]:
            for values in self._combinations(keys, row):
                outcome = _try_build(values)
                if kinds and isinstance(outcome, Problem):
                    yield from outcome.in_kinds(kinds)
                else:
                    yield from [outcome] * (len(kinds) or 1)

    def _kinds(self) -> list[Kind]:
        """The directions, signatures and layouts, if they vary fastest and a geometry is valid under all or none."""
        axes = self.axes
        if all(len(axes.get(key, ())) < 2 for key in _KIND_KEYS) or any(key in self._covered for key in _KIND_KEYS):
            return []
        if len(axes.get("offset", ())) > 1 or any(
            key in axes for key in ("post_ops", *_QUANTIZATION_KEYS, *_STRIDE_KEYS)
        ):
            return []
        keys = [key for key in _KIND_KEYS if key in axes]
        fields = (fields_of(values) for values in self._combinations(keys, _SMALLEST))
        return [Kind.of(*(each[key] for key in _KIND_KEYS)) for each in fields]

    def _combinations(self, keys: Sequence[str], fixed: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        for values in product(*(self.axes[key] for key in keys)):
            yield dict(zip(keys, values, strict=True), **fixed)

    def _values(self, keys: Sequence[str], indices: Sequence[int]) -> dict[str, Any]:
        return {key: self.axes[key][index] for key, index in zip(keys, indices, strict=True)}

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        """The values of the covered keys. If none are valid, one row that shows why."""
        assert self.cover
        lengths = [len(self.axes[key]) for key in self._covered]
        constraints = [self._constraint(keys) for keys in self._interdependent_keys()]
        rows = covering_rows(lengths, self.cover, constraints) or [(0,) * len(lengths)]
        return [self._values(self._covered, row) for row in sorted(rows)]

    def _interdependent_keys(self) -> list[tuple[str, ...]]:
        """A combination is valid if it is within each of these sets of keys, so each is searched on its own."""
        geometry = (*WINDOW_KEYS, "auto_pad", "pad_mode", "transposed", "output_pad")
        graph: tuple[str, ...] = ("direction", "post_ops", "graph")
        if any(key in self.axes for key in _QUANTIZATION_KEYS):
            graph += ("signature", *_QUANTIZATION_KEYS)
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
        return Problem.of_parsed(values)
    except InvalidProblem as error:
        return error
