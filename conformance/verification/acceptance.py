"""Learns conditions from an engine that declines problems only as it runs.

A term is believed while every accepted problem meets it and it rules out many of one reason's refusals. That may be
chance, so some problems break one believed term on purpose, and one such problem that is accepted ends the belief.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator

from conformance.errors import InputError
from conformance.problem import Problem, Scope
from conformance.problem.conditions import AXES, Conditions, Term, parse_conditions
from conformance.sources.strategies import Choices
from conformance.verification.standard import fitted

_LEAST_REFUSALS = 3  # that a term must explain
_KEPT_REFUSALS = 32  # of each reason
_MOST_REASONS = 64
_TESTING_ONE_IN = 8
_RELATIONS = """groups=1 groups=depthwise groups=multiplier groups=1,depthwise k=c stride=1 dilation=1 pad=even pad=same
    pad=0 pad_after=0 pad=filter/2 pad=filter-1 pad<filter pad_after<filter filter=stride stride<=filter filter<=size
    filter=size out=size size%stride=0 filter%2=1 filter=square stride=square dilation=square pad=square size=square
    output_pad=0 n=1"""


class Acceptance:
    def __init__(self, scope: Scope) -> None:
        self.believed = Conditions()
        self._scope = self._narrowed = scope
        self._possible = list(parse_conditions(" ".join(_vocabulary(scope))))  # the plainest first
        self._accepted: list[Problem] = []  # and not yet held against the possible terms
        self._refused: defaultdict[str, deque[Problem]] = defaultdict(lambda: deque(maxlen=_KEPT_REFUSALS))
        self._has_accepted, self._surprises, self._patience = False, 0, _LEAST_REFUSALS

    def accept(self, p: Problem) -> None:
        self._accepted.append(p)
        if not (self._has_accepted and self.believed(p)):
            self._has_accepted = True
            self._revise()

    def refuse(self, p: Problem, reason: str) -> None:
        reason = re.sub(r"\d+", "", reason)
        self._refused[reason if reason in self._refused or len(self._refused) < _MOST_REASONS else ""].append(p)
        self._surprises += self.believed(p)
        if self._has_accepted and self._surprises >= self._patience:
            self._patience += 1 + self._patience // 4  # there may be no more to learn
            self._revise()

    def moved(self, p: Problem, choose: Choices) -> Problem | None:
        """The nearest problem that is likely to be accepted, or one that tests a belief."""
        if not (broken := [term for term in self.believed if not term.holds(p)]):
            return p
        if not choose.one_in(_TESTING_ONE_IN):
            return fitted(p, self._narrowed)
        tested = choose.pick(broken)
        return fitted(p, self._scope.where(Conditions(tuple(term for term in self.believed if term != tested))))

    def _revise(self) -> None:
        self._surprises = 0
        if not self._refused:
            return
        self._possible = [term for term in self._possible if all(map(term.holds, self._accepted))]
        self._accepted.clear()
        believed = [term for term in self.believed if term in self._possible]
        for refused in self._refused.values():
            believed += self._explanation([p for p in refused if all(term.holds(p) for term in believed)])
        try:
            self._narrowed = self._scope.where(Conditions(tuple(believed)))
        except InputError:  # a view is accepted under a layout that is not declared
            return
        self.believed = Conditions(tuple(believed))

    def _explanation(self, refused: list[Problem]) -> Iterator[Term]:
        """A greedy cover."""
        least = max(_LEAST_REFUSALS, len(refused) // 4)
        if len(refused) < least:
            return
        ruled_out = {term: {p for p in refused if not term.holds(p)} for term in self._possible}
        while ruled_out and len(ruled_out[best := max(ruled_out, key=lambda term: len(ruled_out[term]))]) >= least:
            yield best
            ruled_out = {term: problems - ruled_out[best] for term, problems in ruled_out.items()}


def _vocabulary(scope: Scope) -> Iterator[str]:
    yield _RELATIONS
    yield from (f"direction!={direction}" for direction in scope.directions)
    yield from dict.fromkeys(f"signature!={signature}" for _, signature in scope.signatures)
    yield from (f"layout{sign}{layout}" for layout in scope.layouts if layout.is_uniform for sign in ("=", "!="))
    yield from (f"rank!={rank}" for rank in scope.ranks)
    yield from (f"feature{sign}{feature}" for feature in sorted(scope.features) for sign in ("!=", "="))
    for key in ("filter", "stride", "dilation", "pad"):
        yield from (f"{key}{sign}{value}" for value in range(1, 8) for sign in ("=", "<=", ">="))
    yield from ("filter=1,3", "filter=3,5", "filter=3,5,7", "groups>1", "groups!=depthwise")
    yield from (f"filter.{axis}=1" for axis in AXES)
    for key in ("c", "k", "c_per_group", "k_per_group", "n", "size", "size.w", "out", "out.w"):
        yield from (f"{key}%{2**power}=0" for power in range(1, 8))
        yield from (f"{key}<={4**power}" for power in range(8, 0, -1))
        yield from (f"{key}>={4**power}" for power in range(1, 4))
