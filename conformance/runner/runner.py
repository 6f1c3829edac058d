"""Evaluates engines in a child process, which is replaced when it is lost or may be damaged."""

from collections import Counter, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

from conformance.devices.protocol import DeviceInfo
from conformance.engines.engine import Engine
from conformance.engines.registry import find_engine
from conformance.errors import DeviceError, KernelFault, Skipped
from conformance.findings import Finding
from conformance.problem import Problem
from conformance.runner.child import Child, ChildLost
from conformance.runner.command import repro_command
from conformance.runner.parcel import Parcel
from conformance.runner.result import PENDING, Result
from conformance.runner.settings import Settings
from conformance.runner.workers import thread_caps

DAMAGING = frozenset({"crash", "hang", "out-of-bounds"})  # after these the child is replaced
_REMEMBERED_CASES = 256
# A fresh process can take seconds to start. Once failures of one kind have come out alike this often, the rest stand.
_CONFIRMATIONS = 3

Ran = tuple[Parcel, Problem, Result]


class Runner:
    """Use it from one thread, which must outlive it. `workers` is how many share this machine."""

    def __init__(self, settings: Settings, workers: int = 1) -> None:
        self.settings = settings
        self._workers = workers
        self._child: Child | None = None
        self._history: deque[Ran] = deque(maxlen=_REMEMBERED_CASES)  # of the present child
        self._confirmed: Counter[tuple[Parcel, frozenset[str]]] = Counter()
        self._places: dict[tuple[str, str, bool], dict[str, Any]] = {}
        self._listed: dict[Hashable, list[Result]] = {}  # by the present child, for engines with fixed variants
        self._has_met_a_hang = self._interrupted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.restart()

    def restart(self) -> None:
        """Ends the child. The next request starts a fresh one."""
        if self._child:
            self._child.close()
        self._child = None
        self._history.clear()
        self._listed.clear()

    def interrupt(self) -> None:
        """From another thread: the request in hand, and every later one, raises InterruptedError."""
        self._interrupted = True
        if child := self._child:
            child.kill()

    @property
    def history(self) -> list[str]:
        """The ids that the present child has run, oldest first; only the latest few hundred are kept."""
        return [p.id for _, p, _ in self._history]

    def device(self) -> DeviceInfo:
        """Raises Skipped with the reason when the device is absent."""
        return self._ask_of_device("describe_device")

    def gpu_count(self) -> int:
        return self._ask_of_device("count_gpus")

    def readiness(self, engine: Engine | str) -> tuple[DeviceInfo, str | None]:
        """Where the engine would run, and its library's version. Raises Skipped if it cannot run here."""
        try:
            return self._ask("readiness", Parcel.of(engine))
        except (ChildLost, KernelFault) as fault:
            raise Skipped(f"its library does not load: {fault}") from None

    def evaluate(self, engine: Engine | str, p: Problem, after: Sequence[Problem] = ()) -> list[Result]:
        """One result for each variant. The problems in `after` run first, in a fresh process, and are not judged."""
        engine = find_engine(engine) if isinstance(engine, str) else engine
        parcel = Parcel.of(engine)
        results, checked = [], 0
        for case in self._foresee_cases(engine, parcel, p):
            if case.status != PENDING:
                result = case
            elif after:
                result = self._replay([(parcel, earlier, case) for earlier in after], (parcel, p, case))
            else:
                result = self._check_and_confirm((parcel, p, case))
            results.append(replace(result, repro=repro_command(result, parcel.spec, self.settings)))
            checked += result.was_checked
            if checked == self.settings.max_variants:
                break
        return results

    def sample(self, engine: Engine, p: Problem, verify: bool) -> tuple[Result, tuple[float, ...]]:
        """One run of the first variant on U[0,1] data, and the first values of its output."""
        parcel = Parcel.of(engine)
        result, values = self._cases(parcel, p)[0], ()
        try:
            if result.status == PENDING:
                result, values = self._ask("sample_case", parcel, p, result, verify)
        except ChildLost as lost:
            result = result.failing(lost.finding)
        if result.kinds & DAMAGING:
            self.restart()
        return replace(result, repro=repro_command(result, parcel.spec, self.settings)), values

    def _ask(self, request: str, *arguments: Any) -> Any:
        if not (self._child and self._child.alive) and not self._interrupted:
            self.restart()
            self._child = Child(thread_caps(self._workers, self.settings.threads))
        try:
            if self._interrupted or not self._child:
                raise InterruptedError
            # A hang among queued runs takes long to tell, and its probe is unknown.
            settings = replace(self.settings, queue=False) if self._has_met_a_hang else self.settings
            return self._child.ask(request, settings, *arguments)
        except (ChildLost, KeyboardInterrupt):
            self.restart()
            if self._interrupted:
                raise InterruptedError from None
            raise

    def _ask_of_device(self, request: str) -> Any:
        try:
            return self._ask(request)
        except ChildLost as lost:
            raise DeviceError(f"cannot open the device {self.settings.device}: {lost}") from None

    def _foresee_cases(self, engine: Engine, parcel: Parcel, p: Problem) -> list[Result]:
        """As `_cases`, but where it can, from what the child said of earlier problems."""
        settings = self.settings
        if refusal := engine.scope.refusal(p):
            if place := self._places.get((settings.wanted_device, settings.arch, engine.needs_device)):
                return [Result(id=p.id, engine=engine.name, **place, status="unsupported", reason=refusal, name=p.name)]
            return self._cases(parcel, p)
        key = (parcel, settings.wanted_device, settings.arch, settings.variants, settings.rule)
        if listed := self._listed.get(key):
            return [replace(case, id=p.id, name=p.name) for case in listed]
        cases = self._cases(parcel, p)
        if engine.spec and not callable(engine.variants) and cases[0].status == PENDING:
            self._listed[key] = cases
        return cases

    def _cases(self, parcel: Parcel, p: Problem) -> list[Result]:
        try:
            cases: list[Result] = self._ask("list_cases", parcel, p)
            place = {"device": cases[0].device, "architecture": cases[0].architecture}
            self._places[self.settings.wanted_device, self.settings.arch, parcel.needs_device] = place
            return cases
        except ChildLost as lost:
            device = self.device().name if parcel.needs_device else "host"
            return [Result(id=p.id, engine=parcel.name, device=device, status="failed", findings=(lost.finding,))]

    def _check(self, ran: Ran) -> Result:
        try:
            result: Result = self._ask("check_case", *ran)
        except ChildLost as lost:
            self._has_met_a_hang |= lost.finding.kind == "hang"
            return ran[2].failing(lost.finding)
        self._history.append(ran)
        if result.kinds & DAMAGING:
            self.restart()
        return result

    def _replay(self, earlier: Iterable[Ran], ran: Ran) -> Result:
        self.restart()
        for each in earlier:
            self._check(each)
        after = tuple(self.history)
        return replace(self._check(ran), after=after)

    def _check_and_confirm(self, ran: Ran) -> Result:
        history = list(self._history)
        result = self._check(ran)
        kind = (ran[0], result.kinds)
        if not (result.findings and history and self.settings.confirm) or self._confirmed[kind] >= _CONFIRMATIONS:
            return result
        if not self._replay([], ran).passed:
            self._confirmed[kind] += 1
            return result
        after = self._culprits(history, ran)
        if not after:
            message = "passed in a fresh process, and again after the cases that had run before it"
            return result.failing(Finding("nondeterministic", message))
        message = f"passes in a fresh process, so it depends on what ran before: {_some(after)}"
        return replace(result.failing(Finding("stale-memory", message)), after=after)

    def _culprits(self, history: list[Ran], ran: Ran) -> tuple[str, ...]:
        """The ids of a short run of earlier cases after which this one fails; none if the failure does not return."""

        def fails_after(earlier: list[Ran]) -> bool:
            return bool(self._replay(earlier, ran).findings)

        if fails_after(history[-1:]):
            history = history[-1:]
        elif len(history) == 1 or not fails_after(history):
            return ()
        while len(history) > 1:
            halves = (history[len(history) // 2 :], history[: len(history) // 2])
            if not (half := next(filter(fails_after, halves), None)):
                break
            history = half
        return tuple(dict.fromkeys(p.id for _, p, _ in history))


def _some(ids: tuple[str, ...]) -> str:
    return ids[-1] if len(ids) == 1 else f"{len(ids)} problems, the last being {ids[-1]}"
