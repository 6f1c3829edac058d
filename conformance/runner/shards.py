"""Splits problems between machines by estimated cost."""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, groupby

from conformance.errors import InputError
from conformance.problem import Problem
from conformance.runner.pool import cost, sum_key

_MOST_SHARDS = 10_000


@dataclass(frozen=True)
class Shard:
    index: int = 1
    count: int = 1

    @staticmethod
    def parse(text: str) -> "Shard":
        match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
        if not match or not 1 <= int(match[1]) <= int(match[2]) <= _MOST_SHARDS:
            raise InputError(
                f"a shard is I/N with I from 1 to N, such as 2/4, and N at most {_MOST_SHARDS}; not {text!r}"
            )
        return Shard(int(match[1]), int(match[2]))

    def take(self, problems: Iterable[Problem]) -> Iterable[Problem]:
        """This shard's problems, in their order. Integer costs make the split the same on every machine."""
        if self.count == 1:
            return problems
        costs = [sum(map(cost, alike)) for _, alike in groupby(problems, sum_key)]
        return _Portion(problems, [owner == self.index for owner in self._deal(costs)])

    def _deal(self, costs: list[int]) -> list[int]:
        """The costliest first, each to the shard that has least so far."""
        loads = [(0, index) for index in range(1, self.count + 1)]
        owners = [0] * len(costs)
        for position in sorted(range(len(costs)), key=lambda position: -costs[position]):
            load, owners[position] = loads[0]
            heapq.heapreplace(loads, (load + costs[position], owners[position]))
        return owners


@dataclass(frozen=True)
class _Portion:
    """Like the listing behind it, it can be gone through again and again, and holds no problem."""

    problems: Iterable[Problem]
    is_ours: Sequence[bool]  # for each run of problems that share a sum

    def __iter__(self) -> Iterator[Problem]:
        runs = (alike for _, alike in groupby(self.problems, sum_key))
        return chain.from_iterable(compress(runs, self.is_ours))
