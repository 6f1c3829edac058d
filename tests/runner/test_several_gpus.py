import pytest

from conformance.runner import Runner, Settings
from conformance.runner.survey import Survey, choose_engines
from conformance.runner.workers import suitable_workers
from tests.devices import stand_in

SETTINGS = Settings(device="hip")


@pytest.fixture(autouse=True)
def three_gpus(monkeypatch, tmp_path):
    for name, value in (stand_in.environment(gpus=["gfx942"] * 3) | {"TMPDIR": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)


def test_the_number_of_workers_suits_the_gpus():
    survey = Survey.take(choose_engines([], SETTINGS), SETTINGS)
    assert (survey.gpus, survey.workers) == (3, suitable_workers(3))
    assert "3 x " in str(survey)


def test_workers_spread_over_the_gpus_also_after_one_is_replaced():
    with Runner(SETTINGS) as a, Runner(SETTINGS) as b, Runner(SETTINGS) as c, Runner(SETTINGS) as d:
        assert [runner.device().index for runner in (a, b, c, d)] == [0, 1, 2, 0]
        b.restart()
        with Runner(SETTINGS) as replacement:
            assert replacement.device().index == 1
