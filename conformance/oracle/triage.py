"""Names the kind of a failure, by running its probe again with one thing changed."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from conformance.oracle.guarded import NAN, SMALL
from conformance.oracle.harness import Harness, Trial


class Ruling(NamedTuple):
    kind: str
    trial: Trial  # the one that shows it best
    buffer: str | None = None  # whose earlier contents or surroundings reach the output
    may_be_rounding: bool = False


def triage(harness: Harness, trial: Trial, passed_before: bool) -> list[Ruling]:
    """`trial` has wrong elements. With `passed_before`, the same probe had none in an earlier run."""
    again = harness.run(trial.probe, trial.poison)
    if again.agrees_with(trial):
        clean = harness.run(trial.probe, {})
        if not clean.agrees_with(trial):
            return list(_memory_rulings(harness, trial, clean))
    unsteady = passed_before or not again.wrong or (trial.probe.exact and not again.agrees_with(trial))
    # A rare race would pass under any contract, by luck.
    may_be_rounding = again.wrong or not trial.probe.exact
    return [Ruling("nondeterministic" if unsteady else "wrong-value", trial, None, may_be_rounding)]


def _memory_rulings(harness: Harness, trial: Trial, clean: Trial) -> Iterator[Ruling]:
    """For an output that changes when all the memory in and around the buffers starts as zeros."""
    if trial.screening.untouched and (unwritten := _unwritten(harness, trial, clean)):
        yield Ruling("unwritten", unwritten)
        return
    poisoned = (
        name for name in trial.poison if not harness.run(trial.probe, {name: trial.poison[name]}).agrees_with(clean)
    )
    culprit = next(poisoned, None)
    if culprit is None or not harness.run(trial.probe, {}).agrees_with(clean):
        yield Ruling("nondeterministic", trial)
        return
    is_input = culprit in harness.problem.inputs
    if not is_input:
        readable = harness.run(trial.probe, {culprit: SMALL})  # a number shows what became of it, unlike NaN
        yield Ruling("stale-memory", readable if readable.wrong else trial, culprit)
        return
    yield Ruling("out-of-bounds", trial, culprit)
    if clean.wrong:
        yield Ruling("wrong-value", clean)


def _unwritten(harness: Harness, trial: Trial, clean: Trial) -> Trial | None:
    """An element that is added to also keeps a NaN; but it keeps a small number only where its sum is zero."""
    if trial.output in harness.problem.inputs:
        return None
    runs = [harness.run(trial.probe, {trial.output: harness.poison(byte)[trial.output]}) for byte in (NAN, SMALL)]
    if not clean.wrong and runs[1].screening.untouched < runs[1].screening.wrong:
        return None
    fewer, more = sorted(run.screening.untouched for run in runs)
    # A single byte equals a sentinel by chance.
    enough = math.ceil(more / 2) if harness.problem.outputs[trial.output].type.nbytes == 1 else more
    return runs[0] if fewer >= max(enough, 1) else None
