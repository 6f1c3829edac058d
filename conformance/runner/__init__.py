"""Checks engines on problems, in child processes that may crash or hang."""

from conformance.runner.result import Result
from conformance.runner.runner import Runner
from conformance.runner.settings import Settings

__all__ = ["Result", "Runner", "Settings"]
