"""Holds a run against an earlier one, so that lost coverage does not stay green."""

from collections.abc import Iterable
from pathlib import Path

from conformance.errors import InputError
from conformance.report.jsonl import read_results
from conformance.runner.result import Result
from conformance.runner.settings import Settings

_PASSES = ("passed", "xpassed")
_GPUS = ("hip", "cuda")

Key = tuple[str, str, str | None]


class Baseline:
    """A case is an id, an engine and a variant. The device may differ, as it does in an upgrade.

    The emulator stands for a GPU only if it was asked for: an upgrade that loses the GPU must not fall back to green.
    """

    def __init__(self, paths: Iterable[Path], settings: Settings) -> None:
        earlier = read_results(paths)
        if earlier.gaps:
            raise InputError(f"the baseline is incomplete, so it could hide a loss: {earlier.gaps[0]}")
        passes = [case for case in earlier.cases if case.status in _PASSES]
        self.is_empty = not passes
        self._passed = set(map(_key, passes))
        self._need_gpu = {_key(case) for case in passes if case.device in _GPUS and settings.device != "emulator"}
        self._now: dict[Key, str] = {}

    def leave_out(self, ids: set[str]) -> None:
        """For the problems that other shards run."""
        self._passed = {case for case in self._passed if case[0] not in ids}

    def add(self, result: Result) -> None:
        case = _key(result)
        if result.status not in _PASSES:
            self._now[case] = result.status
        elif result.device == "emulator" and case in self._need_gpu:
            self._now[case] = "on the emulator, for want of a GPU"
        else:
            self._passed.discard(case)

    def losses(self) -> list[str]:
        """A line for each case that passed there and has not passed here."""
        lines = []
        for id, engine, variant in self._passed:
            now = self._now.get((id, engine, variant)) or self._now.get((id, engine, None), "missing")
            lines.append(f"{id}   {engine}{f' [{variant}]' if variant else ''}: now {now}")
        return sorted(lines)


def _key(result: Result) -> Key:
    return result.id, result.engine, result.variant
