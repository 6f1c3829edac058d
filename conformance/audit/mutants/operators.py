"""The mutation operators. Each is applied at every place where it fits."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from conformance.audit.mutants.source import ASSIGNMENT, Span, expression_around, running_code

_BINARY = {
    "arithmetic": {"+": "-", "-": "+", "*": "+", "/": "*", "%": "/", "+=": "=", "*=": "=", "/=": "="},
    "logic": {"&&": "||", "||": "&&", "==": "!=", "!=": "==", "&=": "=", "&": "|", "|": "&"},
    "bounds": {"<": "<=", "<=": "<", ">": ">=", ">=": ">"},
}
_MEMBERS = {"x": "y", "y": "x", "z": "y", "row": "column", "column": "row", "inner": "outer", "outer": "inner"}
_NUMBER_TYPE = r"(?:Index|float|double|Real|Accumulator)"
# What comes before a number that is stored, added or converted, unless that is a literal.
_VALUE = rf"(?:\b{_NUMBER_TYPE} \w+ = | \+= |\b{_NUMBER_TYPE}\()(?=[A-Za-z(])"

Edit = tuple[str, Span, str]  # the operator, a place, and what comes there


@dataclass(frozen=True)
class Mutation:
    operator: str
    place: Span
    replacement: str
    expression: Span  # holds the place, and keeps its type under the change
    line: int
    column: int
    wording: str  # the changed line, which names the mutation wherever the line moves

    def applied(self, text: str, within: Span) -> str:
        return text[within.start : self.place.start] + self.replacement + text[self.place.end : within.end]


def mutations_of(text: str) -> list[Mutation]:
    code = running_code(text)
    mutations, seen = [], Counter[str]()
    for operator, place, replacement in sorted(_edits(code), key=lambda edit: edit[1]):
        is_assignment = re.compile(ASSIGNMENT).match(code, place.start) is not None
        expression = expression_around(code, place, is_assignment)
        before, after = text[: place.start].rpartition("\n")[2], text[place.end :].partition("\n")[0]
        wording = " ".join((before + replacement + after).partition("//")[0].split())
        seen[wording] += 1
        wording += f" ({seen[wording]})" if seen[wording] > 1 else ""
        line = text.count("\n", 0, place.start) + 1
        mutations.append(Mutation(operator, place, replacement, expression, line, len(before) + 1, wording))
    return mutations


def _edits(code: str) -> Iterator[Edit]:
    for operator, changes in _BINARY.items():
        yield from _swaps(code, operator, r"(?<=\s)({})(?=\s)", changes)
    yield from _swaps(code, "arithmetic", r"(?<=[\s(])({})(?=[a-z])", {"-": ""})
    yield from _swaps(code, "logic", r"({})(?=[a-z])", {"!": ""})
    yield from _swaps(code, "indices", r"\.({})\b", _MEMBERS)
    yield from _swaps(code, "indices", r"\[({})\]", {"axis": "0", "i": "0"})
    yield from _swaps(code, "barriers", r"({})", {"__syncthreads()": "void()"})
    for number in re.finditer(r"(?<![\w.])\d+(?![\w.])", code):
        yield "constants", Span(*number.span()), str(int(number[0]) + 1)
    for guard in re.finditer(r"\bif \((.*)\) (?:return|continue);", code):
        yield "guards", Span(*guard.span(1)), "false"
    for value in re.finditer(_VALUE, code):
        whole = expression_around(code, Span(value.end(), value.end() + 1))
        yield "casts", whole, f"narrowed({code[whole.start : whole.end]})"


def _swaps(code: str, operator: str, pattern: str, changes: Mapping[str, str]) -> Iterator[Edit]:
    for match in re.finditer(pattern.format("|".join(map(re.escape, changes))), code):
        yield operator, Span(*match.span(1)), changes[match[1]]
