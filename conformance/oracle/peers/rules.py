"""Each peer's data and tolerance for a problem."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from conformance.errors import Skipped
from conformance.oracle.fills import Fill, Keep
from conformance.oracle.operands import operands, positions
from conformance.oracle.peers import tolerances
from conformance.problem import ElementType, Problem
from conformance.problem.types import BF16, FP16, FP32, FP64

Entry = TypeVar("Entry")

_CK = {FP64: (1e-5, 3e-6), FP32: (1e-5, 3e-6), FP16: (1e-3, 1e-3), BF16: (1e-1, 1e-3)}
_PYTORCH = {FP64: (1e-7, 1e-7), FP32: (1.3e-6, 1e-5), FP16: (1e-3, 1e-5), BF16: (1.6e-2, 1e-5)}
_MIOPEN = {FP32: 1.5e-6, FP16: 8.2e-3, BF16: 6.56e-2}
_BENCHDNN = {FP32: (32, 32), FP16: (4, 2), BF16: (4, 4)}


@dataclass(frozen=True)
class Rule:
    """An element passes within atol + rtol * |reference|; or, with `rms`, the whole output passes or fails."""

    fills: Mapping[str, Fill]  # by input, without keys
    rtol: float = 0.0
    atol: float = 0.0
    rms: float | None = None  # the largest root mean square error, as a share of the largest magnitude
    hostile: bool = False  # whether buffers start as all ones and have a canary after them; else they start as zeros


def _uniform(low: float, high: float) -> Fill:
    return Fill(0, low, (high - low) / 2**32, 2**32, signed=False)


def _integers(largest: int, type: ElementType) -> Fill:
    low = max(-largest, int(type.min))
    return Fill(0, float(low), 1.0, largest - low + 1, signed=False)


def _all(problem: Problem, fill: Fill) -> dict[str, Fill]:
    if any(tensor.type.is_integer for tensor in problem.inputs.values()):
        raise Skipped("this rule has no data for integer inputs")
    return dict.fromkeys(problem.inputs, fill)


def _entry(table: Mapping[ElementType, Entry], type: ElementType, peer: str) -> Entry:
    if type not in table:
        raise Skipped(f"{peer}'s rule says nothing of {type}")
    return table[type]


def _hipdnn(problem: Problem) -> Rule:
    is_sample = problem.plain.direction == "wgrad"
    fills = _all(problem, _uniform(0 if is_sample else -1, 1))
    types = (problem.output.type, problem.inputs[problem.operand_names[0]].type, problem.signature.accumulator)
    tolerance = tolerances.worst_case(tolerances.hipdnn_terms(problem), *types)
    return Rule(fills, 0.01 if is_sample else tolerance, tolerance)


def _hipdnn_statistical(problem: Problem) -> Rule:
    terms = tolerances.hipdnn_terms(problem)
    band = tolerances.statistical(problem.plain.direction, terms, problem.output.type, square=1 / 9, mean=0)
    return Rule(_all(problem, _uniform(-1, 1)), *band)


def _ck(problem: Problem) -> Rule:
    fills = {name: _integers(5, tensor.type) for name, tensor in problem.inputs.items()}
    type = problem.output.type
    return Rule(fills) if type.is_integer else Rule(fills, *_entry(_CK, type, "Composable Kernel"))


def _miopen(problem: Problem) -> Rule:
    fills = _all(problem, _uniform(0, 0.01))
    if "w" in fills:
        fills["w"] = _uniform(-0.005, 0.005)
    limit = _entry(_MIOPEN, problem.output.type, "MIOpen")
    return Rule(fills, rms=limit * (2 if problem.plain.direction == "wgrad" else 1))


def _benchdnn(problem: Problem) -> Rule:
    """b is thinned until the largest possible sum is still exact."""
    _, b = operands(problem.plain)
    ranges = _entry(_BENCHDNN, b.type, "benchdnn")
    largest = {name: ranges[name == b.name] for name in problem.inputs}
    fills = {name: _integers(largest[name], tensor.type) for name, tensor in problem.inputs.items()}
    precision = min(problem.output.type.precision, problem.signature.accumulator.precision)
    width = math.ceil(problem.plain.reduction / max(1, 2**precision // math.prod(ranges)))
    keep = Keep(0, positions(problem), width) if width > 1 else None
    fills[str(b.name)] = replace(fills[str(b.name)], summed_axis=b.summed_axis, keep=keep)
    return Rule(fills, hostile=True)


def _pytorch(problem: Problem) -> Rule:
    unit_variance = _uniform(-math.sqrt(3), math.sqrt(3))
    return Rule(_all(problem, unit_variance), *_entry(_PYTORCH, problem.output.type, "PyTorch"))


BY_NAME: dict[str, Callable[[Problem], Rule]] = {
    "hipdnn": _hipdnn,
    "hipdnn-statistical": _hipdnn_statistical,
    "ck": _ck,
    "miopen": _miopen,
    "benchdnn": _benchdnn,
    "pytorch": _pytorch,
}
