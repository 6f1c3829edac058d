"""Everything about a failed run, as arrays on the host."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from conformance.oracle import intervals
from conformance.oracle.bench import Trial
from conformance.oracle.fills import generate
from conformance.oracle.intervals import Values
from conformance.oracle.probes import Probe
from conformance.oracle.float64 import summed
from conformance.problem import Problem

# Past these, the host would take much longer than the run itself.
_MOST_MULTIPLY_ADDS = 1 << 35
_MOST_ELEMENTS = 1 << 26


@dataclass(frozen=True)
class Evidence:
    """The arrays are float64, in logical shapes."""

    problem: Problem
    probe: Probe
    output: str  # a key of problem.outputs: in a linked graph, the first that is wrong
    inputs: Mapping[str, Values]
    old: Values  # what the output held before the run
    source: Values  # what the bound's stages start from: the sums, or the intermediate that a linked step read
    got: Values
    expected: Values  # not yet rounded to the output's type
    low: Values
    high: Values
    wrong: NDArray[np.bool_]

    def save(self, path: Path) -> None:
        arrays = {name: getattr(self, name) for name in ("old", "got", "expected", "low", "high", "wrong")}
        labels = {"id": self.problem.id, "probe": self.probe.name, "output": self.output}
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **self.inputs, **arrays, **labels)


def gather(problem: Problem, trial: Trial) -> Evidence | None:
    """Makes the inputs again from their fills. None when the problem is too large."""
    elements = sum(tensor.elements for tensor in problem.inputs.values())
    if not trial.written or problem.plain.multiply_adds > _MOST_MULTIPLY_ADDS or elements > _MOST_ELEMENTS:
        return None
    tensor, bound = problem.outputs[trial.output], trial.probe.bounds[trial.output]
    with np.errstate(invalid="ignore"):
        written = {name: values.astype(np.float64) for name, values in trial.written.items()}
        sentinel = np.full(tensor.type.nbytes, trial.poison.get(trial.output, 0), np.uint8).view(tensor.dtype)
        old = np.broadcast_to(sentinel.astype(np.float64), tensor.shape)
    inputs = {name: generate(trial.probe.fills[name], t).astype(np.float64) for name, t in problem.inputs.items()}
    if step := next((step for step in problem.steps if step.target == trial.output), None):
        sums, squares = written[str(step.source)], None
    else:
        sums, squares = summed(problem.plain, inputs), summed(problem.plain, inputs, 2) if bound.relative else None
    judgement = intervals.judge(bound, tensor.type, written[trial.output], sums, squares, inputs)
    logical = {name: problem.inputs[name].ungroup(values) for name, values in inputs.items()}
    arrays = map(tensor.ungroup, (sums, judgement.got, judgement.expected(), *judgement.accepted, judgement.wrong))
    return Evidence(problem, trial.probe, trial.output, logical, logical.get(trial.output, old), *arrays)
