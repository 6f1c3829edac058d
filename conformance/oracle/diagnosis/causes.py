"""Tries every hypothesis against the data, and keeps one only if it reproduces the output."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from conformance.oracle.diagnosis import addressing, epilogue, nonfinite, pitches, precision, terms
from conformance.oracle.diagnosis.hypothesis import Case, Hypothesis
from conformance.oracle.evidence import Evidence

# A wrong element that a hypothesis reproduces is worth about two bits: the exact probes draw from four values.
_BITS_PER_ELEMENT = 2
_BITS_FOR_WHOLE, _BITS_FOR_PART = 6, 16
_MOST_ELEMENTS = 1 << 25


def find_cause(evidence: Evidence) -> Hypothesis | None:
    """Prefers one that reproduces the whole output to one that reproduces only its wrong elements."""
    judged = evidence.judgement
    elements = judged.got.size + sum(values.size for values in evidence.inputs.values())
    if elements > _MOST_ELEMENTS:
        return None
    if not (np.isfinite(judged.got).all() and np.isfinite(judged.sums).all()):
        return nonfinite.explain_nonfinite(evidence)
    case, partial = Case(evidence), None
    with np.errstate(all="ignore"):
        for hypothesis in _hypotheses(case):
            bits = _BITS_PER_ELEMENT * case.wrong_count - math.log2(hypothesis.rivals)
            if bits < _BITS_FOR_WHOLE or (unexplained := case.unexplained(hypothesis)) is None:
                continue
            if not unexplained.any():
                return hypothesis
            if bits >= _BITS_FOR_PART and hypothesis.got is None and not (unexplained & judged.wrong).any():
                partial = partial or replace(hypothesis, explanation=f"in those elements, {hypothesis.explanation}")
        return partial or precision.narrow_accumulator(case)


def _hypotheses(case: Case) -> Iterator[Hypothesis]:
    yield from precision.flushed_subnormals(case)
    yield from epilogue.lost_results(case)
    if case.evidence.is_sum:
        yield from addressing.misread_inputs(case)
        yield from terms.miscounted(case)
        yield from addressing.wrong_geometry(case)
        yield from precision.narrow_operands(case)
    else:
        yield from addressing.misread_intermediate(case)
    yield from precision.wrong_rounding(case)
    yield from epilogue.wrong_post_ops(case)
    yield from addressing.misplaced_output(case)
    yield from epilogue.distortions(case)
    yield from epilogue.clamping(case)
    if case.evidence.is_sum:
        yield from pitches.wrong_pitches(case)
    yield from pitches.shuffled_output(case)
