"""Fits a recipe to a problem: thins it until it is exact or bounded, scales it, and derives its bounds."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

from conformance.integers import ceil_div
from conformance.oracle.bounds import GATED, Arithmetic, Bound, Stage, has_infinity
from conformance.oracle.fills import CYCLE, Fill, Keep, exponent_below, exponents, nearest
from conformance.oracle.probes import post_ops
from conformance.oracle.probes.footprints import planted_operand, second_sites, sites
from conformance.oracle.probes.post_ops import TargetSize, ValueRange
from conformance.oracle.probes.recipes import HUGE, KEEP_OVERFLOW, Recipe, channels, rounds
from conformance.oracle.reference import operands, positions
from conformance.problem import ElementType, Problem
from conformance.problem.types import FP16, FP32

_NEVER_THINNED = ("special", "nonfinite")  # zero times an infinity is NaN, unless the kernel skips it
_UNDER_HALF = 0.45  # of the smallest term: the most that any contract lets a transform err on one term
_BALANCED_SIZE = 8  # balanced sums stay within twice this
_UNEVEN_BITS = 24  # between neighbours, which is more than operands that share an exponent could bridge


class UnseededProbe(NamedTuple):
    """A probe whose fills have no keys yet."""

    recipe: Recipe
    fills: Mapping[str, Fill]  # those of a and b first
    bounds: Mapping[str, Bound]
    certain: bool
    special: tuple[float, ...] = ()  # the recipe's, with a value for HUGE, or two that add up


class Fitter:
    def __init__(self, problem: Problem, arithmetic: Arithmetic) -> None:
        self._problem, self._arithmetic = problem, arithmetic
        self._pair = operands(problem.plain)
        self._positions, self._reduction = positions(problem), problem.plain.reduction
        self._copies = problem.plain.copies
        self.sites, self.second_sites = sites(problem), second_sites(problem)
        self._capacity = (arithmetic.capacity - 1) // post_ops.reserve(problem)
        # A data gradient whose stride is a multiple of five meets only every fifth tap, and those do not cancel.
        skips_cycle = problem.plain.direction == "dgrad" and any(step % len(CYCLE) == 0 for step in problem.stride)
        self._uncancelled_taps = math.prod(problem.filter) if skips_cycle else 0

    def cache_key(self) -> Hashable:
        """Problems that agree in these get the same probes."""
        p = self._problem
        sizes = (self._positions, self._reduction, self._copies, self._uncancelled_taps, rounds(p), channels(p) > 1)
        room = (len(self.sites), len(self.second_sites.indices), self.second_sites.hide_others)
        graph = (p.post_ops, p.link, p.scales, p.zero_points)
        return p.direction, p.transposed, p.pad_mode, p.signature, graph, self._arithmetic, sizes, room

    def fit(self, recipe: Recipe) -> UnseededProbe | None:
        """None when the types leave no room for this recipe."""
        most_terms = self._most_terms(recipe)
        while True:
            keep, terms = self._keep(recipe, most_terms)
            a, b = self._scaled(recipe, terms)
            values = self._value_range(recipe, a, b, terms)
            steps = post_ops.plan(self._problem, self._arithmetic, recipe, values)
            fits = steps.fits and values.typical <= self._ceiling(a, b)
            if fits or terms <= self._copies or recipe.name in _NEVER_THINNED:
                break
            most_terms = terms // 2
        if recipe.exact and not recipe.dense and terms > self._exact_terms(recipe):
            return None
        if not fits and recipe.name != "exact" and not self._problem.output.type.is_integer:
            return None
        is_normal = values.typical > self._problem.output.type.smallest_normal
        if recipe.name == "subnormals" and "output" in recipe.subnormal and is_normal:
            return None
        bound, certain = self._bound(recipe, a, b, values, terms)
        pair = zip(self._pair, (a, b.replace(keep=keep) if keep else b), strict=True)
        fills = {operand.name: fill for operand, fill in pair if operand.name} | steps.fills
        for name in self._problem.plain.shifted:
            is_reduced = name == "w" and self._arithmetic.reduced_range
            fills[f"{name}_zero"] = _zero_points(fills[name], self._problem.inputs[name].type, is_reduced)
        bounds = self._by_output(bound, steps.stages)
        if recipe.name in _NEVER_THINNED:
            bounds = {name: self._for_overflow(recipe, name, bound) for name, bound in bounds.items()}
        return UnseededProbe(recipe, fills, bounds, certain, self._special(recipe, a, b))

    def _special(self, recipe: Recipe, a: Fill, b: Fill) -> tuple[float, ...]:
        if HUGE not in recipe.special:
            return recipe.special
        other = b if self._pair[0].name else a
        huge, largest = self._overflowing_product() / other.low, planted_operand(self._problem.plain).type.max
        others = recipe.special[:-1]
        if huge <= largest:
            return (*others, huge)
        adds_up = not self._pair[0].name and self._reduction > 1 and largest >= self._problem.output.type.max
        return (*others, largest, largest) if adds_up else others

    def _overflowing_product(self) -> float:
        return 2.0 ** (exponent_below(self._problem.output.type.max) + 2)

    def _for_overflow(self, recipe: Recipe, output: str, bound: Bound) -> Bound:
        """Only the `nonfinite` probe demands that an infinite sum stays infinite. A finite one has no way to NaN."""
        arithmetic, type = self._arithmetic, self._problem.outputs[output].type
        is_sum = output == next(iter(self._problem.outputs))
        is_special = recipe.name == "special"
        overflows_early = arithmetic.is_narrow or arithmetic.partials != self._problem.signature.accumulator
        is_gated = any(stage.kind in GATED for stage in bound.stages)
        return replace(
            bound,
            saturate=arithmetic.may_saturate(type),
            spread=arithmetic.spread and is_sum and bool(recipe.special or recipe.second_special or recipe.planted),
            nan_for_infinity=is_special or is_gated or not has_infinity(type),
            nan_for_overflow=(is_special and overflows_early) or not has_infinity(type),
        )

    def _exact_terms(self, recipe: Recipe) -> int:
        """How many terms keep every partial sum exact, in any order."""
        a, b = recipe.a, recipe.b
        product = a.largest / a.resolution * b.largest / b.resolution
        return max(1, int(self._capacity / product))

    def _most_terms(self, recipe: Recipe) -> int:
        if recipe.dense:
            return self._reduction
        most = self._exact_terms(recipe) if recipe.exact else self._arithmetic.longest_bounded
        return min(most, recipe.most_terms or most)

    def _keep(self, recipe: Recipe, most_terms: int) -> tuple[Keep | None, int]:
        """Which positions of b are not zero, and the most terms that this leaves to an output."""
        start, stop = recipe.term_range or (0, self._positions)
        if (terms := min((stop - start) * self._copies, self._reduction)) <= most_terms:
            return Keep(start, stop) if recipe.term_range else None, terms
        strata = max(1, most_terms // self._copies)
        width = ceil_div(self._positions, strata)
        return Keep(start, stop, width), min(strata, (stop - 1) // width - start // width + 1) * self._copies

    def _typical(self, a: Fill, b: Fill, terms: int) -> float:
        if b.pattern != "cycle":
            return _norm(a, b, terms)
        return _BALANCED_SIZE * abs(a.low * b.low) * max(1, self._uncancelled_taps / len(CYCLE))

    def _ceiling(self, a: Fill, b: Fill) -> float:
        """Of a typical sum: 16-bit partial sums may be fp16, and sums of one sign must not all saturate."""
        if self._arithmetic.may_be_fp16:
            return FP16.max / post_ops.HEADROOM
        output = self._problem.output.type
        one_signed = a.low > 0 and a.mean * b.mean > 0
        return output.max if one_signed and output.is_integer and not self._problem.epilogue else math.inf

    def _scaled(self, recipe: Recipe, terms: int) -> tuple[Fill, Fill]:
        """The operands times the powers of two that bring their sums nearest to the size that the chain wants."""
        a, b = recipe.a, recipe.b
        allowed = [exponents(a, self._pair[0].type), exponents(b, self._pair[1].type)]
        if self._arithmetic.partials.is_integer:
            allowed = [range(1), range(1)]
        target, ceiling = post_ops.target_size(self._problem, recipe, 0)
        target = min(target, recipe.size)
        if sides := ["ab".index(place) for place in recipe.subnormal if place != "output"]:
            normal = allowed[sides[0]][0]
            lowest = normal - self._pair[sides[0]].type.precision + 1 if recipe.name == "special" else normal - 2
            allowed[sides[0]] = range(lowest, normal - 1)
        if HUGE in recipe.special and {"a", "output"} <= {*recipe.subnormal} and self._pair[0].type == FP16:
            # Random signs leave some results subnormal even where b must be larger than their size asks for.
            least = exponent_below(self._overflowing_product()) - exponent_below(FP16.max)
            allowed[1] = range(nearest(least, allowed[1]), allowed[1].stop)
        total = TargetSize(target, min(ceiling, self._ceiling(a, b))).exponent(self._typical(a, b, terms))
        a_exponent = nearest(total // 2 - recipe.shift_bits, allowed[0])
        b_exponent = nearest(total - a_exponent, allowed[1])
        a_exponent = nearest(total - b_exponent, allowed[0])
        if recipe.mixed_magnitudes:
            bits = _UNEVEN_BITS if recipe.shift_bits > 0 else -_UNEVEN_BITS
            bits = nearest(a_exponent + bits, allowed[0]) - a_exponent
            bits = b_exponent - nearest(b_exponent - bits, allowed[1])
            a, b = a.replace(odd_factor=2.0**bits), b.replace(odd_factor=2.0**-bits)
        if len(sides) == 2:
            factor = 2.0 ** (b_exponent - a_exponent)
            a, b = a.replace(odd_factor=factor), b.replace(odd_factor=1 / factor)
        negate_b = recipe.negated and self._pair[1].signed
        negate_a = recipe.negated and self._pair[0].signed and not negate_b
        return a.times((-1) ** negate_a * 2.0**a_exponent), b.times((-1) ** negate_b * 2.0**b_exponent)

    def _value_range(self, recipe: Recipe, a: Fill, b: Fill, terms: int) -> ValueRange:
        typical = self._typical(a, b, terms)
        if recipe.exact:
            terms = min(terms, self._exact_terms(recipe))
        largest = terms * (a.largest * b.largest)
        peak = min(largest, 16 * _norm(a, b, terms))
        # A huge sum is rounded, which shows if a post-op brings it back into range.
        may_shrink = HUGE in recipe.special and any(op.kind not in KEEP_OVERFLOW for op in self._problem.post_ops)
        if may_shrink:
            return ValueRange(typical, peak, largest, 0.0, self._arithmetic.relative(self._reduction))
        if not recipe.exact or post_ops.may_fold_a_rounding_factor(self._problem):
            return ValueRange(typical, peak, largest, 0.0, self._arithmetic.relative(terms))
        resolution = a.resolution * b.resolution if self._arithmetic.is_exact else 0.0
        return ValueRange(typical, peak, largest, resolution)

    def _bound(self, recipe: Recipe, a: Fill, b: Fill, values: ValueRange, terms: int) -> tuple[Bound, bool]:
        """The sum's bound, and whether a correct engine is certain to meet it."""
        arithmetic, problem = self._arithmetic, self._problem
        # A transform works on whole filters, the taps that a stride skips included.
        growth = arithmetic.transform(terms)
        absolute = growth and growth * _norm(a, b, terms * self._positions * self._copies // self._reduction)
        relative, certain = values.relative, True
        absolute += arithmetic.dot(terms) * self._largest_aligned(recipe, a, b) if recipe.exact else 0.0
        if not recipe.exact:
            absolute += arithmetic.underflow(terms)
        elif recipe.dense:
            visible = _UNDER_HALF * a.resolution * b.resolution
            certain = terms == 1 or (terms <= self._exact_terms(recipe) and absolute <= visible)
            absolute = min(absolute, visible)
        if recipe.name in _NEVER_THINNED and not certain:  # the footprint alone is judged
            absolute, certain = terms * a.largest * b.largest, True
        if recipe.subnormal and arithmetic.flush:
            absolute = values.largest
        through_fp32 = problem.epilogue or not problem.output.type.is_integer
        if arithmetic.partials.is_integer and through_fp32 and values.largest > 2**FP32.precision:
            relative = FP32.unit_roundoff
        keeps_subnormals = "output" in recipe.subnormal or recipe.name == "subnormals"
        flush = arithmetic.flush or not keeps_subnormals
        return Bound(relative, absolute, (), arithmetic.truncate, flush, wrap=arithmetic.wrap), certain

    def _largest_aligned(self, recipe: Recipe, a: Fill, b: Fill) -> float:
        """The largest term, as a matrix core aligns it: a subnormal factor counts as the smallest normal one."""
        sides = zip("ab", (a, b), self._pair, strict=True)
        subnormal = [
            each.type.smallest_normal / fill.resolution for side, fill, each in sides if side in recipe.subnormal
        ]
        return a.largest * b.largest * max([1.0, *subnormal])

    def _by_output(self, bound: Bound, stages: tuple[Stage, ...]) -> dict[str, Bound]:
        if self._problem.link is None:
            return {self._problem.output_name: replace(bound, stages=stages) if stages else bound}
        # A step reads its input as fp32, which rounds an integer sum that is large enough to have a relative bound.
        reading = bound.relative if self._arithmetic.partials.is_integer else 0.0
        later = (replace(bound, relative=reading, absolute=0.0, stages=(stage,)) for stage in stages)
        return dict(zip(self._problem.outputs, (bound, *later), strict=True))


def _zero_points(shifted: Fill, type: ElementType, is_reduced: bool) -> Fill:
    """Any that leave the operand's stored values within its type, or within half of it."""
    low, high = shifted.limits
    least, most = type.min // (1 + is_reduced) - min(low, 0), type.max // (1 + is_reduced) - max(high, 0)
    return Fill(0, float(least), 1.0, int(most - least) + 1, signed=False)


def _norm(a: Fill, b: Fill, terms: int) -> float:
    """The typical size of a sum of this many independent products."""
    return math.sqrt(terms) * (a.rms * b.rms) + (terms - 1) * abs(a.mean * b.mean)
