"""Runs trials on several workers, and hands back their outcomes in order, whichever worker was faster."""

import threading
import time
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from conformance.engines.engine import Engine
from conformance.fuzz.patience import Patience
from conformance.problem import Problem
from conformance.runner.result import Result
from conformance.runner.runner import DAMAGING, Runner
from conformance.runner.settings import Settings

Problems = tuple[Problem, ...]

_REMEMBERED = 512


class OutOfTime(Exception):
    """The deadline passed while a trial ran."""


@dataclass(frozen=True)
class Trial:
    """Problems to run in one process, in order, until one of them fails."""

    problems: Problems
    variant: str | None = None  # None for all
    allow: tuple[str, ...] = ()  # contracts, besides the user's
    seed_change: int = 0  # other data, unless it is 0
    fresh: bool = False  # whether the process must be new
    patient: bool = False  # whether the time limit is long enough to prove a hang


@dataclass(frozen=True)
class Outcome:
    results: tuple[Result, ...]  # of all the problems that ran, with one for each variant
    ran: Problems  # the trial's problems, up to one that failed
    history: Problems = ()  # on a failure, what had passed in that process before it

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.findings]

    @property
    def passed(self) -> bool:
        return all(result.passed for result in self.results)


Queue = Generator[Outcome, None, None]


class _Worker:
    def __init__(self, engine: Engine, settings: Settings, patience: Patience, count: int) -> None:
        self._engine, self._settings, self._patience = engine, settings, patience
        self.runner = Runner(settings, count)
        self._history: deque[Problem] = deque(maxlen=_REMEMBERED)

    def run(self, trial: Trial) -> Outcome:
        if trial.fresh:
            self._restart()
        results: list[Result] = []
        for count, p in enumerate(trial.problems, 1):
            results += self._evaluate(p, trial)
            if kinds := {kind for result in results for kind in result.kinds}:
                outcome = Outcome(tuple(results), trial.problems[:count], tuple(self._history))
                if kinds & DAMAGING:
                    self._restart()
                return outcome
            if results[-1].was_checked:
                self._history.append(p)
        return Outcome(tuple(results), trial.problems)

    def _restart(self) -> None:
        self.runner.restart()
        self._history.clear()

    def _evaluate(self, p: Problem, trial: Trial) -> list[Result]:
        variants = self._settings.variants if trial.variant is None else (trial.variant,)
        allow, timeout = self._settings.allow + trial.allow, self._patience.limit(p, trial.patient)
        settings = replace(self._settings, seed=self._settings.seed ^ trial.seed_change, confirm=False)
        self.runner.settings = replace(settings, variants=variants, allow=allow, timeout=timeout)
        results = self.runner.evaluate(self._engine, p)
        self._patience.learn(p, results)
        return results


class Workers:
    """A thread for each worker, which waits on that worker's child process."""

    def __init__(self, engine: Engine, settings: Settings, count: int) -> None:
        self.count = count
        self.deadline: float | None = None  # by `time.monotonic`
        patience = Patience(settings.timeout)
        self._workers = [_Worker(engine, settings, patience, count) for _ in range(count)]
        self._unclaimed = list(self._workers)
        self._thread = threading.local()
        self._pool = ThreadPoolExecutor(count, initializer=self._claim_worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self._workers:
            worker.runner.interrupt()
        self._pool.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.runner.restart()

    def run(self, trial: Trial) -> Outcome:
        return self._wait(self._submit(trial))

    def run_each(self, trials: Iterable[Trial], ahead: int = 1) -> Queue:
        """Keeps `ahead` trials in hand for each worker. Those not yet begun are dropped with the iterator."""
        futures = map(self._submit, trials)
        queued = deque(islice(futures, ahead * self.count))
        try:
            while queued:
                yield self._wait(queued.popleft())
                queued.extend(islice(futures, 1))
        finally:
            for future in queued:
                future.cancel()

    def _claim_worker(self) -> None:
        self._thread.worker = self._unclaimed.pop()

    def _submit(self, trial: Trial) -> Future[Outcome]:
        return self._pool.submit(lambda: self._thread.worker.run(trial))

    def _wait(self, future: Future[Outcome]) -> Outcome:
        left = None if self.deadline is None else self.deadline - time.monotonic()
        if left is not None and left <= 0:
            raise OutOfTime
        try:
            return future.result(left)
        except TimeoutError:
            raise OutOfTime from None
