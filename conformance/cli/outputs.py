"""Keeps a slip on the command line, such as `--json my_matrix.yaml`, from costing the user a file."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from conformance.errors import InputError

# For each option, the suffixes of its files, and how those that we write begin.
_KINDS = {
    "json": ((".jsonl", ".ndjson"), (b'{"record"', b'{"id"')),
    "junit": ((".xml",), (b"<?xml",)),
    "markdown": ((".md",), (b"## Convolution",)),
    "html": ((".html", ".htm"), (b"<!doctype html",)),
    "plot": ((".svg",), (b"<svg",)),
}
_READING = ("sources", "source", "files", "baseline", "known_failures", "engine")
_BEGINNING_BYTES = 64


def guard_outputs(arguments: argparse.Namespace) -> None:
    """Refuses an output that is also an input or another output, or that would replace a file of another kind."""
    taken = {os.path.realpath(path) for path in _inputs(arguments)}
    for option in (*_KINDS, "output"):
        path = getattr(arguments, option, None)
        if path is None or path == Path("-"):
            continue
        if os.path.realpath(path) in taken:
            raise InputError(f"{path} is named twice, and --{option} would overwrite it")
        if option in _KINDS and _is_foreign(path, *_KINDS[option]):
            raise InputError(f"--{option} would overwrite {path}, which is another kind of file; name a new one")
        taken.add(os.path.realpath(path))


def _inputs(arguments: argparse.Namespace) -> Iterator[str]:
    for option in _READING:
        words = getattr(arguments, option, None) or []
        for word in words if isinstance(words, list) else [words]:
            file, found, _ = str(word).partition(".py:")
            if os.path.isfile(path := f"{file}.py" if found else file):  # noqa: PTH113 (a pasted line is too long for Path)
                yield path


def _is_foreign(path: Path, suffixes: tuple[str, ...], beginnings: tuple[bytes, ...]) -> bool:
    """A file with no suffix may be anything, such as the one that a CI system provides for a summary."""
    if path.suffix.lower() in ("", *suffixes) or not (os.access(path, os.R_OK) and path.is_file()):
        return False
    with path.open("rb") as file:
        beginning = file.read(_BEGINNING_BYTES)
    return bool(beginning) and not beginning.startswith(beginnings)
