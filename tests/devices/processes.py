"""A runtime is loaded once in a process, and a fault spoils it, so some tests need a process of their own."""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from unittest import mock


class Process:
    """Calls functions in one new process that has these environment variables."""

    def __init__(self, **environment):
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        # The new process takes its path from this one, not from PYTHONPATH.
        path = [*filter(None, environment.get("PYTHONPATH", "").split(os.pathsep)), *sys.path]
        with mock.patch.dict(os.environ, environment), mock.patch.object(sys, "path", path):
            self(os.getpid)

    def __call__(self, function, *arguments, **keywords):
        return self._pool.submit(function, *arguments, **keywords).result()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._pool.shutdown()
