"""Writes the script: the adapter's own call, the judge, and the problem's numbers."""

import os
import sys
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from conformance.engines.engine import call
from conformance.engines.libraries import cudnn, onnxruntime, pytorch
from conformance.engines.libraries.library import Call
from conformance.engines.libraries.script.excerpt import Excerpt, excerpt
from conformance.errors import Unsupported
from conformance.problem import Problem
from conformance.problem.types import TF32


@dataclass(frozen=True)
class Case:
    problem: Problem
    variant: str | None = None
    contracts: tuple[str, ...] = ()
    kinds: frozenset[str] = frozenset()  # of the findings to show; with none, the script looks for every kind


class _Target(NamedTuple):
    call_for: Callable[..., Call]
    module: str
    arrays: str

    def call(self, case: Case) -> Call:
        return call(self.call_for, case.problem, variant=case.variant)


_TARGETS = {
    "torch": _Target(pytorch.call_for, "torch_arrays", 'TorchArrays("cpu")'),
    "torch-gpu": _Target(pytorch.call_for, "torch_arrays", 'TorchArrays("cuda")'),
    "onnxruntime": _Target(onnxruntime.call_for, "numpy_arrays", "NumpyArrays()"),
    "cudnn": _Target(cudnn.call_for, "torch_arrays", 'TorchArrays("cuda")'),
}
# Variables that choose a library's code path.
_STEERING = ("ONEDNN_", "DNNL_", "ATEN_CPU_", "MKL_", "OMP_NUM_THREADS", "MIOPEN_", "TORCH_CUDNN_", "NVIDIA_TF32_")
_PLAIN_TO_SEE = {"crash", "hang", "error", "input-modified"}  # these need no reference, which halves the script
_ENDING = 'fault = main()\nprint(fault or "no fault")\nraise SystemExit(fault is not None)\n'
_INDENT = "    "
_WIDTH = 108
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


def has_script(engine: str) -> bool:
    return engine in _TARGETS


def write_script(engine: str, cases: Sequence[Case], summary: Sequence[str], seed: int, seconds: float) -> str:
    """The last case decides the exit status; the others run first. Raises Unsupported if the adapter declines it."""
    target, (*earlier, last) = _TARGETS[engine], cases
    common = {"arrays": target.arrays, "seconds": seconds, "seed": seed}
    calls, steps = [], []
    for case in earlier:
        with suppress(Unsupported):  # it never reached the library
            calls.append(target.call(case))
            trial = textwrap.indent(_trial(case.problem, calls[-1], **common), _INDENT)
            steps.append(f"# First {case.problem}, whatever comes of it\nwith suppress(Exception):\n{trial}")
    judge = None if last.kinds and last.kinds <= _PLAIN_TO_SEE else _judge(last)
    calls.append(target.call(last))
    steps.append(f"# {last.problem}\nreturn {_trial(last.problem, calls[-1], **common, judge=judge)}")
    parts = [
        Excerpt(["from contextlib import suppress"] if len(steps) > 1 else [], [_function("main()", steps)]),
        excerpt(calls[0].library.module_name, [each.function for each in calls]),
        excerpt(f"{__package__}.{target.module}", [target.arrays.partition("(")[0]]),
        excerpt(f"{__package__}.trial", ["first_fault"]),
    ]
    if judge:
        parts.append(excerpt(f"{__package__}.judge", ["Judge", *["convolve"] * ("convolve(" in judge)]))
    if judge and last.problem.post_ops:
        parts.append(_finish(last.problem))
    definitions = [text for part in parts for text in part.definitions]
    preamble = _preamble({line for part in parts for line in part.imports})
    return "\n\n\n".join([f"{comment(summary)}\n\n{preamble}", *definitions, _ENDING])


def comment(lines: Sequence[str]) -> str:
    """As comments, whatever a library's message holds stays text."""
    printable = ["".join(char if char.isprintable() else " " for char in line) for line in lines]
    wrapped = [textwrap.wrap(line, 118, break_long_words=False, break_on_hyphens=False) for line in printable]
    return "\n".join(f"# {part}".rstrip() for parts in wrapped for part in parts or [""])


def _preamble(imports: set[str]) -> str:
    """Libraries read their variables as they load, so those are set between the two groups of imports."""
    steering = {key: value for key, value in sorted(os.environ.items()) if key.startswith(_STEERING)}
    standard = {line for line in imports if line.split()[1].partition(".")[0] in sys.stdlib_module_names}
    groups = [
        sorted(standard | {"import os" for _ in steering}, key=lambda line: (line.startswith("from"), line)),
        [f"os.environ.setdefault({key!r}, {value!r})" for key, value in steering.items()],
        sorted(imports - standard),
    ]
    return "\n\n".join("\n".join(group) for group in groups if group)


def _function(signature: str, statements: Sequence[str]) -> str:
    return f"def {signature}:\n" + textwrap.indent("\n".join(statements), _INDENT)


def _enclosed(opening: str, items: Sequence[str], closing: str = ")") -> str:
    """On one line if it fits, else with a line for each item."""
    if len(line := f"{opening}{', '.join(items)}{closing}") <= _WIDTH and "\n" not in line:
        return line
    return f"{opening}\n" + textwrap.indent("".join(f"{item},\n" for item in items), _INDENT) + closing


def _packed(items: Sequence[str]) -> list[str]:
    """Joins neighbours for as long as they fit on a line."""
    lines = [items[0]]
    for item in items[1:]:
        joined = f"{lines[-1]}, {item}"
        lines[-1:] = [joined] if len(joined) <= _WIDTH and "\n" not in joined else [lines[-1], item]
    return lines


def _keywords(**values: Any) -> list[str]:
    return [f"{key}={value}" for key, value in values.items() if value]


def _literal(value: Any) -> str:
    if isinstance(value, str) and "\n" in value:
        return f"'''\n{value}'''"
    if isinstance(value, dict):
        return _enclosed("{", [f"{key!r}: {_literal(member)}" for key, member in value.items()], "}")
    return repr(value)


def _trial(p: Problem, library_call: Call, **others: Any) -> str:
    settings = _keywords(**{key: _literal(value) for key, value in library_call.settings.items()})
    tensors = {name: tensor for name, tensor in p.inputs.items() if name != p.output_name} | p.outputs
    table = {name: (each.dtype.name, each.shape, each.strides, each.offset) for name, each in tensors.items()}
    function = _enclosed(f"lambda t: {library_call.function}(", _packed(["t", *settings]))
    return _enclosed("first_fault(", _keywords(call=function, tensors=_literal(table), **others))


def _judge(case: Case) -> str:
    p, accumulator = case.problem, case.problem.signature.accumulator
    arguments = _keywords(
        operands=p.operand_names,
        total=_total(p),
        terms=p.plain.reduction,
        bits=accumulator.precision,
        finish=p.post_ops and "finish",
        liberty=_liberty(case),
    )
    return _enclosed("Judge(", arguments)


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
    text = _function("finish(v, t)", [*(f"v = {step}" for step in steps), "return v"])
    return Excerpt(["import math"] if "math." in text else [], [text])


def _liberty(case: Case) -> float:
    """Under a contract the script looks for gross errors only: wider than any contract's own bound."""
    p = case.problem
    if not case.contracts and p.signature.accumulator != TF32:
        return 0.0
    return max(2.0**-7, 32 * p.inputs[p.operand_names[0]].type.unit_roundoff)
