"""Spells values, calls and comments as Python source."""

import textwrap
from collections.abc import Sequence
from typing import Any

_INDENT = "    "
_WIDTH = 108


def comment(lines: Sequence[str]) -> str:
    """As comments, whatever a library's message holds stays text."""
    printable = ["".join(char if char.isprintable() else " " for char in line) for line in lines]
    wrapped = [textwrap.wrap(line, 118, break_long_words=False, break_on_hyphens=False) for line in printable]
    return "\n".join(f"# {part}".rstrip() for parts in wrapped for part in parts or [""])


def block(heading: str, statements: Sequence[str]) -> str:
    return f"{heading}:\n" + textwrap.indent("\n".join(statements), _INDENT)


def enclosed(opening: str, items: Sequence[str], closing: str = ")") -> str:
    """On one line if it fits, else with a line for each item."""
    if len(line := f"{opening}{', '.join(items)}{closing}") <= _WIDTH and "\n" not in line:
        return line
    return f"{opening}\n" + textwrap.indent("".join(f"{item},\n" for item in items), _INDENT) + closing


def packed(items: Sequence[str]) -> list[str]:
    """Joins neighbours for as long as they fit on a line."""
    lines = [items[0]]
    for item in items[1:]:
        joined = f"{lines[-1]}, {item}"
        lines[-1:] = [joined] if len(joined) <= _WIDTH and "\n" not in joined else [lines[-1], item]
    return lines


def keywords(**values: Any) -> list[str]:
    """Those that are empty are left out."""
    return [f"{key}={value}" for key, value in values.items() if value]


def literal(value: Any) -> str:
    if isinstance(value, str) and "\n" in value:
        return f"'''\n{value}'''"
    if isinstance(value, dict):
        return enclosed("{", [f"{key!r}: {literal(member)}" for key, member in value.items()], "}")
    return repr(value)
