"""Gives each kernel of a library its share of the search.

A library shows no code, but its picks and variants say which kernel ran. What all the problems of a kernel have in
common is taken for the reason why it is picked, and new problems are drawn under those conditions.
"""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from conformance.errors import InputError
from conformance.fuzz.edits import edited
from conformance.problem import Problem
from conformance.problem.conditions import Conditions, parse_conditions
from conformance.problem.fitting import fit
from conformance.sources.strategies import Choices, Space

_REASONS = parse_conditions("filter=1 filter=3 stride=1 stride>1 dilation=1 pad=0 groups=1 groups=depthwise")
# A library's special cases are made for the layers of networks, so a draw breaks few of these at a time.
_USUAL = parse_conditions("rank=2 n>1 groups=1 dilation=1 pad=even size>=8 size%stride=0")
_UNUSUAL_ONE_IN = 6


class _Kernel:
    """The problems that picked it, and what is known of them."""

    def __init__(self, features: frozenset[str]) -> None:
        self.problems: list[Problem] = []
        self.features, self.reasons = features, list(_REASONS)  # which all of them have
        self.never_met = list(_USUAL)
        self.attention = 0

    def add(self, p: Problem) -> None:
        self.problems.append(p)
        self.features &= p.features
        self.reasons = [term for term in self.reasons if term.holds(p)]
        self.never_met = [term for term in self.never_met if not term.holds(p)]
        self.attention += 1


class LibraryKernels:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._kernels: dict[Hashable, _Kernel] = {}
        self._siblings: deque[Problem] = deque()

    def add(self, p: Problem, names: Iterable[Hashable]) -> None:
        for name in names:
            if name not in self._kernels:
                self._kernels[name] = _Kernel(p.features)
                self._siblings += self._siblings_of(p)
            self._kernels[name].add(p)

    def draw(self, choose: Choices) -> Problem | None:
        if self._siblings:
            return self._siblings.popleft()
        if not self._kernels:
            return None
        kernel = min(self._kernels.values(), key=lambda kernel: kernel.attention)
        kernel.attention += 1
        p, scope = choose.pick(kernel.problems), self._space.scope
        # Few problems share much by chance.
        terms = [term for term in kernel.reasons if not choose.one_in(1 + len(kernel.problems))]
        terms += [term for term in _USUAL if term not in kernel.never_met and not choose.one_in(_UNUSUAL_ONE_IN)]
        features = scope.features if choose.one_in(4) else kernel.features
        alike = replace(scope, signatures=((p.direction, p.signature),), features=features)
        with suppress(InputError):
            return Space(alike.where(Conditions(tuple(terms))), self._space.work).attempt(choose)
        return None

    def _siblings_of(self, p: Problem) -> Iterator[Problem]:
        """A special case in one direction and layout is often special in the others too."""
        scope = self._space.scope
        plain = fit(p, replace(scope, features=frozenset())) or p
        layouts = [layout for layout in scope.layouts if layout.is_uniform]
        for direction in (direction for direction, signature in scope.signatures if signature == p.signature):
            siblings = (edited(plain, {"direction": direction, "layout": layout}, scope) for layout in layouts)
            yield from filter(None, siblings)
