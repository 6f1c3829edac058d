"""The source of every random decision. Choosing 0 gives the simplest outcome, which is how Hypothesis shrinks."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from random import Random
from typing import Self, TypeVar

T = TypeVar("T")


class Choices:
    def __init__(self, below: Callable[[int], int]) -> None:
        """`below(n)` returns a whole number from 0 to n - 1."""
        self.below = below

    @classmethod
    def seeded(cls, *key: object) -> Self:
        # Of Random's methods, only `random` is promised to give the same numbers in every Python.
        uniform = Random(repr(key)).random
        return cls(lambda n: int(uniform() * n))

    def between(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1)

    def one_in(self, n: int) -> bool:
        return self.below(n) == n - 1

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def pick_up_to(self, most: int, ascending: Sequence[int]) -> int:
        """One of the numbers of a `table` that do not pass `most`, or else 1."""
        fitting = bisect_right(ascending, most)
        return ascending[self.below(fitting)] if fitting else 1

    def shuffled(self, options: Iterable[T]) -> list[T]:
        left = list(options)
        return [left.pop(self.below(len(left))) for _ in range(len(left))]


def weighted(*options: tuple[int, T]) -> tuple[T, ...]:
    """Options to `pick` from, each as often as its weight."""
    return tuple(option for weight, option in options for _ in range(weight))


def table(*shares: tuple[int, Sequence[int]]) -> tuple[int, ...]:
    """Numbers to pick from, in which each run has about its percentage. Sorted, so that less chosen is less drawn."""
    repeats = ((max(round(5 * percent / len(run)), 1), number) for percent, run in shares for number in run)
    return tuple(sorted(weighted(*repeats)))
