"""The table of fault by signature by length."""

from collections.abc import Iterator

from conformance.audit.score import Score


def length_lines(score: Score) -> Iterator[str]:
    yield from ()
