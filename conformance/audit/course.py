"""The problems that a specimen meets: those of the bundled matrices that its engine declares, the cheapest first."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import TypeVar

from conformance import sources
from conformance.problem import Problem, Scope, Signature

T = TypeVar("T")

_MULTIPLY_ADDS_PER_ELEMENT = 16  # what filling or judging an element costs
_reading = threading.Lock()


def course_of(scope: Scope, *matrices: str) -> list[Problem]:
    with _reading:
        shelves = [_shelves(matrix) for matrix in matrices]
    keys = [(*signature, rank) for signature in scope.signatures for rank in scope.ranks]
    problems = dict.fromkeys(p for shelf in shelves for key in keys for p in shelf.get(key, ()))
    return sorted((p for p in problems if p in scope), key=cost)


def cost(p: Problem) -> int:
    return p.plain.multiply_adds + _MULTIPLY_ADDS_PER_ELEMENT * (p.x.elements + p.w.elements + p.y.elements)


def spread(items: Sequence[T], count: int | None) -> list[T]:
    """So many, at even steps from the first; all of them for None."""
    if count is None or count >= len(items):
        return list(items)
    return [items[index * len(items) // count] for index in range(count)]


@cache
def _shelves(matrix: str) -> dict[tuple[str, Signature, int], list[Problem]]:
    shelves = defaultdict(list)
    for p in sources.load([matrix]):
        shelves[p.direction, p.signature, p.rank].append(p)
    return shelves
