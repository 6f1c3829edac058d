"""--attr-post-ops and --attr-scales, as our post-ops."""

from conformance.errors import InputError
from conformance.problem import PostOp, Problem
from conformance.problem.postops import BINARY, axis_letters
from conformance.problem.rules import operand_type
from conformance.problem.types import ElementType, parse_type

_ELTWISE = {"logistic": "sigmoid", "tanh": "tanh", "gelu_erf": "gelu", "gelu_tanh": "gelu_tanh"}
_POLICIES = {"common": 0, "per_dim_0": 1, "per_dim_1": 2, "per_oc": 2, "per_dim_01": 3, "per_tensor": 31}
_TYPE_NAMES = {"fp64": "f64", "fp32": "f32", "fp16": "f16", "int32": "s32", "int8": "s8", "uint8": "u8"}
_TYPE_NAMES |= {"fp8e4m3": "f8_e4m3", "fp8e5m2": "f8_e5m2"}


def type_name(type: ElementType) -> str:
    return _TYPE_NAMES.get(type.name, type.name)


def read_scales(text: str) -> list[str]:
    """The steps before the bias. A scale's value is data, which the probes choose."""
    steps = []
    for scale in filter(None, text.lower().split("+")):
        match scale.split(":"):
            case ["wei", "per_oc"]:
                steps.append("scale")
            case ["src" | "src0" | "wei", "common" | "host_scalar", _]:
                steps.append("mul:scalar:fp32")
            case _:
                raise InputError(f"--attr-scales={scale} is not supported")
    return steps


def read_post_ops(text: str, rank: int) -> list[str]:
    return [_post_op(step, rank) for step in text.lower().split("+") if step]


def _post_op(step: str, rank: int) -> str:
    kind, *words = step.removeprefix("eltwise_").removeprefix("binary_").split(":")
    match kind, words:
        case "sum", [] | [_] | [_, "0"]:
            return ":".join([kind, *words[:1]])
        case "relu", [] | [_] | [_, _]:
            return "relu" if not words or not words[0].strip("0.") else f"leaky_relu:{words[0]}"
        case "clip" | "clip_v2", [lower, upper]:
            return f"clip:{lower}:{upper}"
        case "swish", ["1" | "1.0"]:
            return "silu"
        case _, [] | [_] | [_, _] if kind in _ELTWISE:
            return _ELTWISE[kind]
        case _, [type, *extent] if kind in BINARY and (axes := _binary_axes(extent, rank)):
            return f"{kind}:{axes}:{parse_type(type)}"
    raise InputError(f"the post-op {step} is not supported")


def _binary_axes(extent: list[str], rank: int) -> str | None:
    """None if the policy is unknown, or the operand has a format of its own."""
    policy, *tag = extent or ["common"]
    mask = int(policy) if policy.isascii() and policy.isdigit() and len(policy) < 3 else _POLICIES.get(policy)
    if mask is None or (mask.bit_count() > 1 and tag not in ([], ["any"])):
        return None
    return "".join(axis for bit, axis in enumerate(axis_letters(rank)) if mask >> bit & 1) or "scalar"


def write_post_op(p: Problem, op: PostOp) -> str:
    if op.kind in BINARY:
        mask = sum(1 << bit for bit, axis in enumerate(axis_letters(p.rank)) if axis in op.axes)
        return f"{op.kind}:{type_name(op.type or operand_type(p, op))}:{mask}"
    names = {ours: theirs for theirs, ours in _ELTWISE.items()} | {"leaky_relu": "relu", "silu": "swish:1"}
    return ":".join([names.get(op.kind, op.kind), *map(repr, op.parameters)])
