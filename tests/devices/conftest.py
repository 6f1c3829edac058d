import pytest

from conformance.devices import open_device
from conformance.errors import Skipped


def _opened(name):
    try:
        return open_device(name)
    except Skipped as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session", params=["emulator", "gpu"])
def device(request):
    return _opened(request.param)


@pytest.fixture(scope="session")
def gpu():
    return _opened("gpu")
