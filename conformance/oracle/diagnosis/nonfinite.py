"""Explanations of NaN or infinity where a number belongs."""

from dataclasses import replace

import numpy as np

from conformance.oracle import intervals
from conformance.oracle.diagnosis.hypothesis import Hypothesis
from conformance.oracle.evidence import Evidence
from conformance.oracle.recipes import EXPONENTIAL

_FEWEST = 3
_LEAST_OVERFLOWING = 5  # exp(2v) passes the range of fp16 soon after


def explain_nonfinite(evidence: Evidence) -> Hypothesis | None:
    judged = evidence.judgement
    if np.isfinite(judged.got[judged.wrong]).any() or np.count_nonzero(judged.wrong) < _FEWEST:
        return None
    if evidence.probe.name == "nonfinite":
        reaches_too_far = not np.isnan(judged.expected()[judged.wrong]).any()
        words = "a NaN or infinity spoils outputs that it should not, as when it is multiplied by zero"
        return Hypothesis("spread-nonfinite", words) if reaches_too_far else None
    for index, stage in enumerate(judged.bound.stages):
        if stage.kind in EXPONENTIAL:
            before = replace(judged.bound, stages=judged.bound.stages[:index])
            values = intervals.expected(before, judged.sums, evidence.inputs)
            high = values[judged.wrong & (values > 0)].min(initial=np.inf)
            low = values[judged.wrong & (values < 0)].max(initial=-np.inf)
            least = min(high, -low)
            if least > _LEAST_OVERFLOWING and np.array_equal((values >= high) | (values <= low), judged.wrong):
                words = f"{stage.kind} overflows on large inputs, from a magnitude of {least:.4g} on"
                return Hypothesis("overflowing-post-op", words)
    return None
