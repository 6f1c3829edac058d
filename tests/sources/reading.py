"""Short ways to read a source."""

from pathlib import Path

import pytest

from conformance import sources
from conformance.errors import InputError

VENDOR_FILES = Path(__file__).resolve().parents[3] / "shared" / "data"


def ids(*words, **options):
    return [problem.id for problem in sources.load(words, **options)]


def notes(*words, **options):
    return "\n".join(sources.load(words, **options).notes)


def refusal(*words, **options):
    with pytest.raises(InputError) as caught:
        sources.load(words, **options)
    return str(caught.value)
