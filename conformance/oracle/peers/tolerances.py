"""hipDNN's two tolerances, as functions of the reduction length and the types."""

import math

from conformance.errors import Skipped
from conformance.problem import ElementType, Problem
from conformance.problem.types import BF16, FP16, FP32

# Per output type: the multiples L of its epsilon and c of sqrt(n) roundoffs, in fwd and in dgrad and wgrad.
_BAND = {
    "fwd": {FP32: (0, 4), FP16: (12, 1), BF16: (0, 1)},
    "dgrad": {FP32: (32, 4), FP16: (12, 1), BF16: (6, 1)},
    "wgrad": {FP32: (32, 4), FP16: (36, 1), BF16: (24, 1)},
}


def epsilon(type: ElementType) -> float:
    return 2 * type.unit_roundoff


def hipdnn_terms(problem: Problem) -> int:
    """In a data gradient it counts all of K and every tap, whatever the groups and the stride."""
    conv = problem.plain
    return conv.groups * conv.k * math.prod(conv.filter) if conv.direction == "dgrad" else conv.reduction


def worst_case(terms: int, output: ElementType, input: ElementType, compute: ElementType, product: float = 1) -> float:
    """`product` is the largest magnitude of one term."""
    total, step = terms * product, epsilon(compute)
    linear = 2 * terms * step
    growth = linear / (1 - linear) if linear < 0.01 else 6 * math.sqrt(2 * terms) * step
    tolerance = growth * total
    if epsilon(input) < step:
        tolerance += 2 * total * step
    if epsilon(output) > step:
        tolerance += total * epsilon(output)
    if growth >= 0.5 or tolerance > output.max:
        raise Skipped(f"hipDNN's rule gives no tolerance for {terms:,} terms in {compute} with {output} output")
    return tolerance


def statistical(direction: str, terms: int, output: ElementType, square: float, mean: float) -> tuple[float, float]:
    """rtol and atol. `square` and `mean` are the mean square and the mean of one term."""
    if output not in _BAND[direction]:
        raise Skipped(f"hipDNN's statistical band has no constants for {output}")
    rounding, summing = _BAND[direction][output]
    sigma = math.sqrt(terms * square + terms * (terms - 1) * mean**2)
    drift = summing * math.sqrt(terms) * FP32.unit_roundoff
    atol = (drift + rounding * epsilon(output)) * sigma + output.smallest_normal
    return 2 * epsilon(output) + (drift if output == FP32 else 0), atol
