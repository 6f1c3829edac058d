"""The engine's own time on a problem, apart from compiling and the reference."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from conformance.devices.protocol import DeviceInfo
from conformance.problem import Problem

_BASE_SECONDS = 60
# Multiply-adds a second that the slowest honest kernel gets through; on the host, under the sanitizer.
_SLOWEST_ON_GPU = 1e9
_SLOWEST_ON_HOST = 1e6


@dataclass(frozen=True)
class Stretch:
    """The engine starts to run. The limit is for one run, so that a new probe never brings a time-out nearer."""

    probe: str | None
    limit: float


# Hears of each stretch as it starts, and None as it ends.
Watcher = Callable[[Stretch | None], None]


def default_timeout(p: Problem, device: DeviceInfo) -> float:
    return _BASE_SECONDS + p.plain.multiply_adds / (_SLOWEST_ON_GPU if device.is_gpu else _SLOWEST_ON_HOST)


@dataclass
class Clock:
    limit: float
    watcher: Watcher
    seconds: float = 0.0
    probe: str | None = None  # the last one that the engine ran

    @contextmanager
    def running(self, probe: str | None = None) -> Iterator[None]:
        self.probe = probe
        self.watcher(Stretch(probe, self.limit))
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds += time.perf_counter() - start
            self.watcher(None)
