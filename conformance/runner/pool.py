"""Runs many cases on several workers."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from queue import SimpleQueue

from conformance.engines.engine import Engine
from conformance.problem import Problem
from conformance.runner.result import Result
from conformance.runner.runner import Runner
from conformance.runner.settings import Settings

# Neighbours go to one worker: they may share a reference, and a stale cache shows between them.
_BATCH_PROBLEMS = 8
_BATCH_MULTIPLY_ADDS = 10**7


def evaluate_all(
    engines: Sequence[Engine],
    problems: Iterable[Problem],
    settings: Settings,
    workers: int,
    after: Sequence[Problem] = (),
) -> Iterator[list[Result]]:
    """The results of each engine on each problem, as they come. Closing the iterator ends every child."""
    batches, handing_out = _batches(problems), threading.Lock()
    finished: SimpleQueue[list[Result] | BaseException | None] = SimpleQueue()

    def next_batch() -> list[Problem]:
        with handing_out:
            return next(batches, [])

    def work(runner: Runner) -> None:
        try:
            with runner:
                for batch in iter(next_batch, []):
                    for p in batch:
                        for engine in engines:
                            finished.put(runner.evaluate(engine, p, after))
        except BaseException as error:
            finished.put(error)
        finished.put(None)

    runners = [Runner(settings, workers) for _ in range(workers)]
    threads = [threading.Thread(target=work, args=[runner], daemon=True) for runner in runners]
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            for item in iter(finished.get, None):
                if isinstance(item, BaseException):
                    raise item
                yield item
    finally:
        for runner in runners:
            runner.interrupt()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()


def sum_key(p: Problem) -> tuple[object, ...]:
    """Alike for problems that differ only in where their elements lie."""
    return (p.signature, p.direction, p.n, p.c, p.k, p.groups, p.size, p.filter, p.stride, p.dilation, p.pad_before)


def _batches(problems: Iterable[Problem]) -> Iterator[list[Problem]]:
    batch: list[Problem] = []
    for _, alike in groupby(problems, sum_key):
        batch += alike
        if len(batch) >= _BATCH_PROBLEMS or batch[-1].plain.multiply_adds >= _BATCH_MULTIPLY_ADDS:
            yield batch
            batch = []
    if batch:
        yield batch
