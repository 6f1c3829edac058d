"""A result as text."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tqdm import tqdm

from conformance import sources
from conformance.devices.registry import kind_of
from conformance.errors import InputError
from conformance.findings import Finding, Mismatch
from conformance.runner.job import Result

FAILURES_IN_FULL = 10  # in one run; the rest get a line each
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_MOST_ROWS = 5


def say(*lines: str) -> None:
    """Prints above the progress bar, if there is one."""
    with tqdm.external_write_mode():
        print("".join(f"{printable(line)}\n" for line in lines), end="", flush=True)


def describe(result: Result) -> str:
    lines = [result.reason] if result.reason else []
    for finding in result.findings:
        lines += _finding_lines(finding)
    if result.findings:
        with suppress(InputError):  # a file from a later release may hold ids that this one cannot read
            lines += (
                [result.vendor_line] if result.vendor_line else [*sources.vendor_lines(result.problem).values()][:1]
            )
        lines.append(result.repro)
    body = (f"  {line}" for text in lines for line in text.splitlines())
    return printable("\n".join([headline(result), *body]))


def headline(result: Result) -> str:
    name = f" ({result.name})" if result.name else ""
    rule = f", by the rule of {result.rule}" if result.rule else ""
    return printable(f"{result.status.upper()} {result.id}{name}   {label(result)} on {place(result)}{rule}")


def label(result: Result) -> str:
    return f"{result.engine} [{result.variant}]" if result.variant else result.engine


def place(result: Result) -> str:
    if not result.architecture:
        return result.device
    kind = kind_of(result.device)
    return kind.describe(result.architecture) if kind else f"{result.device} ({result.architecture})"


def printable(text: str) -> str:
    """Users' text must not drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def table(rows: Sequence[Sequence[str]], right: bool = False) -> list[str]:
    """With `right`, all columns but the first are set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligns = [str.ljust, *[str.rjust if right else str.ljust] * (len(widths) - 1)]
    return [
        "   ".join(f(cell, width) for f, cell, width in zip(aligns, row, widths, strict=True)).rstrip() for row in rows
    ]


def _finding_lines(finding: Finding) -> Iterator[str]:
    first, newline, rest = finding.message.partition("\n")
    probe = f", on the {finding.probe} probe" if finding.probe and f"{finding.probe} probe" not in first else ""
    yield f"{finding.kind}: {first}{probe}{newline}{rest}"
    yield from filter(None, [finding.where, finding.explanation])
    if finding.contract and finding.contract not in finding.message:
        yield f"the contract {finding.contract} would explain it"
    if finding.mismatches:
        yield from _mismatch_table(finding.mismatches[:_MOST_ROWS])


def _mismatch_table(mismatches: Sequence[Mismatch]) -> list[str]:
    has_intervals = any(row.low < row.high for row in mismatches)
    rows = [["index", "got", "expected", "accepted"]]
    for row in mismatches:
        rows.append([str(list(row.index)), f"{row.got:.9g}", f"{row.expected:.9g}", f"{row.low:.9g} to {row.high:.9g}"])
    return table([row if has_intervals else row[:3] for row in rows], right=True)
