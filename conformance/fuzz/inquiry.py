"""The runs that one failure calls for: to see it again, to shrink it, and to learn what it needs."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial

from conformance.fuzz.bug import Symptom
from conformance.fuzz.nearby import neighbours
from conformance.fuzz.region import Region
from conformance.fuzz.shrink import shrink
from conformance.fuzz.workers import Outcome, Problems, Trial, Workers
from conformance.problem import Problem, Scope
from conformance.runner.result import Result

_REPEATS = 4
_COSTLY_FAILURES = 10  # among the neighbours, after which the rest are left untried


class Inquiry:
    def __init__(self, workers: Workers, scope: Scope, result: Result) -> None:
        self.symptom = Symptom.of(result)
        self.smallest = result  # so far, should time run out
        self.is_confirmed = self.symptom.kind != "hang"  # a short time-out proves nothing
        self._workers, self._scope = workers, scope
        self._failing: list[Problem] = []
        self._passing: list[Problem] = []

    def confirm(self, problems: Problems) -> Problems | None:
        """Runs them in a new process with a long time-out. If one fails alike, returns those that ran."""
        fresh = self.symptom.kind != "precision"  # rounding is no work of stale memory, and a process is slow to start
        outcome = self._workers.run(Trial(problems, self.symptom.variant, fresh=fresh, patient=True))
        if not self._keep(outcome):
            return None
        self.is_confirmed = True
        return outcome.ran

    def recurs(self, p: Problem) -> Problems | None:
        return self.confirm((p,) * _REPEATS)

    def is_steady(self, p: Problem) -> bool:
        """Whether it fails on every run. The costly kinds are taken on trust."""
        if self.symptom.is_costly:
            return True
        trial = Trial((p,), self.symptom.variant)
        return all(self.symptom.result_in(self._workers.run(trial)) for _ in range(_REPEATS))

    def depends_on_data(self, p: Problem) -> bool:
        """Whether it passes with another seed. If so, the passes around it may be luck."""
        if self.symptom.is_costly:
            return False
        trials = (Trial((p,), self.symptom.variant, seed_change=change) for change in range(1, _REPEATS + 1))
        return any(self._workers.run(trial).passed for trial in trials)

    def shrink_problem(self, p: Problem, avoid: Callable[[Problem], bool] = lambda p: False) -> Problem:
        """A used process may fail for what it ran before, so a new one has the last word."""
        for checks_each_step in (self.symptom.kind == "crash", True):
            self._failing, self._passing = [p], []
            first = partial(self._first_failing, avoid=avoid, checked=checks_each_step)
            smallest = shrink((p,), self._scope, first)
            if checks_each_step or self.confirm(smallest):
                break
        return smallest[0]

    def shrink_flaky(self, p: Problem) -> None:
        def first_failing(candidates: Iterable[Problems]) -> Problems | None:
            repeated = (candidate * 2 * _REPEATS for candidate in candidates)
            ran = self._first_failing(repeated, checked=self.symptom.is_costly)
            return ran and ran[-1:]

        shrink((p,), self._scope, first_failing)
        if not self.symptom.is_costly:  # damage may take several runs to show, so those stay in the reproducer
            self.smallest = replace(self.smallest, after=())

    def shrink_sequence(self, problems: Problems) -> Problems:
        return shrink(problems, self._scope, partial(self._first_failing, fresh=True))

    def region_of(self, p: Problem) -> Region:
        """Takes the evidence of the last `shrink_problem`, and tries the neighbours that it leaves in doubt."""
        region, failures = Region(p, self._passing), 0
        for neighbour in neighbours(p, self._scope):
            if neighbour in self._passing or region.predicts(neighbour):
                continue
            outcome = self._workers.run(Trial((neighbour,), self.symptom.variant))
            if self.symptom.is_absent(outcome):
                region.add_pass(neighbour)
            elif self.symptom.result_in(outcome):
                region.add_failures([neighbour], tolerance=1)
                failures += 1
            if self.symptom.is_costly and failures == _COSTLY_FAILURES:
                break
        for earlier in reversed(self._failing):  # with no tolerance, since the first of them may have another cause
            region.add_failures([earlier])
        return region

    def variants_alike(self, p: Problem) -> set[str | None]:
        """The variants that fail on the problem with the same kind of finding."""
        failures = self._workers.run(Trial((p,))).failures if self.symptom.variant else []
        return {result.variant for result in failures if Symptom.of(result).kind == self.symptom.kind}

    def _first_failing(
        self,
        candidates: Iterable[Problems],
        *,
        avoid: Callable[[Problem], bool] = lambda p: False,
        fresh: bool = False,
        checked: bool = False,
    ) -> Problems | None:
        trials = (Trial(each, self.symptom.variant, fresh=fresh) for each in candidates if not avoid(each[-1]))
        with closing(self._workers.run_each(trials)) as outcomes:
            for outcome in outcomes:
                if self.symptom.is_absent(outcome):
                    self._passing.append(outcome.ran[-1])
                elif self.symptom.result_in(outcome) and self._accept(outcome, checked):
                    self._failing.append(outcome.ran[-1])
                    return outcome.ran
        return None

    def _accept(self, outcome: Outcome, checked: bool) -> bool:
        return bool(self.confirm(outcome.ran)) if checked and outcome.history else self._keep(outcome)

    def _keep(self, outcome: Outcome) -> bool:
        if result := self.symptom.result_in(outcome):
            self.smallest = replace(result, after=tuple(p.id for p in outcome.ran[:-1]))
        return result is not None
