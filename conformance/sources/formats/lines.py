"""Cuts pasted text into commands, and commands into words."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile

from conformance.sources.formats import ck, miopen
from conformance.sources.formats.benchdnn import case

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_PROGRAMS = {program.lower(): program for program in (miopen.PROGRAM, ck.PROGRAM, case.PROGRAM)}


def program_name(word: str) -> str | None:
    return _PROGRAMS.get(re.split(r"[/\\]", word)[-1].lower().removesuffix(".exe"))


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Joins continued lines, and a driver line that has been wrapped without a backslash."""
    pieces: list[str] = []
    start, last, is_continued, is_driver = 0, "", False, False
    for number, line in enumerate(_COLOUR.sub("", text).split("\n"), 1):
        words = line.split() or [""]
        if words[0].startswith(("#", "//")):
            continue
        is_wrapped = is_driver and words[0] and (words[0] in miopen.FLAGS or last in miopen.FLAGS)
        if not (is_continued or is_wrapped):
            yield start, "".join(pieces)
            start, pieces, is_driver = number, [], False
        elif not is_continued:
            pieces.append(" ")
        elif not is_driver and pieces[-1].rstrip().endswith((",", "+", "_")) and not words[0].startswith("-"):
            pieces[-1], line = pieces[-1].rstrip(), line.lstrip()  # a list in a batch file goes on
        last = words[-1]
        is_continued = last.endswith("\\") or last in ("^", "`")  # the last two are Windows'
        pieces.append(line.rstrip()[:-1] if is_continued else line)
        is_driver = is_driver or (
            "conv" in line.lower() and any(miopen_start(each) is not None for each in commands(line))
        )
    yield start, "".join(pieces)


def _words(line: str) -> tuple[str, ...]:
    """Without the quotes and escapes of a shell, of Markdown or of a list in code. An option keeps its commas."""
    words = (word.replace("-\\", "-") for word in line.split())
    bare = (word if word.startswith("--") and "=" in word else word.strip("\"'`,[]()\\") for word in words)
    return tuple(word.rstrip("`") for word in bare if word)


@lru_cache(4096)
def commands(line: str) -> list[tuple[str, ...]]:
    """The commands of a line, without comments and redirections."""
    parts = re.split(r"&&|\|\|?|;(?=\s|$)", re.split(r"\s#", line, maxsplit=1)[0])
    trimmed = (_before_redirection(_words(part.lstrip(">*$ \t"))) for part in parts)
    return [words for words in trimmed if words]


def _before_redirection(words: tuple[str, ...]) -> tuple[str, ...]:
    start = next((index for index, word in enumerate(words) if program_name(word)), 0)
    return words[:start] + tuple(takewhile(lambda word: not re.match("[12&]?>|&$", word), words[start:]))


def miopen_start(words: Sequence[str]) -> int | None:
    for index, word in enumerate(words):
        follows_program = index > 0 and program_name(words[index - 1]) == miopen.PROGRAM
        has_flags = "".join(words[index + 1 : index + 2]).partition("=")[0] in miopen.FLAGS
        if word.lower().startswith("conv") and (follows_program or (has_flags and miopen.is_verb(word))):
            return index
    return None
