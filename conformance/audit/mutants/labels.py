"""Why a mutant cannot be caught, or not everywhere. A label names it by its changed line, which may move."""

from functools import cache
from pathlib import Path

import yaml

Labels = dict[tuple[str, str], str]  # the reason, by file and wording


def equivalent() -> Labels:
    return _read("equivalent.yaml")


def emulator_only() -> Labels:
    return _read("emulator_only.yaml")


@cache
def _read(name: str) -> Labels:
    files = yaml.safe_load(Path(__file__).with_name(name).read_text())
    return {(file, line): entry["why"] for file in files for entry in files[file] for line in entry["lines"]}
