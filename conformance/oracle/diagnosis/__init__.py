"""Says where the wrong elements lie and, when an explanation reproduces them, why they are wrong."""

from dataclasses import replace

import numpy as np

from conformance.findings import Finding
from conformance.oracle.diagnosis.causes import find_cause
from conformance.oracle.diagnosis.hypothesis import CAUSES, ROUNDING_CAUSES
from conformance.oracle.diagnosis.places import locate, wrong_maps
from conformance.oracle.evidence import Evidence

__all__ = ["CAUSES", "ROUNDING_CAUSES", "diagnose"]

_FEWEST_KEPT = 3  # fewer wrong elements could equal their old values by chance


def diagnose(finding: Finding, evidence: Evidence) -> Finding:
    got, wrong = evidence.judgement.got, evidence.judgement.wrong
    untouched = wrong & ((got == evidence.old) | (np.isnan(got) & np.isnan(evidence.old)))
    if finding.kind == "unwritten":
        wrong = untouched
    elif evidence.output in evidence.inputs and np.count_nonzero(wrong) == np.count_nonzero(untouched) >= _FEWEST_KEPT:
        finding = replace(finding, kind="unwritten")  # an output that is also an input holds data, not a sentinel
    if not wrong.any():
        return finding
    where, maps = locate(evidence.problem, evidence.tensor, wrong), wrong_maps(evidence.problem, evidence.tensor, wrong)
    finding = replace(finding, where=where, maps=maps, mismatches=evidence.first_mismatches(wrong))
    if finding.kind != "unwritten" and (found := find_cause(evidence)):
        return replace(finding, cause=found.cause, explanation=found.explanation)
    return finding
