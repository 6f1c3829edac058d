"""Text as people paste and save it: ids and vendors' command lines, among log lines and prose."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

from conformance.problem import Problem
from conformance.sources.formats import ck, miopen
from conformance.sources.formats.benchdnn import case, session
from conformance.sources.formats.benchdnn.descriptor import is_descriptor
from conformance.sources.formats.lines import commands, logical_lines, miopen_start, program_name
from conformance.sources.formats.statement import Imported, Reading, Statement
from conformance.sources.source import MOST_BYTES, Place, is_file, read_file

DEEPEST_INCLUDE = 32
MOST_INCLUDES = 5_000

ID = re.compile(r"(fwd|[dwb]grad)(-[\w.+]+){3,}|\w+-[\w.]+-[\w.]+-n[0-9]+c[0-9]+k[0-9]+[\w.+-]*", re.IGNORECASE)
_WORTH_READING = re.compile(r"conv|miopendriver|ckprofiler|benchdnn|--|-k |[a-z][0-9]+_*[a-z]+[0-9]", re.IGNORECASE)
# What stands for a convolution in a format that is not read here.
_UNREAD = re.compile(r"aten::\w*conv\w*|\bCBAInfer\w*|dnnl?_verbose(?=,.*convolution)", re.IGNORECASE)


def read_text(text: str, origin: str, path: Path | None = None) -> Imported:
    reader = _Reader(path)
    return Imported.of(reader.statements(text, origin, session.Session(reader.include)), origin)


class _Reader:
    def __init__(self, path: Path | None) -> None:
        self.open_files = [path] if path else []
        self.includes = 0
        self.included_bytes = 0

    def statements(self, text: str, origin: str, batch: session.Session) -> Iterator[Statement]:
        for number, line in logical_lines(text):
            if _WORTH_READING.search(line):
                for words in commands(line):
                    yield from self._command(words, Place(origin, number), batch)

    def _command(self, words: tuple[str, ...], place: Place, batch: session.Session) -> Iterator[Statement]:
        if session.is_word(words[0]) or re.match("--[a-z][a-z-]*=", words[0]):
            is_command = words[0] == "--conv" and not self.includes
            yield from (session.Session(self.include) if is_command else batch).feed(words, place)
        elif (start := _benchdnn_start(words)) is not None:
            yield from session.Session(self.include).feed(words[start:], place)
        elif read := _reader_of(words):
            yield Statement(place, read)

    def include(self, name: str, place: Place, batch: session.Session) -> Iterator[Statement]:
        folders = [*(file.parent for file in reversed(self.open_files)), Path(), Path("inputs/conv")]
        if not (path := next(filter(is_file, (folder / name for folder in folders)), None)):
            raise place.error(f"--batch: there is no file {name!r} beside this one or in the working directory")
        if any(path.samefile(file) for file in self.open_files):
            raise place.error(f"--batch: the includes loop: {' -> '.join(map(str, [*self.open_files, path]))}")
        self.includes += 1
        self.included_bytes += path.stat().st_size
        if len(self.open_files) > DEEPEST_INCLUDE or self.includes > MOST_INCLUDES or self.included_bytes > MOST_BYTES:
            limits = f"{MOST_INCLUDES:,} files, {DEEPEST_INCLUDE} deep, and {MOST_BYTES >> 20} MiB in all"
            raise place.error(f"--batch: the includes pass the limits of {limits}")
        self.open_files.append(path)
        yield from self.statements(read_file(path), str(path), batch)
        self.open_files.pop()


def _benchdnn_start(words: Sequence[str]) -> int | None:
    for index, word in enumerate(words[:-1]):
        if (program_name(word) == case.PROGRAM or word == "__REPRO:") and words[index + 1].startswith("-"):
            return index + 1
        if word == "--conv":
            return index
    return None


@lru_cache(4096)
def _reader_of(words: tuple[str, ...]) -> Callable[[], Reading] | None:
    if (start := miopen_start(words)) is not None:
        is_logged = any(word.startswith(("LogCmd", "miopenConvolution")) for word in words[:start])
        return partial(_read_once, miopen.read, words[start:], is_logged)
    for index, word in enumerate(words[:-1]):
        is_profiled = index > 0 and program_name(words[index - 1]) == ck.PROGRAM and "conv" in word.lower()
        if is_profiled or (ck.is_verb(word) and words[index + 1].isdigit()):
            return partial(_read_once, ck.read, words[index:])
    if ids := [word.rstrip(".") for word in words if ID.fullmatch(word)]:
        return lambda: map(Problem.parse, ids)
    if unread := _UNREAD.search(" ".join(words)):
        return lambda: [f"left out: {unread[0]} lines are not supported"]
    if any(program_name(word) for word in words[:-1]):
        return lambda: ["passed over: not a convolution"]
    if any(is_descriptor(word) for word in words) or {"-c", "-k", "-H"} <= set(words):
        return lambda: ["left out: this looks like a convolution, but not like the command of any tool that is read"]
    return None


@lru_cache(4096)
def _read_once(read: Callable[..., Reading], *arguments: object) -> Reading:
    """A log repeats the same few lines."""
    return tuple(read(*arguments))
