"""The hipDNN adapter against a stand-in. It has not met the real library."""

import sys

import pytest

from conformance.engines.libraries import hipdnn as adapter
from conformance.engines.libraries.hipdnn import hipdnn
from tests.libraries.amd import hipdnn_stand_in as frontend
from tests.libraries.amd.evaluating import DIRECTIONS, GEOMETRIES, evaluate, forget


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "hipdnn_frontend", frontend)
    yield
    forget(adapter)


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("keys", [*GEOMETRIES, {"pad": "0x1", "pad_after": "2x0", "flipped": True, "stride": 3}])
def test_every_engine_gets_the_whole_problem(direction, keys):
    results = evaluate(hipdnn, direction=direction, **keys)
    assert [(each.variant, each.status, each.version) for each in results] == [
        ("PLUGIN_A", "passed", "0.1.0"),
        ("PLUGIN_B", "passed", "0.1.0"),
    ]


@pytest.mark.parametrize(
    "chain",
    [
        "bias+relu",
        "scale+leaky_relu:0.25+add:nc",
        "clip:-1:3+mul+min:c+max",
        "sigmoid",
        "tanh",
        "silu",
        "gelu",
        "gelu_tanh",
    ],
)
def test_post_ops_become_pointwise_nodes(chain):
    assert [result.status for result in evaluate(hipdnn, post_ops=chain, signature="fp16")] == ["passed"] * 2


@pytest.mark.parametrize(
    ("method", "code", "message", "expected"),
    [
        ("validate", "INVALID_VALUE", "strides must be positive", "unsupported"),
        (
            "get_ranked_engine_ids",
            "GRAPH_NOT_SUPPORTED",
            "No engine configurations available for the graph.",
            "unsupported",
        ),
        ("get_ranked_engine_ids", "HIPDNN_BACKEND_ERROR", "a plugin threw", "failed"),
        ("check_support", "GRAPH_NOT_SUPPORTED", "not this one", "unsupported"),
        ("build_plans", "HIPDNN_BACKEND_ERROR", "no kernel", "failed"),
        ("execute", "HIPDNN_BACKEND_ERROR", "the launch failed", "failed"),
    ],
)
def test_a_refusal_is_told_from_a_failure(monkeypatch, method, code, message, expected):
    monkeypatch.setitem(frontend.OUTCOMES, method, frontend.Error(frontend.ErrorCode[code], message))
    assert {result.status for result in evaluate(hipdnn)} == {expected}


def test_what_an_older_binding_cannot_say_is_unsupported(monkeypatch):
    monkeypatch.delattr(frontend.ConvFpropAttributes, "set_post_padding")
    assert evaluate(hipdnn, pad=1)[0].status == "passed"
    [result] = evaluate(hipdnn, pad=1, pad_after=0)
    assert (result.status, result.reason.split()[-1]) == ("unsupported", "set_post_padding")


def test_a_binding_that_cannot_select_an_engine_is_a_skip(monkeypatch):
    monkeypatch.delattr(frontend.Graph, "create_execution_plan_ext")
    assert [result.status for result in evaluate(hipdnn)] == ["skipped"]


def test_an_absent_binding_is_a_skip(monkeypatch):
    monkeypatch.setitem(sys.modules, "hipdnn_frontend", None)
    assert [result.status for result in evaluate(hipdnn)] == ["skipped"]
