"""The sizes of a fill's values, and the powers of two by which a type lets them be scaled."""

import math
from functools import lru_cache

from conformance.oracle.fills import CYCLE, Fill
from conformance.problem import ElementType


def largest(fill: Fill) -> float:
    if fill.pattern == "cycle":
        return abs(fill.low) * max(CYCLE)
    return max(abs(fill.low), abs(fill.low + fill.step * (fill.count - 1)))


def mean(fill: Fill) -> float:
    return 0.0 if fill.signed or fill.pattern == "cycle" else _middle(fill)


def rms(fill: Fill) -> float:
    if fill.pattern == "cycle":
        return abs(fill.low) * math.hypot(*CYCLE) / math.sqrt(len(CYCLE))
    return math.hypot(_middle(fill), fill.step * math.sqrt((fill.count**2 - 1) / 12))


def _middle(fill: Fill) -> float:
    return fill.low + fill.step * (fill.count - 1) / 2


@lru_cache(maxsize=1024)
def quantum(*values: float) -> float:
    """The largest power of two of which all the values are multiples."""
    ratios = (value.as_integer_ratio() for value in values if value)
    return min(((top & -top) / bottom for top, bottom in ratios), default=math.inf)


def grain(fill: Fill) -> float:
    """The quantum of all of a fill's values."""
    return quantum(fill.low, fill.step)


def exponent_below(value: float) -> int:
    return math.frexp(value)[1] - 1


def exponents(fill: Fill, type: ElementType) -> range:
    """The e for which the fill times 2^e has only normal, finite values."""
    if type.is_integer:
        return range(1)
    lowest = exponent_below(type.smallest_normal) - exponent_below(abs(fill.low))
    return range(lowest, exponent_below(type.max / max(largest(fill), 1)) + 1)


def nearest(wanted: int, allowed: range) -> int:
    return min(max(wanted, allowed[0]), allowed[-1])
