"""The bundled engines pass the suite: on drawn problems, and on those that reach each of their paths."""

import pytest
from hypothesis import HealthCheck, given, settings

import conformance
from conformance.engines.registry import find_engine
from conformance.problem import Problem

CDNA, RDNA3, RDNA4 = "gfx942", "gfx1100", "gfx1201"
GPU = "gpu"
TARGETS = {
    "naive": (CDNA, RDNA3, GPU),
    "tiled": (CDNA, RDNA3, GPU),
    "mma": (CDNA, RDNA3, RDNA4, GPU),
    "winograd": (CDNA, RDNA3, GPU),
}
FEW_COMPILES = {"naive": ["fp32"], "tiled": ["fp32"], "mma": ["bf16", "bf16/fp32", "fp16"], "winograd": ["fp32"]}

seeded = settings(
    derandomize=True, deadline=None, database=None, max_examples=25, suppress_health_check=list(HealthCheck)
)


def check(engine, problem, target):
    where = {"device": GPU} if target == GPU else {"device": "emulator", "arch": target}
    try:
        return conformance.check(engine, problem, **where)
    except conformance.CheckFailed as failure:
        if failure.result.status == "skipped":
            pytest.skip(failure.result.reason)
        raise


@pytest.mark.parametrize(("engine", "target"), [(engine, target) for engine in TARGETS for target in TARGETS[engine]])
def test_drawn_problems(engine, target):
    @seeded
    @given(conformance.strategies.problems(engine, signature=FEW_COMPILES[engine], work=50_000))
    def passes(p):
        check(engine, p, target)

    passes()


@pytest.mark.parametrize("target", [CDNA, GPU])
@pytest.mark.parametrize("engine", ["naive", "tiled"])
def test_every_signature(engine, target):
    for direction, signature in find_engine(engine).scope.signatures:
        check(
            engine, Problem.of(direction=direction, signature=signature, n=2, c=5, k=7, size=9, filter=3, pad=1), target
        )


PATHS = {
    "several tiles": {"n": 3, "c": 9, "k": 66, "size": "7x7", "filter": 3, "pad": 1},
    "split-k": {"direction": "wgrad", "n": 3, "c": 4, "k": 6, "groups": 2, "size": "13x12", "filter": 2},
    "split bias gradient": {"direction": "bgrad", "n": 3, "c": 1, "k": 5, "size": 131, "filter": 1},
    "uneven phases": {
        "direction": "dgrad",
        "n": 2,
        "c": 3,
        "k": 5,
        "size": "14x13",
        "filter": "5x4",
        "stride": "3x4",
        "dilation": "1x2",
    },
    "phases without taps": {
        "direction": "dgrad",
        "n": 1,
        "c": 3,
        "k": 2,
        "size": "7x2",
        "filter": 1,
        "stride": 3,
        "post_ops": "bias",
    },
    "every post-op": {
        "n": 2,
        "c": 3,
        "k": 5,
        "size": "4x5",
        "filter": 3,
        "post_ops": "scale+bias+gelu+add:nw+silu+mul+tanh+sum:0.5+leaky_relu+gelu_tanh+max:c+sigmoid+min:scalar+clip:0.1:0.6+relu+add",
    },
    "linked": {
        "n": 2,
        "c": 3,
        "k": 5,
        "size": "4x5",
        "filter": 3,
        "post_ops": "bias+sum+relu",
        "graph": "linked:fp32:nhwc",
    },
}


@pytest.mark.parametrize("target", [CDNA, GPU])
@pytest.mark.parametrize("engine", ["naive", "tiled", "mma"])
@pytest.mark.parametrize("path", PATHS)
def test_path(path, engine, target):
    check(engine, Problem.of(signature=FEW_COMPILES[engine][0], **PATHS[path]), target)


def test_int8_with_a_float_accumulator_is_not_registered():
    p = Problem.of(signature="int8/int8/int8/fp32", n=1, c=1, k=1, size=4, filter=1)
    assert conformance.evaluate("naive", p, device="emulator").status == "unsupported"


def test_mma_is_skipped_without_matrix_cores():
    p = Problem.of(signature="fp16", n=1, c=1, k=1, size=4, filter=1)
    result = conformance.evaluate("mma", p, device="emulator", arch="gfx1030")
    assert (result.status, result.reason) == ("skipped", "gfx1030 has no matrix cores for both fp16 and bf16")
