"""The oracle: judges an engine on a problem."""

from typing import cast

from conformance.devices.protocol import Device, Memory
from conformance.errors import Skipped, Unsupported
from conformance.findings import Finding
from conformance.oracle import wording
from conformance.oracle.backend import Backend
from conformance.oracle.contracts import explaining_contracts
from conformance.oracle.diagnosis import ROUNDING_CAUSES, diagnose
from conformance.oracle.evidence import gather
from conformance.oracle.examination import Examination
from conformance.oracle.harness import Harness, Trial, open_harness
from conformance.oracle.host import HostBackend
from conformance.oracle.peers import examine_by_rule
from conformance.oracle.protocol import Subject, Terms, Verdict
from conformance.oracle.sampling import Sample, take_sample
from conformance.oracle.triage import Ruling, triage
from conformance.problem import Problem

_OF_DIRECT_SUMS = ("narrow-operands", "narrow-accumulator")
_FEWEST_NOISY_TIES = 8  # with fewer wrong, a rule for ties may only have gone undiagnosed


class Oracle:
    """Keeps its buffers and recent references from one problem to the next."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._backend = _backend_for(memory)

    def examine(self, problem: Problem, subject: Subject, terms: Terms) -> Verdict:
        """Raises Skipped when the problem does not fit in memory. Exceptions from the subject pass through."""
        findings: list[Finding] = []
        with open_harness(self._memory, self._backend, problem, subject) as harness:
            if terms.rule:
                return examine_by_rule(harness, terms, terms.rule)
            examination = Examination(harness, terms)
            if failure := examination.first_failure():
                findings += wording.damage_findings(harness, failure.probe, failure.damage)
                findings += [wording.fleeting_finding(failure.probe)] if failure.fleeting else []
                passed_before = any(trial.probe == failure.probe for trial in examination.trials[:-1])
                findings += _value_findings(harness, terms, failure, passed_before) if failure.wrong else []
        names = tuple(dict.fromkeys(trial.probe.name for trial in examination.trials))
        shares = [trial.screening.share for trial in examination.trials if _has_rounding(trial)]
        return Verdict(tuple(findings), names, max(shares, default=None))

    def sample(self, problem: Problem, subject: Subject, terms: Terms, verify: bool) -> Sample:
        with open_harness(self._memory, self._backend, problem, subject) as harness:
            return take_sample(harness, terms, verify)

    def close(self) -> None:
        self._backend.close()


def _backend_for(memory: Memory) -> Backend:
    if not memory.info.is_gpu:
        return HostBackend(memory)
    from conformance.oracle.gpu import GpuBackend

    return GpuBackend(cast(Device, memory))


def _has_rounding(trial: Trial) -> bool:
    """Behind a post-op the right value need not lie in the middle of its interval, so a share means nothing."""
    return not trial.probe.exact and any(bound.relative and not bound.stages for bound in trial.probe.bounds.values())


def _value_findings(harness: Harness, terms: Terms, failure: Trial, passed_before: bool) -> list[Finding]:
    try:
        return [_complete(harness, terms, ruling) for ruling in triage(harness, failure, passed_before)]
    except (Skipped, Unsupported, MemoryError):  # the wrong values stand, though they cannot be looked into
        return [wording.value_finding(harness.problem, Ruling("wrong-value", failure))]


def _complete(harness: Harness, terms: Terms, ruling: Ruling) -> Finding:
    finding = wording.value_finding(harness.problem, ruling)
    if evidence := gather(harness.problem, ruling.trial):
        if not evidence.judgement.wrong.any():
            return wording.as_disputed(finding)
        finding = diagnose(finding, evidence)
        if terms.save_to:
            evidence.save(terms.save_to)
    # A small mistake can hide inside a loose contract, but it is no rounding error.
    if ruling.may_be_rounding and finding.kind != "unwritten" and finding.cause in (None, *ROUNDING_CAUSES):
        contracts = explaining_contracts(harness, terms, ruling.trial.probe.name, _is_direct(finding, ruling.trial))
        return wording.as_precision(finding, contracts) if contracts else finding
    return finding


def _is_direct(finding: Finding, trial: Trial) -> bool:
    """Whether no transform is to blame. Its noise breaks ties at random, where a wrong rule breaks them all alike."""
    if trial.probe.name == "ties":
        return finding.cause is not None or trial.screening.wrong < _FEWEST_NOISY_TIES
    return finding.cause in _OF_DIRECT_SUMS
