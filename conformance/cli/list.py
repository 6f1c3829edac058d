"""Expands sources without running them, and prints each problem as an id, a matrix's entry or a vendor's line."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from conformance import sources
from conformance.cli.options import SELECTING, add_options, listing_from
from conformance.problem import Problem
from conformance.report.files import writing
from conformance.sources.record import json_line
from conformance.words import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    bundled = ", ".join(sources.bundled_matrices())
    parser.add_argument(
        "sources", nargs="+", metavar="SOURCE", help=f"a file, an id, a pasted driver line, -, or one of: {bundled}"
    )
    parser.add_argument(
        "--format", type=str.lower, choices=("id", "matrix", *sources.VENDORS), default="id", help="(default: id)"
    )
    parser.add_argument("--json", metavar="FILE", type=Path, help="write a record for each problem; - prints them")
    add_options(parser, SELECTING)


def run(arguments: argparse.Namespace) -> int:
    listing = listing_from(arguments.sources, arguments)
    if arguments.json == Path("-"):
        lines: Iterable[str] = map(json_line, listing)
    else:
        lines = _lines(_recorded(listing, arguments.json) if arguments.json else iter(listing), arguments.format)
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stdout.flush()
    print(*listing.notes, counted(len(listing), "problem"), sep="\n", file=sys.stderr)
    return 0


def _recorded(problems: Iterable[Problem], path: Path) -> Iterator[Problem]:
    with writing(path), path.open("w", encoding="utf-8") as file:
        for problem in problems:
            file.write(json_line(problem) + "\n")
            yield problem


def _lines(problems: Iterator[Problem], format: str) -> Iterator[str]:
    if format == "id":
        return (problem.id for problem in problems)
    return sources.matrix_lines(problems) if format == "matrix" else _vendor_lines(problems, format)


def _vendor_lines(problems: Iterator[Problem], vendor: str) -> Iterator[str]:
    """A problem that the format cannot say stays in the output, as a comment."""
    unsaid = 0
    for problem in problems:
        line = sources.vendor_line(problem, vendor)
        unsaid += line is None
        yield line or f"# no {vendor} line says {problem.id}"
    if unsaid:
        print(f"the {vendor} format cannot say {unsaid:,} of the problems; they are comments", file=sys.stderr)
