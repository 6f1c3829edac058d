"""Tries every hypothesis against the data, and keeps one only if it reproduces the output."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from conformance.oracle.diagnosis import addressing, epilogue, geometry, nonfinite, pitches, precision, terms
from conformance.oracle.diagnosis.hypothesis import Failure, Hypothesis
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
    failure, partial = Failure(evidence), None
    with np.errstate(all="ignore"):
        for hypothesis in _hypotheses(failure):
            bits = _BITS_PER_ELEMENT * failure.wrong_count - math.log2(hypothesis.rivals)
            if bits < _BITS_FOR_WHOLE or (unexplained := failure.unexplained(hypothesis)) is None:
                continue
            if not unexplained.any():
                return hypothesis
            if bits >= _BITS_FOR_PART and hypothesis.got is None and not (unexplained & judged.wrong).any():
                partial = partial or replace(hypothesis, explanation=f"in those elements, {hypothesis.explanation}")
        return partial or precision.narrow_accumulator(failure)


def _hypotheses(failure: Failure) -> Iterator[Hypothesis]:
    yield from precision.flushed_subnormals(failure)
    yield from epilogue.lost_results(failure)
    if failure.evidence.is_sum:
        yield from addressing.misread_inputs(failure)
        yield from terms.miscounted(failure)
        yield from geometry.wrong_geometry(failure)
        yield from precision.narrow_operands(failure)
    else:
        yield from addressing.misread_intermediate(failure)
    yield from precision.wrong_rounding(failure)
    yield from epilogue.wrong_post_ops(failure)
    yield from addressing.misplaced_output(failure)
    yield from epilogue.distortions(failure)
    yield from epilogue.clamping(failure)
    if failure.evidence.is_sum:
        yield from pitches.wrong_pitches(failure)
    yield from pitches.shuffled_output(failure)
