"""Puts what a run did into the words of a finding."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from conformance.findings import Finding
from conformance.oracle.backend import Damage
from conformance.oracle.guarded import WORKSPACE
from conformance.oracle.harness import Harness, Trial
from conformance.oracle.mismatches import logical_index
from conformance.oracle.probes import Probe
from conformance.oracle.triage import Ruling
from conformance.problem import Problem, Tensor
from conformance.words import counted

_UNSTEADY = "; another run on the same data gave another result"


def damage_findings(harness: Harness, probe: Probe, damage: Mapping[str, Damage]) -> Iterator[Finding]:
    """One finding for all the stray writes, and one for all the changed inputs."""
    strays = [_stray(name, harness.buffers[name].nbytes, found) for name, found in damage.items() if found.stray_bytes]
    inputs = harness.problem.inputs
    changes = [_change(name, inputs[name], found) for name, found in damage.items() if found.changed_elements]
    for kind, parts in (("out-of-bounds", strays), ("input-modified", changes)):
        if parts:
            yield Finding(kind, f"{'; '.join(parts)}, on the {probe.name} probe", probe.name)


def _stray(name: str, nbytes: int, damage: Damage) -> str:
    first = damage.first_stray
    what = f"the workspace of {counted(nbytes, 'byte')}" if name == WORKSPACE else name
    if first < 0:
        place = f"{counted(-first, 'byte')} before its start"
    elif first < nbytes:
        place = f"in a gap between its elements, {counted(first, 'byte')} from its start"
    else:
        place = "right at its end" if first == nbytes else f"{counted(first - nbytes, 'byte')} past its end"
    return f"{counted(damage.stray_bytes, 'byte')} written outside {what}, beginning {place}"


def _change(name: str, tensor: Tensor, damage: Damage) -> str:
    index = list(logical_index(tensor, damage.first_changed))
    return f"{elements(damage.changed_elements, tensor)} of {name} changed, the first at {index}"


def value_finding(problem: Problem, ruling: Ruling) -> Finding:
    trial, screening = ruling.trial, ruling.trial.screening
    count = screening.untouched if ruling.kind == "unwritten" else screening.wrong
    which = f"{elements(count, problem.outputs[trial.output])} of {trial.output}{_step(problem, trial.output)}"
    message = f"{which}, on the {trial.probe.name} probe{_window(trial)}{_remark(ruling)}"
    return Finding(ruling.kind, message, trial.probe.name, mismatches=screening.mismatches)


def fleeting_finding(probe: Probe) -> Finding:
    what = f"the buffers were wrong when the engine's work in its stream had ended, on the {probe.name} probe"
    return Finding(
        "nondeterministic", f"{what}, and right a moment later: some of it ran outside that stream", probe.name
    )


def as_precision(finding: Finding, contracts: tuple[str, ...]) -> Finding:
    within = f"; within the {' and '.join(contracts)} contract{'s' if len(contracts) > 1 else ''}"
    message = finding.message.removesuffix(_UNSTEADY) + within
    return replace(finding, kind="precision", message=message, contract=",".join(contracts))


def as_disputed(finding: Finding) -> Finding:
    doubt = "the CPU's reference accepts them, so the device's was overwritten or is at fault"
    return replace(finding, message=f"{finding.message}; {doubt}")


def _remark(ruling: Ruling) -> str:
    screening = ruling.trial.screening
    if ruling.kind == "out-of-bounds":
        return f"; they depend on memory outside the elements of {ruling.buffer}"
    if ruling.kind == "stale-memory":
        holder = "the workspace" if ruling.buffer == WORKSPACE else ruling.buffer
        return f"; they depend on what {holder} held before the run"
    if ruling.kind == "nondeterministic":
        return _UNSTEADY
    if ruling.kind == "unwritten" and screening.wrong > screening.untouched:
        return f"; {screening.wrong - screening.untouched:,} more are wrong"
    return ""


def _step(problem: Problem, output: str) -> str:
    if problem.link is None:
        return ""
    done = list(problem.outputs).index(output)
    step = f"post-op {done} ({problem.post_ops[done - 1]})" if done else "the convolution"
    return f", written by {step}, the first step that went wrong"


def _window(trial: Trial) -> str:
    for name, fill in trial.probe.fills.items():
        if fill.keep and fill.keep.width == 1:
            return f", with {name} zero but for terms {fill.keep.start:,} to {fill.keep.stop - 1:,} of the sum"
    return ""


def elements(count: int, tensor: Tensor) -> str:
    return f"{count:,} of {counted(tensor.elements, 'element')}"
