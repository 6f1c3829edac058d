"""The named faults: mistakes of the kinds that have shipped, each hunted through the bundled matrices."""

from itertools import zip_longest
from random import Random

from conformance.audit.faults.catalogue import CATALOGUE
from conformance.audit.specimen import Specimen


def specimens() -> list[Specimen]:
    """Taken from each row in turn, so that workers seldom wait for the same compile or for the GPU's memory."""
    rows = ([fault.specimen(row) for fault in faults] for row, faults in CATALOGUE.items())
    return [specimen for turn in zip_longest(*rows) for specimen in turn if specimen]


def quick_specimens(seed: int) -> list[Specimen]:
    """One from each row."""
    random = Random(seed)
    return [random.choice(faults).specimen(row) for row, faults in CATALOGUE.items()]
