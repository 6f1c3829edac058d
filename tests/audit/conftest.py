import pytest

from conformance.audit.hunt import Hunt
from conformance.errors import Skipped
from conformance.runner import Runner, Settings
from tests.devices.conftest import build, rocm_process  # noqa: F401

SETTINGS = Settings(device="emulator")


@pytest.fixture(scope="session")
def hunt():
    """Hunts one specimen on the emulator."""
    with Runner(SETTINGS) as runner:
        try:
            device = runner.device()
        except Skipped as reason:
            pytest.skip(str(reason))
        yield lambda specimen, rules=(): Hunt(SETTINGS, device, rules).run(runner, specimen)
