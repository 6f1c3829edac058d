"""The parent's side of a child process: start it, ask it, time it, end it."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from conformance.findings import Finding
from conformance.runner.clock import Dial, Stretch
from conformance.runner.settings import Settings

_LAST_LINES = 6
_MOST_ERROR_BYTES = 1 << 16
_HEARTBEAT_SECONDS = 0.1
_SECONDS_TO_DIE = 5


class ChildLost(Exception):
    """The child crashed, or was ended because its engine ran out of time."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding


class Child:
    """Spawned, never forked, since GPU runtimes do not survive a fork."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._connection, theirs = Pipe()
        self._errors = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (closed with the child)
        self._dial_file = tempfile.TemporaryFile()  # noqa: SIM115 (likewise)
        self._dial = Dial(self._dial_file.fileno())
        descriptors = (theirs.fileno(), self._dial_file.fileno())
        code = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; import conformance.runner.serve as serve"
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", f"{code}; serve.main{descriptors}"],
                stdin=subprocess.DEVNULL,
                stderr=self._errors,
                pass_fds=descriptors,
                env={**os.environ, **environment},
                start_new_session=True,  # Ctrl-C then reaches the parent alone, which ends the whole group
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: str, settings: Settings, *arguments: Any) -> Any:
        """The answer to one of `serve.REQUESTS`. Raises what the child raised, or ChildLost."""
        try:
            self._connection.send((request, settings, arguments))
            answer = self._receive()
        except (EOFError, OSError):
            stretch = self._dial.read()
            raise self._lost("crash", self._death(in_engine=stretch is not None), stretch) from None
        sys.stderr.write(self._take_errors())
        if isinstance(answer, Exception):
            raise answer
        return answer

    def kill(self) -> None:
        """Safe to call from another thread."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._connection.close()
        self._errors.close()
        self._dial_file.close()

    def _receive(self) -> Any:
        while not self._connection.poll(_HEARTBEAT_SECONDS):
            if not self.alive:  # a process that the engine forked can hold the pipe open
                raise EOFError
            if (stretch := self._dial.read()) and stretch.is_overdue:
                raise self._lost("hang", f"no result within {stretch.limit:.3g} s", stretch)
        return self._connection.recv()

    def _death(self, in_engine: bool) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_DIE)
        status = self._process.returncode or 0
        named = -status in signal.Signals.__members__.values()
        how = f"was killed by {signal.Signals(-status).name}" if named else f"exited with status {status}"
        return f"the process {how} {'while the engine ran' if in_engine else 'between runs of the engine'}"

    def _lost(self, kind: str, message: str, stretch: Stretch | None) -> ChildLost:
        last_words = self._take_errors().strip().splitlines()[-_LAST_LINES:]
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self.close()
        return ChildLost(Finding(kind, "\n".join([message, *last_words]), stretch.probe if stretch else None))

    def _take_errors(self) -> str:
        descriptor = self._errors.fileno()
        if not (size := os.fstat(descriptor).st_size):
            return ""
        text = os.pread(descriptor, _MOST_ERROR_BYTES, max(0, size - _MOST_ERROR_BYTES))
        os.ftruncate(descriptor, 0)
        return text.decode(errors="replace")
