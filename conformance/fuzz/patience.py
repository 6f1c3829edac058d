"""Time limits. Shrinking a hang waits out many of them, so they are short, and a long one confirms the verdict."""

import math
from collections.abc import Iterable

from conformance.problem import Problem
from conformance.runner.result import Result

_LEAST_SECONDS = 1.0
_SECONDS_PER_MULTIPLY_ADD = 1e-6
_SECONDS_PER_IMAGE = 1e-4  # a library may loop over the batch and the groups
_MARGIN = 2  # over the slowest case that ended
_PATIENT = 10  # times the short limit
_PATIENT_AT_FIRST = 30  # until a case has ended, since the first run may import or compile


class Patience:
    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._slowness = 1.0
        self._patient = _PATIENT_AT_FIRST

    def limit(self, p: Problem, patient: bool) -> float:
        """The user's own time-out, if there is one, is the long limit."""
        short = round(self._slowness * _allowance(p), 1)
        long = self._timeout or self._patient * short
        return long if patient else min(short, long)

    def learn(self, p: Problem, results: Iterable[Result]) -> None:
        """An engine that compiles as it goes, or a busy machine, needs longer."""
        for result in (result for result in results if result.engine_seconds):
            self._patient = _PATIENT
            self._slowness = max(self._slowness, _MARGIN * result.engine_seconds / _allowance(p))


def _allowance(p: Problem) -> float:
    # Not from `p.plain`, which would be built, and then sent to the child, for every example.
    multiply_adds = p.n * p.c * p.k // p.groups * math.prod((*p.filter, *(p.size if p.transposed else p.out)))
    return _LEAST_SECONDS + _SECONDS_PER_MULTIPLY_ADD * multiply_adds + _SECONDS_PER_IMAGE * p.n * p.groups
