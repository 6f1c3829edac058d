"""Where an engine fails: conditions that all the failures met, and that rule out the passes near them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from conformance.fuzz.measures import FLAGS, MEASURES, NAMES, NUMBERS
from conformance.problem import Problem
from conformance.sources.strategies import TRAITS

Facts = dict[str, Any]  # the value of each measure

_ENDLESS = 2**62
_OPPOSITES = {
    "n > 1": "n = 1",
    "groups > 1": "one group",
    "stride > 1": "stride 1",
    "dilation > 1": "dilation 1",
    "a 1x1 filter": "filter > 1",
    "padding": "no padding",
    "uneven padding": "even padding",
}


@dataclass(frozen=True)
class Condition:
    measure: str
    allowed: frozenset[Any] | range

    def __str__(self) -> str:
        if isinstance(self.allowed, range):
            low, high = self.allowed.start, self.allowed.stop
            return f"{self.measure} > {low - 1}" if high == _ENDLESS else f"{self.measure} < {high}"
        if self.measure in NAMES:
            return f"{self.measure} {' or '.join(sorted(map(str, self.allowed)))}"
        return self.measure if True in self.allowed else _opposite(self.measure)


def _opposite(flag: str) -> str:
    if " a multiple of " in flag:
        return flag.replace(" a multiple of ", " no multiple of ")
    return _OPPOSITES.get(flag, f"not ({flag})")


class Region:
    """`conditions` is a short explanation of the evidence, and no proof: it holds for the problems that were tried."""

    def __init__(self, failing: Problem, passing: Iterable[Problem] = ()) -> None:
        self._shared = list(_conditions_of(facts := _facts(failing)))  # all that the failures have in common
        self._passing = [_facts(p) for p in passing]
        self._first = facts
        self.conditions = self._explanation()

    def covers(self, p: Problem) -> bool:
        return all(MEASURES[condition.measure](p) in condition.allowed for condition in self.conditions)

    def predicts(self, p: Problem) -> bool:
        """Whether the problem has everything that the failures have in common."""
        return _meets(_facts(p), self._shared)

    def add_pass(self, p: Problem) -> None:
        self._passing.append(_facts(p))
        self.conditions = self._explanation()

    def add_failures(self, problems: Iterable[Problem], tolerance: float = 0.0) -> bool:
        """Widens to take the problems in, unless that takes in more than this share of the passes too."""
        wider = self._shared
        for facts in map(_facts, problems):
            wider = [widened for condition in wider if (widened := _widened(condition, facts[condition.measure]))]
        outside = [facts for facts in self._passing if not _meets(facts, self._shared)]
        if sum(_meets(facts, wider) for facts in outside) > tolerance * len(outside):
            return False
        if wider != self._shared:
            self._shared = wider
            self.conditions = self._explanation()
        return True

    def _explanation(self) -> list[Condition]:
        """A greedy cover of the passes, less any condition that the later ones make needless."""
        excluded = {
            condition: {index for index, facts in enumerate(self._passing) if not _meets(facts, [condition])}
            for condition in self._shared
        }
        left, chosen = set[int]().union(*excluded.values()), []
        while left:
            chosen.append(max(excluded, key=lambda condition: len(excluded[condition] & left)))
            left -= excluded[chosen[-1]]
        for condition in list(chosen):
            if excluded[condition] <= set[int]().union(*(excluded[other] for other in chosen if other != condition)):
                chosen.remove(condition)
        return sorted(chosen, key=self._shared.index)

    def __str__(self) -> str:
        *most, last = [str(condition) for condition in self.conditions] or [""]
        if not last:
            return "fails on every problem that was tried near this one"
        return f"fails only with {', '.join(most)} and {last}" if most else f"fails only with {last}"


def _facts(p: Problem) -> Facts:
    return {name: measure(p) for name, measure in MEASURES.items()}


def _meets(facts: Facts, conditions: Iterable[Condition]) -> bool:
    return all(facts[condition.measure] in condition.allowed for condition in conditions)


_PLAIN = ("direction", "signature", "rank", *list(TRAITS)[:20])


def _conditions_of(facts: Facts) -> Iterator[Condition]:
    for name in dict.fromkeys((*_PLAIN, *NAMES, *NUMBERS, *FLAGS)):
        if name in NUMBERS:
            yield Condition(name, range(facts[name], _ENDLESS))
            yield Condition(name, range(facts[name] + 1))
        else:
            yield Condition(name, frozenset([facts[name]]))


def _widened(condition: Condition, value: Any) -> Condition | None:
    allowed = condition.allowed
    if value in allowed:
        return condition
    if isinstance(allowed, range):
        return Condition(condition.measure, range(min(allowed.start, value), max(allowed.stop, value + 1)))
    return Condition(condition.measure, allowed | {value}) if condition.measure in NAMES else None
