"""A foreign source is a list of statements, each of which is read into problems, or reported."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from conformance.errors import InputError
from conformance.problem import Problem
from conformance.sources.source import MOST_PROBLEMS, Note, Place

Reading = Iterable[Problem | str]  # text is a remark to show

_MOST_REASONS = 20


class Statement(NamedTuple):
    """`read` is called with each combination of the axes' values, and raises InputError to have it reported."""

    place: Place
    read: Callable[..., Reading]
    axes: Sequence[Sequence[Any]] = ()

    @staticmethod
    def remark(place: Place, text: str) -> "Statement":
        return Statement(place, lambda: [text])

    def items(self) -> Iterator[Problem | Note]:
        for values in product(*self.axes):
            try:
                for item in self.read(*values):
                    yield item if isinstance(item, Problem) else Note(self.place, item)
            except InputError as error:
                yield Note(self.place, f"left out: {error}")


@dataclass(frozen=True)
class Imported:
    statements: list[Statement]

    @staticmethod
    def of(statements: Iterable[Statement], origin: str) -> "Imported":
        """Refuses a source that is past the limit, or in which nothing can be read."""
        kept, size = [], 0
        for statement in statements:
            kept.append(statement)
            if (size := size + math.prod(map(len, statement.axes))) > MOST_PROBLEMS:
                raise statement.place.error(f"the input passes the limit of {MOST_PROBLEMS:,} problems here")
        imported = Imported(kept)
        reasons: dict[str, Place] = {}
        for item in imported:
            if isinstance(item, Problem):
                return imported
            reasons.setdefault(item.text, item.place)
        lines = [f"\n  {place}: {text}" for text, place in reasons.items()][:_MOST_REASONS]
        raise Place(origin).error(f"no convolution that can be read{''.join(lines)}")

    def __iter__(self) -> Iterator[Problem | Note]:
        for statement in self.statements:
            yield from statement.items()


def whole_number(what: str, text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 18):
        raise InputError(f"{what} takes a whole number from 0 up, not {text!r}")
    return int(text)
