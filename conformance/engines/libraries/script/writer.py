"""Writes the script: the adapter's own call, the judge, and the problem's numbers."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from conformance.engines.engine import call
from conformance.engines.libraries import cudnn, onnxruntime, pytorch
from conformance.engines.libraries.library import Call
from conformance.engines.libraries.script.excerpt import Excerpt, excerpt
from conformance.engines.libraries.script.expectation import judge_definitions, spell_judge
from conformance.engines.libraries.script.spelling import block, comment, enclosed, keywords, literal, packed
from conformance.errors import Unsupported
from conformance.problem import Problem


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
_STEERING = (
    "ONEDNN_",
    "DNNL_",
    "ATEN_CPU_",
    "MKL_ENABLE_",
    "OMP_NUM_THREADS",
    "MIOPEN_",
    "TORCH_CUDNN_",
    "NVIDIA_TF32_",
)
_PLAIN_TO_SEE = {"hang", "error", "input-modified"}  # not a crash: a damaged heap may show as wrong values instead
_ENDING = 'fault = main()\nprint(fault or "no fault")\nraise SystemExit(fault is not None)\n'


def has_script(engine: str) -> bool:
    return engine in _TARGETS


def write_script(
    engine: str,
    cases: Sequence[Case],
    summary: Sequence[str],
    seed: int,
    seconds: float,
    environment: Mapping[str, str] = {},
) -> str:
    """The last case decides the exit status; the others run first. Raises Unsupported if the adapter declines it."""
    target, last = _TARGETS[engine], cases[-1]
    is_judged = not last.kinds or not last.kinds <= _PLAIN_TO_SEE
    earlier, final = list(_reaching_the_library(target, cases[:-1])), target.call(last)
    common = {"arrays": target.arrays, "seconds": seconds, "seed": seed}
    # A contract's wide margin would hide a finding of precision.
    judge = is_judged and spell_judge(last.problem, () if last.kinds == {"precision"} else last.contracts)
    steps = [
        *(block(f"# First {p}\nwith suppress(Exception)", [_trial(p, each, **common)]) for p, each in earlier),
        f"# {last.problem}\nreturn {_trial(last.problem, final, **common, judge=judge)}",
    ]
    parts = [
        Excerpt(["from contextlib import suppress"] if earlier else [], [block("def main()", steps)]),
        excerpt(final.library.module_name, [final.function, *(each.function for _, each in earlier)]),
        excerpt(f"{__package__}.{target.module}", [target.arrays.partition("(")[0]]),
        excerpt(f"{__package__}.trial", ["first_fault"]),
        *(judge_definitions(last.problem) if is_judged else ()),
    ]
    preamble = _preamble({line for part in parts for line in part.imports}, environment)
    definitions = (text for part in parts for text in part.definitions)
    return "\n\n\n".join([f"{comment(summary)}\n\n{preamble}", *definitions, _ENDING])


def _reaching_the_library(target: _Target, cases: Sequence[Case]) -> Iterator[tuple[Problem, Call]]:
    for case in cases:
        with suppress(Unsupported):
            yield case.problem, target.call(case)


def _preamble(imports: set[str], environment: Mapping[str, str]) -> str:
    """Libraries read their variables as they load, so those are set between the two groups of imports."""
    steering = {key: value for key, value in sorted(environment.items()) if key.startswith(_STEERING)}
    standard = {line for line in imports if line.split()[1].partition(".")[0] in sys.stdlib_module_names}
    groups = [
        sorted(standard | {"import os"} if steering else standard, key=lambda line: (line.startswith("from"), line)),
        [f"os.environ.setdefault({key!r}, {value!r})" for key, value in steering.items()],
        sorted(imports - standard),
    ]
    return "\n\n".join("\n".join(group) for group in groups if group)


def _trial(p: Problem, library_call: Call, **others: Any) -> str:
    settings = keywords(**{key: literal(value) for key, value in library_call.settings.items()})
    tensors = {name: tensor for name, tensor in p.inputs.items() if name != p.output_name} | p.outputs
    table = {name: (each.dtype.name, each.shape, each.strides, each.offset) for name, each in tensors.items()}
    function = enclosed(f"lambda t: {library_call.function}(", packed(["t", *settings]))
    return enclosed("first_fault(", keywords(call=function, tensors=literal(table), **others))
