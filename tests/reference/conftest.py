from functools import cache

import pytest

from conformance.devices import open_device
from conformance.errors import Skipped

_open = cache(open_device)


def open_or_skip(name, arch):
    try:
        return _open(name, arch)
    except Skipped as reason:
        pytest.skip(str(reason))


@pytest.fixture(params=["emulator", "gpu"])
def device(request):
    return open_or_skip(request.param, "gfx1100")


@pytest.fixture(params=[("emulator", "gfx942"), ("emulator", "gfx1100"), ("gpu", "gfx942")], ids=["mfma", "fma", "gpu"])
def multiplier(request):
    """A device for each way of multiplying tiles."""
    return open_or_skip(*request.param)


@pytest.fixture
def gpu():
    return open_or_skip("gpu", "gfx1100")
