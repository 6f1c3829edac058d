"""Names the kind of a failure, by running its probe again with one thing changed."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from conformance.oracle.arithmetic import Arithmetic, has_small_filter
from conformance.oracle.bench import NAN, SMALL, WORKSPACE, Bench, Trial
from conformance.oracle.examination import Examination
from conformance.oracle.protocol import CONTRACTS, OPTIONAL_PROBES, Terms
from conformance.problem import Problem

# Contracts that are tried together, the loosest first. A transform on top of narrow arithmetic would explain almost
# any small error, so it is named only when the other is already allowed.
_NARROW = ("narrow-partials", "tf32", "truncate-output")
_TRANSFORMED = ("transform", "truncate-output")


class Ruling(NamedTuple):
    kind: str
    trial: Trial  # the one that shows it best
    buffer: str | None = None  # whose earlier contents or surroundings reach the output
    contracts: tuple[str, ...] = ()


def triage(bench: Bench, terms: Terms, trial: Trial, passed_before: bool) -> list[Ruling]:
    """`trial` has wrong elements. With `passed_before`, the same probe had none in an earlier run."""
    again = bench.run(trial.probe, trial.poison)
    if again.agrees_with(trial):
        clean = bench.run(trial.probe, {})
        if not clean.agrees_with(trial):
            return list(_memory_rulings(bench, trial, clean))
    unsteady = passed_before or not again.wrong or (trial.probe.exact and not again.agrees_with(trial))
    # A rare race would pass under any contract, by luck.
    if (again.wrong or not trial.probe.exact) and (contracts := _explanation(bench, terms, trial)):
        return [Ruling("precision", trial, contracts=contracts)]
    return [Ruling("nondeterministic" if unsteady else "wrong-value", trial)]


def _memory_rulings(bench: Bench, trial: Trial, clean: Trial) -> Iterator[Ruling]:
    """For an output that changes when all the memory in and around the buffers starts as zeros."""
    if trial.screening.untouched and (unwritten := _unwritten(bench, trial)):
        yield Ruling("unwritten", unwritten)
        return
    poisoned = (
        name for name in bench.names if not bench.run(trial.probe, {name: trial.poison[name]}).agrees_with(clean)
    )
    culprit = next(poisoned, None)
    if culprit is None or not bench.run(trial.probe, {}).agrees_with(clean):
        yield Ruling("nondeterministic", trial)
        return
    is_input = culprit != WORKSPACE and culprit in bench.problem.inputs
    if not is_input:
        readable = bench.run(trial.probe, {culprit: SMALL})  # a number shows what became of it, unlike NaN
        yield Ruling("stale-memory", readable if readable.wrong else trial, culprit)
        return
    yield Ruling("out-of-bounds", trial, culprit)
    if clean.wrong:
        yield Ruling("wrong-value", clean)


def _unwritten(bench: Bench, trial: Trial) -> Trial | None:
    """An element that is added to also keeps a NaN, but not a small number."""
    if trial.output in bench.problem.inputs:
        return None
    runs = [bench.run(trial.probe, {trial.output: bench.poison(byte)[trial.output]}) for byte in (NAN, SMALL)]
    fewer, more = sorted(run.screening.untouched for run in runs)
    # A single byte equals a sentinel by chance.
    enough = math.ceil(more / 2) if bench.problem.outputs[trial.output].type.nbytes == 1 else more
    return runs[0] if fewer >= max(enough, 1) else None


def _explanation(bench: Bench, terms: Terms, trial: Trial) -> tuple[str, ...]:
    """The fewest further contracts under which the engine passes every probe."""
    name = trial.probe.name
    terms = replace(terms, extra_probes=terms.extra_probes & {name})
    outcomes = {Arithmetic.of(bench.problem, terms.contracts): False}

    def passes(contracts: set[str]) -> bool:
        wider = replace(terms, contracts=terms.contracts | contracts)
        arithmetic = Arithmetic.of(bench.problem, wider.contracts)
        if arithmetic not in outcomes:
            outcomes[arithmetic] = Examination(bench, wider).first_failure() is None
        return outcomes[arithmetic]

    for family in _families(bench.problem, name):
        if passes(needed := set(family)):
            for contract in family:
                needed = needed - {contract} if passes(needed - {contract}) else needed
            return tuple(contract for contract in CONTRACTS if contract in needed)
    return ()


def _families(problem: Problem, probe: str) -> list[tuple[str, ...]]:
    """What could make this probe the first to fail, the tightest first."""
    if probe in OPTIONAL_PROBES:
        return [("flush-subnormals",)] if probe == "subnormals" else []
    if has_small_filter(problem) and max(problem.filter) > 1 and probe != "ties":
        return [_TRANSFORMED, _NARROW]
    # Only the smallest Winograd tiles are exact on small integers.
    return [_NARROW, _TRANSFORMED] if probe in ("exact", "balanced") else [_NARROW]
