"""`evaluate` must judge the very engine that it was given, and all that this engine does."""

import ctypes
import os

import pytest

import conformance
from tests.misbehaving import small

LIBC = ctypes.CDLL(None)
SCALED = """import os, conformance
@conformance.array_engine
def conv(p, x, w):
    return {} * conformance.reference(p, x=x, w=w)
"""
UNGUARDED_SCRIPT = f"""import ctypes, conformance
absolute = ctypes.CDLL(None).abs
@conformance.array_engine
def conv(p, x, w):
    return absolute(1) * conformance.reference(p, x=x, w=w)
try:
    conformance.check(conv, "{small(2)}")
except conformance.EngineError as error:
    raise SystemExit(str(error))
"""


def unpicklable(gain):
    absolute = LIBC.abs

    @conformance.array_engine
    def conv(p, x, w):
        return absolute(gain) * conformance.reference(p, x=x, w=w)

    return conv


RIGHT = unpicklable(1)


def test_a_namesake_does_not_stand_in():
    assert conformance.evaluate(RIGHT, small(2)).passed
    with pytest.raises(conformance.EngineError, match="top level"):
        conformance.evaluate(unpicklable(2), small(2))


def test_the_child_follows_the_folder_the_file_and_the_environment(tmp_path, monkeypatch):
    def passes(folder, gain):
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        (tmp_path / folder / "engine.py").write_text(SCALED.format(gain))
        return conformance.evaluate("engine.py:conv", small(2)).passed

    assert [passes("a", 1), passes("b", 2), passes("b", "int(os.environ.get('GAIN', 1))")] == [True, False, True]
    monkeypatch.setitem(os.environ, "GAIN", "2")
    assert not conformance.evaluate("engine.py:conv", small(2)).passed


def test_a_script_that_would_run_itself_without_end_is_told_what_to_do(run_module, tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    assert 'under `if __name__ == "__main__":`' in run_module("script").output


def test_a_mistyped_setting():
    with pytest.raises(conformance.InputError, match="did you mean 'probes'"):
        conformance.evaluate(RIGHT, small(2), probe="subnormals")


def test_an_engine_cannot_decline_once_it_has_run():
    runs = []

    @conformance.array_engine
    def wavers(p, x, w):
        runs.append(p)
        if len(runs) > 1:
            raise conformance.Unsupported("not after all")
        return conformance.reference(p, x=x, w=w) + 1

    assert conformance.evaluate(wavers, small(2)).status == "failed"


@pytest.mark.parametrize(
    "function", [lambda p, x, w: conformance.reference(p, x=x, w=w) + 1j, lambda p, x, w: pytest.fail("no")]
)
def test_a_complex_result_or_any_exception_is_an_error(function):
    assert conformance.evaluate(conformance.array_engine(function), small(2)).kinds == {"error"}


@pytest.mark.parametrize(("devices", "status"), [("hip", "skipped"), ("emulator", "passed")])
def test_an_array_engine_keeps_to_its_devices(devices, status):
    engine = conformance.array_engine(lambda p, x, w: conformance.reference(p, x=x, w=w), devices=devices)
    assert conformance.evaluate(engine, small(2), device="emulator").status == status


def test_source_text_given_as_a_path():
    launch = conformance.Launch("__global__ void conv() {\n}", "conv", grid=1, block=1)
    with pytest.raises(conformance.EngineError, match=r"conformance\.Source"):
        conformance.evaluate(conformance.hip_engine(lambda p: launch), small(2), device="emulator")


def test_a_variant_may_be_given_as_the_function_that_it_is():
    @conformance.array_engine(variants=[abs, float])
    def conv(p, x, w, variant):
        return variant(-1) * -conformance.reference(p, x=x, w=w)

    assert conformance.check(conv, small(2), variant=float).variant == "float"


def test_an_engine_keeps_its_state_from_its_first_problem_to_its_second():
    seen, held = {}, conformance.Problem.parse(small(2))

    @conformance.array_engine
    def stale(p, x, w):
        return conformance.reference(p, x=x, w=w) * (held.n if seen.setdefault("id", p.id) == p.id else 7)

    assert conformance.evaluate(stale, held).passed
    assert held.plain.x.nbytes  # which caches more in the problem
    assert "stale-memory" in conformance.evaluate(stale, small(3)).kinds
