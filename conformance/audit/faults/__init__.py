"""The named faults: mistakes of the kinds that have shipped, each hunted through the bundled matrices."""

from itertools import zip_longest
from random import Random

from conformance.audit.faults.catalogue import CATALOGUE
from conformance.audit.specimen import Specimen

_QUICK_FAULTS = 8
_COSTLY_ROWS = ("32-bit sizes", "16-bit limits", "cache keys")


def specimens() -> list[Specimen]:
    """Taken from each row in turn, so that workers seldom wait for the same compile or for the GPU's memory."""
    rows = ([fault.specimen(row) for fault in faults] for row, faults in CATALOGUE.items())
    return [specimen for turn in zip_longest(*rows) for specimen in turn if specimen]


def quick_specimens(seed: int) -> list[Specimen]:
    """From the rows that small problems suffice for."""
    return Random(seed).sample([each for each in specimens() if each.group not in _COSTLY_ROWS], _QUICK_FAULTS)
