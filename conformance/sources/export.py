"""Problems in other tools' words. A line is offered only if it reads back as the same problem."""

import shlex
from collections.abc import Callable

from conformance.errors import InputError
from conformance.problem import Problem
from conformance.sources.formats import ck, miopen
from conformance.sources.formats.benchdnn import case
from conformance.sources.formats.text import read_text

_WRITERS: dict[str, tuple[str, Callable[[Problem], list[str]]]] = {
    "miopen": (miopen.PROGRAM, miopen.write),
    "benchdnn": (case.PROGRAM, case.write),
    "ck": (ck.PROGRAM, ck.write),
}
VENDORS = tuple(_WRITERS)


def vendor_line(problem: Problem, vendor: str) -> str | None:
    """The command that runs this problem in one of VENDORS, or None if its format cannot say it."""
    program, write = _WRITERS[vendor]
    try:
        line = shlex.join([program, *write(problem)])
        read_back = [item for item in read_text(line, program) if isinstance(item, Problem)]
    except InputError:
        return None
    return line if read_back == [problem] else None


def vendor_lines(problem: Problem) -> dict[str, str]:
    """By vendor, for those whose format can say the problem."""
    return {vendor: line for vendor in VENDORS if (line := vendor_line(problem, vendor))}
