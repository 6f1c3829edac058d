"""Runs many cases on several workers."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from queue import SimpleQueue
from typing import TypeVar

from conformance.engines.engine import Engine
from conformance.problem import Problem
from conformance.runner.result import Result
from conformance.runner.runner import Runner
from conformance.runner.settings import Settings

Job = TypeVar("Job")
Done = TypeVar("Done")

# In multiply-adds: what any problem costs, and what filling and judging one element costs.
_PROBLEM_COST = 10**6
_ELEMENT_COST = 100
# Neighbours go to one worker: they may share a reference, and a stale cache shows between them.
_BATCH_COST = 10**7


def evaluate_all(
    engines: Sequence[Engine],
    problems: Iterable[Problem],
    settings: Settings,
    workers: int,
    after: Sequence[Problem] = (),
) -> Generator[list[Result], None, None]:
    """The results of each engine on each problem, as they come. Closing the iterator ends every child."""

    def evaluate(runner: Runner, batch: list[Problem]) -> Iterator[list[Result]]:
        return (runner.evaluate(engine, p, after) for p in batch for engine in engines)

    return on_workers(evaluate, _batches(problems), settings, workers)


def on_workers(
    do: Callable[[Runner, Job], Iterable[Done]], jobs: Iterable[Job], settings: Settings, workers: int
) -> Generator[Done, None, None]:
    """Each job goes to the next free runner. Closing the generator ends every child."""
    waiting, handing_out = iter(jobs), threading.Lock()
    feeder = ThreadPoolExecutor(1)  # expands the next problems while the children work
    coming = feeder.submit(next, waiting, None)
    finished: SimpleQueue[Done | BaseException | None] = SimpleQueue()

    def next_job() -> Job | None:
        nonlocal coming
        with handing_out:
            job, coming = coming, feeder.submit(next, waiting, None)
        return job.result()

    def work(runner: Runner) -> None:
        try:
            with runner:
                while (job := next_job()) is not None:
                    for done in do(runner, job):
                        finished.put(done)
        except BaseException as error:
            finished.put(error)
        finished.put(None)

    runners = [Runner(settings, workers) for _ in range(workers)]
    threads = [threading.Thread(target=work, args=[runner], daemon=True) for runner in runners]
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            while (item := finished.get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                yield item
    finally:
        for runner in runners:
            runner.interrupt()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
        feeder.shutdown()


def sum_key(p: Problem) -> tuple[object, ...]:
    """Alike for problems that differ only in where their elements lie."""
    return (p.signature, p.direction, p.n, p.c, p.k, p.groups, p.size, p.filter, p.stride, p.dilation, p.pad_before)


def cost(p: Problem) -> int:
    return _PROBLEM_COST + p.plain.multiply_adds + _ELEMENT_COST * (p.x.elements + p.w.elements + p.y.elements)


def _batches(problems: Iterable[Problem]) -> Iterator[list[Problem]]:
    batch: list[Problem] = []
    total = 0
    for _, (first, *others) in groupby(problems, sum_key):
        batch += (first, *others)
        total += cost(first) * (1 + len(others))
        if total >= _BATCH_COST:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
