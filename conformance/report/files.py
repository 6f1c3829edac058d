"""Writes a report to its file."""

from pathlib import Path

from conformance.errors import InputError


def write_report(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write the report {path}: {error.strerror}") from None
