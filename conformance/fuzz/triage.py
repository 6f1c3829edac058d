"""Decides whether a failure is a new bug, and of what sort."""

from collections import Counter
from collections.abc import Iterable

from conformance.fuzz.bug import Bug, Symptom
from conformance.fuzz.inquiry import Inquiry
from conformance.fuzz.nearby import differences
from conformance.fuzz.workers import Outcome, OutOfTime, Problems, Workers
from conformance.problem import Problem, Scope
from conformance.runner.result import Result

# The share of a bug's passes that its region may take in to hold a failure: one that shrinks into the region, and one
# that only ends up near it. Few bugs fill their regions exactly.
_TOLERANCE_WITHIN = 1 / 4
_TOLERANCE_NEARBY = 1 / 10
_REPLAYS = 3  # of a process's whole past, for each symptom
_ERRATIC = "fails on some runs only"


class Triage:
    def __init__(self, workers: Workers, scope: Scope) -> None:
        self.bugs: list[Bug] = []
        self.suspect: Result | None = None  # passed a short time-out, with no time left to confirm it as a hang
        self._strays: dict[Symptom, Bug] = {}
        self._replays: Counter[Symptom] = Counter()
        self._workers, self._scope = workers, scope

    @property
    def unexplained(self) -> list[Bug]:
        """Failures that did not come back. Until the end, a bug may yet be found that explains one."""
        return [stray for symptom, stray in self._strays.items() if not self._alike(symptom)]

    def recognises(self, outcome: Outcome, result: Result) -> bool:
        """Counts the failure if, without another run, it can be put down to a known bug."""
        p, alike = outcome.ran[-1], self._alike(Symptom.of(result))
        keys = differences(outcome.ran[-2], p) if len(outcome.ran) > 1 else None
        stale = (bug for bug in alike if keys and keys == bug.stale_keys)
        return _join((bug for bug in alike if bug.covers(p)), [p], tolerance=1) or _credit(stale)

    def investigate(self, outcome: Outcome, result: Result) -> None:
        inquiry = Inquiry(self._workers, self._scope, result)
        try:
            self._classify(inquiry, outcome)
        except (OutOfTime, KeyboardInterrupt):
            is_known = any(bug.covers(inquiry.smallest.problem) for bug in self._alike(inquiry.symptom))
            if not inquiry.is_confirmed:
                self.suspect = result
            elif not is_known:
                remark = "the run ended before this was fully shrunk and explained"
                self.bugs.append(Bug(inquiry.smallest, remark=remark))
            raise

    def _alike(self, symptom: Symptom) -> list[Bug]:
        return [bug for bug in self.bugs if bug.has(symptom)]

    def _classify(self, inquiry: Inquiry, outcome: Outcome) -> None:
        p, alike = outcome.ran[-1], self._alike(inquiry.symptom)
        if inquiry.is_confirmed and _join(alike, [p], tolerance=0):
            return
        erratic = [bug for bug in alike if not bug.region]
        if erratic and not inquiry.is_steady(p) and len(outcome.ran) == 1:
            _credit(erratic)
            return
        alone = inquiry.recurs(p)
        if not alone:
            self._of_sequence(inquiry, outcome)
        elif len(alone) == 1 and inquiry.is_steady(p):
            self._of_problem(inquiry, p)
        elif not _credit(erratic):
            inquiry.shrink_flaky(p)
            self.bugs.append(Bug(inquiry.smallest, remark=_ERRATIC))

    def _of_problem(self, inquiry: Inquiry, p: Problem) -> None:
        alike = self._alike(inquiry.symptom)
        smallest = inquiry.shrink_problem(p)
        by_luck = inquiry.depends_on_data(smallest)
        if by_luck and _join([bug for bug in alike if bug.depends_on_data], [p, smallest], tolerance=1):
            return
        if within := [bug for bug in alike if bug.covers(smallest)]:
            if _join(within, [p], _TOLERANCE_WITHIN):
                return
            # It slid from its own cause into a known one.
            smallest = inquiry.shrink_problem(p, avoid=lambda q: any(bug.covers(q) for bug in alike))
        if _join(alike, [p, smallest], _TOLERANCE_NEARBY):
            return
        region, variants = inquiry.region_of(smallest), inquiry.variants_alike(smallest)
        self.bugs.append(Bug(inquiry.smallest, region, variants=variants, depends_on_data=by_luck))

    def _of_sequence(self, inquiry: Inquiry, outcome: Outcome) -> None:
        """The problem passes alone. Either the trial's earlier problems made it fail, or the process's did."""
        known = [bug for bug in self._alike(inquiry.symptom) if not bug.region]
        sequence = inquiry.confirm(outcome.ran) if len(outcome.ran) > 1 else None
        if not sequence and _credit(known):
            return
        if not (sequence := sequence or self._replay(inquiry, outcome)):
            if inquiry.is_confirmed:
                stray = Bug(inquiry.smallest, remark="failed, and then passed in a new process", sightings=0)
                _credit([self._strays.setdefault(inquiry.symptom, stray)])
            return
        inquiry.shrink_sequence(sequence)
        bug = Bug(inquiry.smallest)
        if not _credit(other for other in known if other.stale_keys == bug.stale_keys):
            bug.remark = _needs(bug)
            self.bugs.append(bug)

    def _replay(self, inquiry: Inquiry, outcome: Outcome) -> Problems | None:
        self._replays[inquiry.symptom] += 1
        is_worth_it = outcome.history and self._replays[inquiry.symptom] <= _REPLAYS
        return inquiry.confirm((*outcome.history, outcome.ran[-1])) if is_worth_it else None


def _credit(bugs: Iterable[Bug]) -> bool:
    """Counts a sighting of the first of the bugs, if there is one."""
    if bug := next(iter(bugs), None):
        bug.sightings += 1
    return bug is not None


def _join(bugs: Iterable[Bug], failures: list[Problem], tolerance: float) -> bool:
    """Credits the first of the bugs whose region can stretch to hold the failures."""
    return _credit(bug for bug in bugs if bug.region and bug.region.add_failures(failures, tolerance))


def _needs(bug: Bug) -> str:
    if len(bug.example.after) == 1 and bug.stale_keys:
        return f"fails only after a problem that differs in {', '.join(bug.stale_keys)}, in the same process"
    return "fails only after other problems, in the same process" if bug.example.after else _ERRATIC
