"""Just enough of C++ to find the expression around a place in a kernel. Binary operators stand between spaces."""

import re
from typing import NamedTuple

ASSIGNMENT = r"(?<=\s)[-+*/&|]?=(?=\s)"

_NOT_RUN = re.compile(
    r"""//.*
      | ^\#(?:.*\\\n)*.*
      | (?<!if\ )\bconstexpr\b[^;]*
      | \b(?:decltype|__launch_bounds__)\((?:[^()]|\([^()]*\))*\)
      | \[[A-Z_ *+]+\]""",
    re.M | re.X,
)
_TOKEN = re.compile(rf"\b(?:if(?: constexpr)?|for|while|switch) \(|\b(?:return|else)\b|{ASSIGNMENT}|[][(){{}},;]")


class Span(NamedTuple):
    start: int
    end: int


def running_code(text: str) -> str:
    """The text, with comments and what the compiler evaluates turned into spaces."""
    return _NOT_RUN.sub(lambda match: re.sub(r".", " ", match[0]), text)


def expression_around(code: str, place: Span, with_assignment: bool = False) -> Span:
    """The argument, index, condition, initial value or side of an assignment that holds the place."""
    starts, openers = [0], []
    for token in _TOKEN.finditer(code):
        word = token[0]
        if word[-1] in "([{":
            starts.append(token.end())
            openers.append(word)
            continue
        if with_assignment and word[-1] == "=":
            continue
        if token.start() >= place.end and starts[-1] <= place.start:
            return _stripped(code, starts[-1], token.start())
        if word in ")]}":
            starts.pop()
            if openers.pop() in "([":  # a call or an index, after which the expression goes on
                continue
        starts[-1] = token.end()
    raise ValueError(f"no expression holds {code[place.start : place.end]!r}")


def _stripped(code: str, start: int, end: int) -> Span:
    text = code[start:end]
    return Span(end - len(text.lstrip()), start + len(text.rstrip()))
