"""The named faults: mistakes of the kinds that have shipped, each hunted through the bundled matrices."""

from random import Random

from conformance.audit.faults.catalogue import CATALOGUE
from conformance.audit.specimen import Specimen


def specimens() -> list[Specimen]:
    return [fault.specimen(row) for row, faults in CATALOGUE.items() for fault in faults]


def quick_specimens(seed: int) -> list[Specimen]:
    """One from each row."""
    random = Random(seed)
    return [random.choice(faults).specimen(row) for row, faults in CATALOGUE.items()]
