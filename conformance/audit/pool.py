"""Hunts many specimens on several workers."""

import threading
from collections.abc import Iterator, Sequence
from queue import SimpleQueue

from conformance.audit.hunt import Hunt
from conformance.audit.specimen import Outcome, Specimen
from conformance.runner import Runner


def hunt_all(hunt: Hunt, specimens: Sequence[Specimen], workers: int) -> Iterator[Outcome]:
    """The outcomes as they come. Closing the iterator ends every child."""
    waiting = iter(specimens)
    finished: SimpleQueue[Outcome | BaseException] = SimpleQueue()

    def work(runner: Runner) -> None:
        try:
            with runner:
                for specimen in waiting:
                    finished.put(hunt.run(runner, specimen))
        except BaseException as error:
            finished.put(error)

    runners = [Runner(hunt.settings, workers) for _ in range(min(workers, len(specimens)))]
    threads = [threading.Thread(target=work, args=[runner], daemon=True) for runner in runners]
    try:
        for thread in threads:
            thread.start()
        for _ in specimens:
            if isinstance(item := finished.get(), BaseException):
                raise item
            yield item
    finally:
        for runner in runners:
            runner.interrupt()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
