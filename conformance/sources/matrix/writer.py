"""Writes problems as a matrix, one entry each."""

from collections.abc import Iterable, Iterator

import yaml

from conformance.problem import Problem
from conformance.problem.keys import describe


def matrix_text(problems: Iterable[Problem], name: str = "") -> str:
    """A matrix that reads back as these problems, in this order."""
    return "".join(f"{line}\n" for line in matrix_lines(problems, name))


def matrix_lines(problems: Iterable[Problem], name: str = "") -> Iterator[str]:
    if name:
        yield f"name: {_quote(name)}"
    yield "problems:"
    for problem in problems:
        keys = ({"name": _quote(problem.name)} if problem.name else {}) | describe(problem)
        yield "  - {" + ", ".join(f"{key}: {text}" for key, text in keys.items()) + "}"


def _quote(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', width=2**30, allow_unicode=True).strip()
