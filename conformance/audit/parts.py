"""The parts of the audit. Each is a module with `specimens()` and `quick_specimens(seed)`."""

from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from importlib import import_module

from conformance.audit.specimen import Specimen
from conformance.errors import unknown

PARTS = ("controls", "faults", "lengths", "mutants")


def choose_specimens(parts: Sequence[str], patterns: Sequence[str], quick: bool, seed: int) -> list[Specimen]:
    """Those of the parts whose name or group fits a pattern, if there is any."""
    for word in sorted(set(parts) - set(PARTS)):
        raise unknown("part of the audit", word, PARTS)
    modules = [import_module(f"conformance.audit.{part}") for part in dict.fromkeys(parts or PARTS)]
    specimens = [each for part in modules for each in (part.quick_specimens(seed) if quick else part.specimens())]
    for pattern in patterns:
        if not any(_fits(specimen, pattern) for specimen in specimens):
            raise unknown("specimen or group", pattern, _suggestions(specimens, pattern))
    return [each for each in specimens if not patterns or any(_fits(each, pattern) for pattern in patterns)]


def _fits(specimen: Specimen, pattern: str) -> bool:
    return any(word == pattern or fnmatchcase(word, pattern) for word in (specimen.name, specimen.group))


def _suggestions(specimens: Sequence[Specimen], pattern: str) -> list[str]:
    """The groups, which are few enough to list, unless a name comes close."""
    close = get_close_matches(pattern, [specimen.name for specimen in specimens], n=1)
    return close or list(dict.fromkeys(specimen.group for specimen in specimens))
