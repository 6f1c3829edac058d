"""Works out what each word on a command line is, and opens it."""

from collections.abc import Sequence
from pathlib import Path

from conformance.errors import InputError, unknown
from conformance.problem import Problem
from conformance.resources import MATRICES
from conformance.sources.listing import Listing
from conformance.sources.matrix.reader import read_matrix
from conformance.sources.selector import parse_selector
from conformance.sources.source import Source, read_file


def bundled_matrices() -> dict[str, Path]:
    return {path.stem: path for path in sorted(MATRICES.glob("*.yaml"))}


def load(words: Sequence[str], *, batch: int | None = None, select: str | None = None) -> Listing:
    """Raises InputError here, and never while the listing is iterated."""
    return Listing([_open(str(word)) for word in words], batch, parse_selector(select) if select else None)


def _open(word: str) -> Source:
    if Path(word).is_file():
        return read_matrix(read_file(Path(word)), word)
    if word in bundled_matrices():
        return read_matrix(read_file(bundled_matrices()[word]), word)
    if word.count("-") >= 3:
        return [Problem.parse(word)]
    raise InputError(str(unknown("source", word, bundled_matrices())))
