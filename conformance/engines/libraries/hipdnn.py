"""hipDNN through its Python binding. Every engine that applies to the graph is a variant."""

import importlib
from functools import cache, lru_cache
from types import ModuleType
from typing import Any

from conformance.engines import device_engine
from conformance.engines.engine import Buffers
from conformance.engines.libraries.hipdnn_graph import POST_OPS, Description
from conformance.errors import Skipped, Unsupported
from conformance.problem import Problem

_FLOATS = ["fp32", "fp16", "bf16", "fp64", "fp16/fp32", "bf16/fp32"]
_FP8 = [f"fp8{kind}/{output}" for kind in ("e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz") for output in ("bf16", "fp32")]
_NO_ENGINE = "No engine configurations available"  # the binding passes on this refusal only as text


class HipdnnError(RuntimeError):
    """A failure, as against a refusal."""


@cache
def _frontend() -> ModuleType:
    try:
        frontend = importlib.import_module("hipdnn_frontend")
    except ImportError as error:
        raise Skipped(f"hipDNN's Python binding, which is built with ROCm, does not load ({error})") from error
    # Without this, choosing an engine is only a wish, and another one may run in its place.
    if not hasattr(frontend.Graph, "create_execution_plan_ext"):
        raise Skipped("this release of hipDNN's Python binding cannot select an engine")
    return frontend


@cache
def _handle() -> Any:
    return _frontend().create_handle()


def _check(error: Any) -> None:
    if error.is_bad():
        is_refusal = error.get_code().name == "GRAPH_NOT_SUPPORTED" or _NO_ENGINE in error.get_message()
        raise (Unsupported if is_refusal else HipdnnError)(error.get_message())


def _built(p: Problem) -> Description:
    description = Description(_frontend(), p)
    if (error := description.graph.validate()).is_bad():
        raise Unsupported(error.get_message())
    _check(description.graph.build_operation_graph(_handle()))
    return description


@lru_cache(maxsize=1)
def _engines(p: Problem) -> dict[str, int]:
    try:
        ids = _built(p).graph.get_ranked_engine_ids()
    except RuntimeError as error:
        if _NO_ENGINE in str(error):
            raise Unsupported("no engine of hipDNN applies") from error
        raise
    return dict(sorted((_engine_name(id), id) for id in ids))


def _engine_name(id: int) -> str:
    return _handle().engine_id_to_name(id) if hasattr(_handle(), "engine_id_to_name") else f"engine-{id % 2**64:x}"


@lru_cache(maxsize=1)
def _planned(p: Problem, variant: str) -> Description:
    description = _built(p)
    _check(description.graph.create_execution_plan_ext(_engines(p)[variant]))
    _check(description.graph.check_support())
    _check(description.graph.build_plans())
    return description


@device_engine(
    direction=["fwd", "dgrad", "wgrad"],
    signature={"fwd": [*_FLOATS, *_FP8, "int8", "int8/int32"], "dgrad": _FLOATS, "wgrad": _FLOATS},
    layout="mixed",
    rank=[1, 2, 3],
    features=["strided", "offset", "transposed", "flipped", "post-ops"],
    only={"post_ops": list(POST_OPS)},
    devices=["hip"],
    variants=_engines,
    workspace=lambda p, variant: _planned(p, variant).graph.get_workspace_size(),
    version=lambda: _frontend().__version__,
)
def hipdnn(p: Problem, buffers: Buffers, stream: int, variant: str) -> None:
    planned, workspace = _planned(p, variant), buffers["workspace"]
    _handle().set_stream(stream)
    pointers = {uid: buffers[name].ptr for name, uid in planned.uids.items()}
    _check(planned.graph.execute(_handle(), pointers, workspace.ptr if workspace.nbytes else 0))
