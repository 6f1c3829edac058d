"""Holds a run against an earlier one, so that lost coverage does not stay green."""

from collections.abc import Iterable
from pathlib import Path

from conformance.errors import InputError
from conformance.report.jsonl import read_results
from conformance.runner.result import Result

_PASSES = ("passed", "xpassed")


class Baseline:
    """A case is an id, an engine and a variant. The device may differ, as it does in an upgrade."""

    def __init__(self, paths: Iterable[Path]) -> None:
        earlier = read_results(paths)
        if earlier.gaps:
            raise InputError(f"the baseline is incomplete, so it could hide a loss: {earlier.gaps[0]}")
        self._passed = {(case.id, case.engine, case.variant) for case in earlier.cases if case.status in _PASSES}
        self._now: dict[tuple[str, str, str | None], str] = {}

    def leave_out(self, ids: set[str]) -> None:
        """For the problems that other shards run."""
        self._passed = {case for case in self._passed if case[0] not in ids}

    def add(self, result: Result) -> None:
        case = (result.id, result.engine, result.variant)
        if result.status in _PASSES:
            self._passed.discard(case)
        else:
            self._now[case] = result.status

    def losses(self) -> list[str]:
        """A line for each case that passed there and has not passed here."""
        lines = []
        for id, engine, variant in self._passed:
            now = self._now.get((id, engine, variant)) or self._now.get((id, engine, None), "missing")
            lines.append(f"{id}   {engine}{f' [{variant}]' if variant else ''}: now {now}")
        return sorted(lines)
