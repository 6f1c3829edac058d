"""The matrix in which an engine's shrunk failures are kept from one run to the next."""

import re
from pathlib import Path

from filelock import FileLock

from conformance import sources
from conformance.errors import InputError
from conformance.fuzz.workers import Problems
from conformance.problem import Problem
from conformance.runner.result import Result

_AFTER = " after "  # in an entry's name, it is followed by the ids that must run first


class SavedFindings:
    def __init__(self, folder: Path, engine_name: str) -> None:
        if folder.is_file():
            raise InputError(f"{folder} is a file, and findings are saved in a folder")
        self.path = folder / (re.sub(r"[^\w.+-]", "_", engine_name) + ".yaml")

    def sequences(self) -> list[Problems]:
        try:
            return [(*map(Problem.parse, p.name.partition(_AFTER)[2].split()), p) for p in self._problems()]
        except InputError as error:
            raise InputError(f"cannot replay {self.path}: {error}") from None

    def add(self, result: Result) -> None:
        """A fixed failure stays, as a regression test. Raises OSError."""
        name = result.findings[0].kind + (_AFTER + " ".join(result.after) if result.after else "")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            problems = {p.id: p for p in self._problems()} | {result.id: result.problem.replace(name=name)}
            draft = self.path.with_suffix(".draft")
            draft.write_text(sources.matrix_text(problems.values()), encoding="utf-8")
            draft.replace(self.path)

    def _problems(self) -> list[Problem]:
        return list(sources.load([str(self.path.absolute())])) if self.path.exists() else []
