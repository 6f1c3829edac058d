"""cuDNN through its frontend. Every plan that its heuristics offer is a variant."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from conformance.engines import device_engine
from conformance.engines.engine import Buffers
from conformance.engines.libraries.library import Call, Library
from conformance.engines.libraries.planar import planar_axes, planar_view
from conformance.errors import Unsupported
from conformance.problem import DIRECTIONS, Problem, Step, Tensor
from conformance.problem.types import FP32

CUDNN = Library("cuDNN's frontend", calls="cudnn", extra="cudnn")
_ALIGNMENT = 16  # bytes, which the frontend promises the library for every tensor
_BARRED = "the plan narrows its inputs, as to TF32, and the signature does not allow that"
_TYPES = {
    "fp64": "DOUBLE",
    "fp32": "FLOAT",
    "tf32": "FLOAT",
    "fp16": "HALF",
    "bf16": "BFLOAT16",
    "fp8e4m3": "FP8_E4M3",
    "fp8e5m2": "FP8_E5M2",
    "int32": "INT32",
    "int8": "INT8",
    "uint8": "UINT8",
}
_FLOATS = ["fp32", "tf32", "fp16", "bf16", "fp64", "fp16/fp16/fp16/fp16", "fp16/fp32", "bf16/fp32"]
_FP8 = [f"{fp8}/{output}" for fp8 in ("fp8e4m3", "fp8e5m2") for output in (fp8, "fp16", "bf16", "fp32")]
_INTEGERS = ["int8", "int8/int32", "int8/fp32", "uint8/int8/int8/int32", "uint8/int8/fp32/int32"]
_SIGNATURES = {"fwd": _FLOATS + _FP8 + _INTEGERS, "dgrad": _FLOATS + _FP8, "wgrad": _FLOATS + _FP8, "bgrad": _FLOATS}
# Each post-op's operation, and the names of its numbers there.
_POST_OPS = {
    "bias": ("add",),
    "scale": ("mul",),
    "sum": ("add",),
    "relu": ("relu",),
    "leaky_relu": ("relu", "negative_slope"),
    "clip": ("relu", "lower_clip", "upper_clip"),
    "sigmoid": ("sigmoid",),
    "tanh": ("tanh",),
    "silu": ("swish",),
    "gelu": ("gelu",),
    "gelu_tanh": ("gelu_approx_tanh",),
    "add": ("add",),
    "mul": ("mul",),
    "min": ("min",),
    "max": ("max",),
}
# The liberties that cuDNN itself declares for a plan, in its numerical notes.
_CONTRACTS = {"FFT": "transform", "WINOGRAD": "transform", "REDUCED_PRECISION_REDUCTION": "narrow-partials"}


def call_for(p: Problem, variant: str) -> Call:
    return Call(CUDNN, "run_plan", {"plan": variant, **_description(p)})


def _description(p: Problem) -> dict[str, Any]:
    """fp32 on tensor cores is TF32, so those plans are barred unless the signature asks for it."""
    is_strict_fp32 = p.signature.accumulator == FP32 == p.inputs[p.operand_names[0]].type
    return {
        "tensors": {name: _tensor(tensor) for name, tensor in (p.inputs | p.outputs).items()},
        "nodes": [_convolution(p), *map(_post_op, p.steps)],
        "output": p.output_name,
        "compute": _TYPES[p.signature.accumulator.name],
        "barred": ["DOWN_CONVERT_INPUTS", "TENSOR_CORE"] if is_strict_fp32 else ["DOWN_CONVERT_INPUTS"],
    }


def _tensor(tensor: Tensor) -> tuple[str, list[int], list[int]]:
    if tensor.offset * tensor.type.nbytes % _ALIGNMENT:
        raise Unsupported(f"cuDNN's frontend needs pointers aligned to {_ALIGNMENT} bytes")
    return _TYPES[tensor.type.name], *planar_view(tensor)


def _convolution(p: Problem) -> tuple[str, list[str | None], dict[str, Any]]:
    if p.direction == "bgrad":
        return "reduction", ["dy"], {"mode": "ADD"}
    conv = p.plain
    window = {
        "pre_padding": planar_axes(p.pad_before, 0),
        "post_padding": planar_axes(p.pad_after, 0),
        "stride": planar_axes(p.stride, 1),
        "dilation": planar_axes(p.dilation, 1),
        "convolution_mode": "CONVOLUTION" if p.flipped else "CROSS_CORRELATION",
    }
    if conv.direction == "fwd":
        return "conv_fprop", [conv.x_name, conv.w_name], window
    if conv.direction == "dgrad":
        return "conv_dgrad", [conv.y_name, conv.w_name], window
    return "conv_wgrad", [conv.x_name, conv.y_name], window


def _post_op(step: Step) -> tuple[str, list[str], dict[str, Any]]:
    if step.op.kind == "sum" and step.op.parameters != (1.0,):
        raise Unsupported("the adapter adds the output's old value only with the factor 1")
    operation, *names = _POST_OPS[step.op.kind]
    return operation, [step.operand] if step.operand else [], dict(zip(names, step.op.parameters, strict=False))


@contextmanager
def _refusals() -> Iterator[None]:
    """The frontend has one exception for a refusal, and passes on the library's status in the text of others."""
    not_supported = CUDNN.load().cudnn.cudnnGraphNotSupportedError
    try:
        yield
    except (not_supported, RuntimeError) as error:
        if not (isinstance(error, not_supported) or re.search("CUDNN_STATUS_(NOT_SUPPORTED|BAD_PARAM)", str(error))):
            raise
        reason = str(error).strip().partition("\n")[0]
        raise Unsupported(_BARRED if reason == "Deselecting execution plan" else reason) from error


@cache
def _handle() -> Any:
    return CUDNN.load().cudnn.create_handle()


@lru_cache(maxsize=len(_CONTRACTS) + 1)
def _graph(p: Problem, note: str | None, /) -> Any:
    """Holds the plans that were built. It builds only those with this numerical note, or with none of the liberties."""
    with _refusals():
        graph = CUDNN.load().Graph(_handle(), **_description(p))
    notes = CUDNN.load().cudnn.numerical_note
    if note:
        graph.graph.select_numeric_notes([getattr(notes, note)])
    else:
        graph.graph.deselect_numeric_notes([getattr(notes, note) for note in _CONTRACTS])
    return graph


def _plans(p: Problem) -> list[str]:
    """Not yet built, since some take a second to compile."""
    return list(dict.fromkeys(_graph(p, None).plans))


def _build(p: Problem, variant: str, note: str | None) -> int:
    with _refusals():
        return _graph(p, note).build(variant)


def _builds(p: Problem, variant: str, note: str | None) -> bool:
    try:
        _build(p, variant, note)
    except Unsupported as refusal:
        if str(refusal) != _BARRED:
            raise
        return False
    return True


@lru_cache(maxsize=1)
def _notes(p: Problem, variant: str) -> Sequence[str | None]:
    """Those of the graphs that build the plan. The frontend filters plans by their notes, but does not tell them."""
    if _builds(p, variant, None):
        return [None]
    if notes := [note for note in _CONTRACTS if _builds(p, variant, note)]:
        return notes
    raise Unsupported(_BARRED)


def _contracts(p: Problem, variant: str) -> list[str]:
    return [_CONTRACTS[note] for note in _notes(p, variant) if note]


def _workspace(p: Problem, variant: str) -> int:
    return _build(p, variant, _notes(p, variant)[0])


@device_engine(
    direction=DIRECTIONS,
    signature=_SIGNATURES,
    layout="mixed",
    rank=[1, 2, 3],
    features=["strided", "offset", "transposed", "flipped", "post-ops"],
    devices=["cuda"],
    variants=_plans,
    workspace=_workspace,
    contracts=_contracts,
    version=CUDNN.version,
    in_stream=True,
)
def cudnn(p: Problem, buffers: Buffers, stream: int, variant: str) -> None:
    CUDNN.load().cudnn.set_stream(_handle(), stream)
    pointers = {name: buffer.ptr for name, buffer in buffers.items()}
    with _refusals():
        _graph(p, _notes(p, variant)[0]).execute(variant, pointers, pointers["workspace"])
