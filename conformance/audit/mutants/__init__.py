"""Mechanical mutants of the bundled kernels: every change that the operators can make to their source."""

import random
import zlib
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import yaml

from conformance.audit.mutants.hosts import HOSTS, branch_at, mutant_engine
from conformance.audit.mutants.operators import mutations_of
from conformance.audit.mutants.order import course_for
from conformance.audit.mutants.schema import UNMUTATED
from conformance.audit.specimen import Specimen
from conformance.resources import KERNELS

_TIMEOUT = 5  # seconds for one run of a small problem
_QUICK_FILE, _QUICK_COUNT = "naive.hip", 6


def specimens() -> list[Specimen]:
    """Shuffled, so that workers seldom wait for the same compile and an interrupted audit is a fair sample."""
    every = [specimen for file in HOSTS for specimen in _specimens_of(file)]
    return sorted(every, key=lambda each: zlib.crc32(each.name.encode()))


def quick_specimens(seed: int) -> list[Specimen]:
    """All from one file, for one compile."""
    return random.Random(seed).sample([each for each in _specimens_of(_QUICK_FILE) if not each.excuse], _QUICK_COUNT)


@cache
def equivalents() -> dict[str, dict[str, str]]:
    """The reason for each equivalent mutant, by file and changed line."""
    files = yaml.safe_load(Path(__file__).with_name("equivalent.yaml").read_text())
    return {
        file: {line: entry["why"] for entry in entries for line in entry["lines"]} for file, entries in files.items()
    }


def _specimens_of(file: str) -> Iterator[Specimen]:
    text = (KERNELS / file).read_text()
    twin = mutant_engine(f"{file}:unmutated", file, UNMUTATED)
    for number, mutation in enumerate(mutations_of(text)):
        name = f"{file}:{mutation.line}:{mutation.column}:{mutation.operator}"
        branch = branch_at(text, mutation.place.start)
        excuse = equivalents().get(file, {}).get(mutation.wording)
        meets_large = mutation.operator == "casts" and not excuse  # a narrow index shows only there
        yield Specimen(
            name=name,
            part="mutants",
            group=mutation.operator,
            engine=mutant_engine(name, file, number, branch.devices),
            twin=twin,
            course=partial(course_for, HOSTS[file], meets_large),
            excuse=excuse,
            settings={"timeout": None if meets_large else _TIMEOUT, **branch.settings},
        )
