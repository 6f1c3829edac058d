"""`evaluate` and `check`, for users' own tests."""

import atexit
import os
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from conformance.engines.engine import Engine, variant_name
from conformance.errors import InputError
from conformance.problem import Problem
from conformance.report.terminal import describe
from conformance.runner import Result, Runner, Settings

_WORST_FIRST = ("failed", "passed", "skipped", "unsupported")
_of_this_thread = threading.local()


class CheckFailed(AssertionError):
    """The engine did not pass: it failed, declined, or could not run here."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return describe(self.result)


def evaluate(engine: Engine | str, problem: Problem | str, *, variant: Any = None, **settings: Any) -> Result:
    """Checks an engine on a problem, in a child process that later calls share.

    `settings` are the fields of `Settings`, such as `device`, `arch`, `seed`, `timeout` and `allow`. Without `variant`,
    all variants run, and the result is that of the first one to fail, or else of the first one to pass.
    """
    if not isinstance(problem, Problem | str):
        raise InputError(f"a problem is an id or a Problem, not {problem!r}; Problem.of(...) takes a matrix's keys")
    runner = _runner()
    runner.settings = Settings.of(**settings)
    if name := variant_name(variant):
        runner.settings = replace(runner.settings, variants=(name,))
    results = runner.evaluate(engine, Problem.parse(problem) if isinstance(problem, str) else problem)
    return min(results, key=lambda result: _WORST_FIRST.index(result.status))


def check(engine: Engine | str, problem: Problem | str, **settings: Any) -> Result:
    """Like `evaluate`, but raises CheckFailed unless the engine passed."""
    __tracebackhide__ = True
    result = evaluate(engine, problem, **settings)
    if not result.passed:
        raise CheckFailed(result)
    return result


def _runner() -> Runner:
    """A child keeps the folder and the environment that it began with, so it is replaced when ours change."""
    if not hasattr(_of_this_thread, "runner"):
        _of_this_thread.runner = Runner(Settings())
        atexit.register(_of_this_thread.runner.restart)
    surroundings = (Path.cwd(), {**os.environ, "PYTEST_CURRENT_TEST": ""})
    if surroundings != getattr(_of_this_thread, "surroundings", None):
        _of_this_thread.surroundings = surroundings
        _of_this_thread.runner.restart()
    return _of_this_thread.runner
