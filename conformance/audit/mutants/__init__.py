"""Mechanical mutants of the bundled kernels: every change that the operators can make to their source."""

import random
import zlib
from collections.abc import Iterator
from functools import partial

from conformance.audit.mutants import labels
from conformance.audit.mutants.hosts import HOSTS, branch_at, mutant_engine
from conformance.audit.mutants.operators import mutations_of
from conformance.audit.mutants.order import long_course, short_course, varied_course
from conformance.audit.mutants.schema import UNMUTATED
from conformance.audit.specimen import Specimen
from conformance.resources import KERNELS

_TIMEOUT = 5  # seconds for one run of a problem that is not large
_QUICK_FILE, _QUICK_COUNT = "naive.hip", 6


def specimens() -> list[Specimen]:
    """The slowest start first. They are shuffled, so that workers seldom wait for the same compile."""
    every = [specimen for file in HOSTS for specimen in _specimens_of(file)]
    return sorted(every, key=lambda each: (each.group != "casts", zlib.crc32(each.name.encode())))


def quick_specimens(seed: int) -> list[Specimen]:
    """All from one file, for one compile, and none that needs a large problem."""
    return random.Random(seed).sample([s for s in _specimens_of(_QUICK_FILE) if s.group != "casts"], _QUICK_COUNT)


def _specimens_of(file: str) -> Iterator[Specimen]:
    text = (KERNELS / file).read_text()
    twin = mutant_engine(f"{file}:unmutated", file, UNMUTATED)
    for number, mutation in enumerate(mutations_of(text)):
        name = f"{file}:{mutation.line}:{mutation.column}:{mutation.operator}"
        branch = branch_at(text, mutation.place.start)
        excuse = labels.equivalent().get((file, mutation.wording))
        # A narrow index shows only on a large problem.
        course = short_course if excuse else varied_course if mutation.operator == "casts" else long_course
        yield Specimen(
            name=name,
            part="mutants",
            group=mutation.operator,
            engine=mutant_engine(name, file, number, branch.devices),
            twin=twin,
            course=partial(course, HOSTS[file]),
            excuse=excuse,
            needs="emulator" if (file, mutation.wording) in labels.emulator_only() else None,
            settings={"timeout": None if course is varied_course else _TIMEOUT, **branch.settings},
        )
