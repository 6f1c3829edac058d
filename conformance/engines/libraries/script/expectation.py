"""Spells what a script expects of a problem: its sum, its post-ops and how far they may err."""

from collections.abc import Sequence

from conformance.engines.libraries.script.excerpt import Excerpt, excerpt
from conformance.engines.libraries.script.spelling import block, enclosed, keywords
from conformance.problem import Problem
from conformance.problem.types import BF16, TF32

_POST_OPS = {
    "bias": "v + {operand}",
    "scale": "v * {operand}",
    "sum": "v + {0} * {operand}",
    "relu": "np.maximum(v, 0)",
    "leaky_relu": "np.where(v < 0, {0} * v, v)",
    "clip": "np.clip(v, {0}, {1})",
    "sigmoid": "(1 + np.tanh(v / 2)) / 2",
    "tanh": "np.tanh(v)",
    "silu": "v * (1 + np.tanh(v / 2)) / 2",
    "gelu": "v * (1 + np.vectorize(math.erf)(v / 2**0.5)) / 2",
    "gelu_tanh": "v * (1 + np.tanh((2 / np.pi) ** 0.5 * (v + 0.044715 * v**3))) / 2",
    "add": "v + {operand}",
    "mul": "v * {operand}",
    "min": "np.minimum(v, {operand})",
    "max": "np.maximum(v, {operand})",
}


def spell_judge(p: Problem, contracts: Sequence[str]) -> str:
    arguments = keywords(
        operands=p.operand_names,
        total=_total(p),
        terms=p.plain.reduction,
        bits=p.signature.accumulator.precision,
        finish=p.post_ops and "finish",
        liberty=_liberty(p, contracts),
        tf32=p.signature.accumulator == TF32,
    )
    return enclosed("Judge(", arguments)


def judge_definitions(p: Problem) -> list[Excerpt]:
    judge = excerpt(f"{__package__}.judge", ["Judge"] if p.direction == "bgrad" else ["Judge", "convolve"])
    return [judge, _finish(p)] if p.post_ops else [judge]


def _total(p: Problem) -> str:
    if p.direction == "bgrad":
        return f"lambda dy: dy.sum({(0, *range(2, 2 + p.rank))}, keepdims=True)"
    conv = p.plain
    names = {"x": conv.x_name, "w": conv.w_name, "y": conv.y_name}
    wanted = next(role for role, name in names.items() if name == p.output_name)
    names[wanted] = f"np.zeros({p.output.shape})"
    flip = f"np.flip({{}}, {tuple(range(2, 2 + p.rank))})" if p.flipped else "{}"
    x, w, y = names["x"], names["w"] if wanted == "w" else flip.format("w"), names["y"]
    total = f"convolve({wanted!r}, {x}, {w}, {y}, {p.groups}, {p.stride}, {p.dilation}, {p.pad_before})"
    return f"lambda {', '.join(p.operand_names)}: {flip.format(total) if wanted == 'w' else total}"


def _finish(p: Problem) -> Excerpt:
    steps = [_POST_OPS[step.op.kind].format(*step.op.parameters, operand=f"t[{step.operand!r}]") for step in p.steps]
    text = block("def finish(v, t)", [*(f"v = {step}" for step in steps), "return v"])
    return Excerpt(["import math"] if "math." in text else [], [text])


def _liberty(p: Problem, contracts: Sequence[str]) -> float:
    """Under a contract the script looks for gross errors only: wider than any contract's own bound."""
    roundoff = min(p.inputs[p.operand_names[0]].type.unit_roundoff, BF16.unit_roundoff)  # no contract goes below that
    return max(2.0**-7, 32 * roundoff) if contracts else 0.0
