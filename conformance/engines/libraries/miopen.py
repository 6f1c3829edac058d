"""MIOpen through its C API. Every solution that its search finds applicable is a variant."""

from functools import lru_cache

from conformance.engines import device_engine
from conformance.engines.engine import Buffers
from conformance.engines.libraries import miopen_api
from conformance.engines.libraries.miopen_api import Convolution, Solution
from conformance.engines.libraries.planar import planar_axes, planar_view
from conformance.problem import Problem
from conformance.problem.types import TF32

_FLOATS = ["fp32", "tf32", "fp16", "bf16"]
_ALGORITHMS = {0: "gemm", 1: "direct", 2: "fft", 3: "winograd", 5: "implicit-gemm"}


@lru_cache(maxsize=1)
def _convolution(p: Problem) -> Convolution:
    tensors = {"x": p.x, "w": p.w, "y": p.y}
    return Convolution(
        p.direction,
        {role: (tensor.type.name, *planar_view(tensor)) for role, tensor in tensors.items()},
        pad=planar_axes(p.pad_before, 0),
        stride=planar_axes(p.stride, 1),
        dilation=planar_axes(p.dilation, 1),
        groups=p.groups,
        output_pad=planar_axes(p.output_pad, 0) if p.transposed else None,
        tf32=p.signature.accumulator == TF32,
    )


@lru_cache(maxsize=1)
def _solutions(p: Problem) -> dict[str, Solution]:
    """Named by algorithm and solver id, as `winograd-37`. MIOpen keeps a solver's id from release to release."""
    solutions = sorted(_convolution(p).solutions(), key=lambda solution: solution.id)
    return {f"{_ALGORITHMS.get(each.algorithm, 'solver')}-{each.id}": each for each in solutions}


def _workspace(p: Problem, variant: str) -> int:
    return _convolution(p).compile(_solutions(p)[variant])


def _contracts(p: Problem, variant: str) -> list[str]:
    return ["transform"] if variant.startswith(("fft", "winograd")) else []


@device_engine(
    direction=["fwd", "dgrad", "wgrad"],
    signature={"fwd": [*_FLOATS, "int8", "int8/int32", "int8/fp32"], "dgrad": _FLOATS, "wgrad": _FLOATS},
    layout="mixed",
    rank=[1, 2, 3],
    features=["strided", "offset", "transposed"],
    only={"pad": "even"},
    devices=["hip"],
    variants=_solutions,
    workspace=_workspace,
    contracts=_contracts,
    version=miopen_api.version,
)
def miopen(p: Problem, buffers: Buffers, stream: int, variant: str) -> None:
    pointers = {name[-1]: buffers[name].ptr for name in (*p.operand_names, p.output_name)}
    workspace = buffers["workspace"]
    _convolution(p).run(_solutions(p)[variant], pointers, workspace.ptr, workspace.nbytes, stream)
