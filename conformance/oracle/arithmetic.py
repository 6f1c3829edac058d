"""The least exact arithmetic that a signature and its contracts allow, and the bounds that follow from it.

docs/numerics.md derives each constant.
"""

import math
from dataclasses import dataclass

from conformance.problem import ElementType, Problem
from conformance.problem.types import BF16, FP16, FP32, FP64, TF32

_TF32_BITS = 11
_LOOSEST = 0.25  # a relative bound past this says too little to be worth a run
_SMALL_FILTER = 3  # Winograd's transforms for longer filters are far worse conditioned


@dataclass(frozen=True)
class Arithmetic:
    partials: ElementType  # the narrowest type that may hold a product or a partial sum
    operand_bits: int  # that an operand keeps on its way to the multiplier
    operand_roundoff: float  # zero when no operand has more bits than that
    amplification: float  # of rounding errors by a Winograd or Fourier transform; zero without one
    truncate: bool
    flush: bool
    may_be_fp16: bool = False  # whether partial sums may have no more range than that

    @staticmethod
    def of(problem: Problem, contracts: frozenset[str]) -> "Arithmetic":
        accumulator = problem.signature.accumulator
        truncate, flush = "truncate-output" in contracts, "flush-subnormals" in contracts
        if accumulator.is_integer:
            return Arithmetic(accumulator, accumulator.precision, 0.0, 0.0, truncate, flush)
        partials = _narrow_type(problem) if "narrow-partials" in contracts else accumulator
        bits = partials.precision
        if accumulator == TF32 or ("tf32" in contracts and accumulator == FP32):
            bits = min(bits, _TF32_BITS)
        widest = max(problem.inputs[name].type.precision for name in problem.operand_names)
        amplification = (32 if has_small_filter(problem) else 2048) if "transform" in contracts else 0
        roundoff = 2.0**-bits if widest > bits else 0.0
        may_be_fp16 = partials.nbytes < 4 and (partials == FP16 or BF16 not in _types(problem))
        return Arithmetic(partials, bits, roundoff, amplification, truncate, flush, may_be_fp16)

    @property
    def is_narrow(self) -> bool:
        return self.partials.nbytes < 4

    @property
    def capacity(self) -> int:
        """Every integer below this is exact in a partial sum."""
        return 2**self.partials.precision

    @property
    def roundoff(self) -> float:
        """Doubled where conversions may truncate, and in fp64, where the reference errs as much as the engine."""
        doubled = self.partials == FP64 or (self.is_narrow and self.truncate)
        return self.partials.unit_roundoff * (2 if doubled else 1)

    def relative(self, terms: int) -> float:
        """The error of a sum in any order, as a share of |y| + s."""
        return self.roundoff * (8 + 4 * math.sqrt(terms) + terms / 2) + 8 * self.operand_roundoff

    @property
    def longest_bounded(self) -> int:
        """The most terms for which `relative` stays under _LOOSEST: the root of its quadratic."""
        return int((math.sqrt(2 * _LOOSEST / self.roundoff) - 4) ** 2)

    def underflow(self, terms: int) -> float:
        """What fp16 products can lose below their normal range."""
        return terms * FP16.smallest_normal if self.is_narrow else 0.0

    def transform(self, terms: int) -> float:
        """The error that a transform adds, as a share of a typical output: a tile's elements share their errors."""
        if not self.amplification:
            return 0.0
        growth = 8 + 4 * math.sqrt(terms)
        if self.is_narrow:
            return self.roundoff * (64 + 4 * growth)
        return self.roundoff * self.amplification * growth + 64 * self.operand_roundoff


def has_small_filter(problem: Problem) -> bool:
    return max(problem.filter) <= _SMALL_FILTER


def _narrow_type(problem: Problem) -> ElementType:
    """fp16 for an fp16 problem; fp32 for an fp64 one; otherwise bf16, the coarser of the 16-bit types."""
    accumulator = problem.signature.accumulator
    if accumulator.nbytes != 4:
        return FP32 if accumulator == FP64 else accumulator
    types = _types(problem)
    return FP16 if FP16 in types and BF16 not in types else BF16


def _types(problem: Problem) -> set[ElementType]:
    return {problem.output.type, *(problem.inputs[name].type for name in problem.operand_names)}
