"""Probes: a recipe fitted to one problem, as the fill of each input and the bound of each output."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from conformance.oracle import chain, scaling
from conformance.oracle.arithmetic import Arithmetic
from conformance.oracle.chain import Aim, Signal
from conformance.oracle.fills import CYCLE, Fill, Keep
from conformance.oracle.intervals import Bound, Stage
from conformance.oracle.recipes import Recipe, operands, positions
from conformance.problem import Problem
from conformance.problem.types import FP16, FP32

_UNDER_HALF = 0.45  # of the smallest term: the most that any contract lets a transform err on one term
_FEWEST_FOR_A_ZERO = 8  # elements; with fewer, a zero would blind too much of the probe
_BALANCED_SIZE = 8  # balanced sums stay within twice this


@dataclass(frozen=True)
class Probe:
    name: str
    fills: Mapping[str, Fill]  # by input
    bounds: Mapping[str, Bound]  # by output
    exact: bool = False  # whether every run must give the same bits
    certain: bool = True  # False when a correct engine only probably passes, so that a failure is a mere suspicion


def geometry(problem: Problem) -> str:
    """Everything that the sum depends on, which leaves out the layout."""
    p = problem
    window = (p.size, p.filter, p.stride, p.dilation, p.pad_before, p.pad_after, p.output_pad)
    return f"{p.direction} {p.signature} {p.n, p.c, p.k, p.groups, *window, p.transposed, p.flipped}"


def key(*words: object) -> int:
    return int.from_bytes(hashlib.blake2b(" ".join(map(str, words)).encode(), digest_size=8).digest())


class Fitter:
    """Fits recipes to a problem."""

    def __init__(self, problem: Problem, arithmetic: Arithmetic, seed: int) -> None:
        self._problem, self._arithmetic = problem, arithmetic
        self._key = key(seed, geometry(problem))
        self._pair = operands(problem)
        self.positions = positions(problem)
        self._reduction = problem.plain.reduction
        self._capacity = (arithmetic.capacity - 1) // chain.reserve(problem)

    def fit(self, recipe: Recipe) -> Probe | None:
        """None when the types leave no room for this recipe."""
        strata = self._most_terms(recipe)
        while True:
            keep, terms = self._keep(recipe, strata)
            a, b = self._scaled(recipe, terms)
            signal = self._signal(recipe, a, b, terms)
            steps = chain.plan(self._problem, self._arithmetic, recipe, signal)
            fits = steps.fits and signal.typical <= self._ceiling(a, b)
            if fits or terms == 1 or recipe.name == "nonfinite":
                break
            strata = terms // 2
        if not fits and recipe.name != "exact" and not self._problem.output.type.is_integer:
            return None
        if recipe.subnormal == "output" and signal.typical > self._problem.output.type.smallest_normal:
            return None
        bound, certain = self._bound(recipe, a, b, signal, terms)
        fills = self._keyed(recipe, a, replace(b, keep=keep) if keep else b, steps.fills)
        exact = recipe.exact and not self._arithmetic.amplification
        return Probe(recipe.name, fills, self._by_output(bound, steps.stages), exact, certain)

    def _exact_terms(self, recipe: Recipe) -> int:
        """How many terms keep every partial sum exact, in any order."""
        a, b = recipe.a, recipe.b
        product = scaling.largest(a) / scaling.grain(a) * scaling.largest(b) / scaling.grain(b)
        return max(1, int(self._capacity / product))

    def _most_terms(self, recipe: Recipe) -> int:
        if recipe.dense:
            return self._reduction
        most = self._exact_terms(recipe) if recipe.exact else self._arithmetic.longest_bounded
        return min(most, recipe.strata or most)

    def _keep(self, recipe: Recipe, strata: int) -> tuple[Keep | None, int]:
        """Which positions of b are not zero, and the most terms that this leaves to an output."""
        start, stop = recipe.window or (0, self.positions)
        if min(stop - start, self._reduction) <= strata:
            return Keep(start, stop) if recipe.window else None, min(stop - start, self._reduction)
        width = -(-self.positions // strata)
        return Keep(start, stop, width), min(strata, (stop - 1) // width - start // width + 1)

    def _typical(self, a: Fill, b: Fill, terms: int) -> float:
        if b.pattern == "cycle" and self._balances():
            return _BALANCED_SIZE * abs(a.low * b.low)
        return _norm(a, b, terms) * (math.sqrt(math.prod(self._problem.filter)) if b.pattern == "cycle" else 1)

    def _balances(self) -> bool:
        """A data gradient whose stride is a multiple of five meets only every fifth tap."""
        conv = self._problem.plain
        return conv.direction != "dgrad" or all(stride % len(CYCLE) for stride in conv.stride)

    def _ceiling(self, a: Fill, b: Fill) -> float:
        """Of a typical sum: 16-bit partial sums may be fp16, and sums of one sign must not all saturate."""
        if self._arithmetic.is_narrow:
            return FP16.max / chain.HEADROOM
        output = self._problem.output.type
        one_signed = a.low > 0 and scaling.mean(a) * scaling.mean(b) > 0
        return output.max if one_signed and output.is_integer and not self._problem.post_ops else math.inf

    def _scaled(self, recipe: Recipe, terms: int) -> tuple[Fill, Fill]:
        """The operands times the powers of two that bring their sums nearest to the size that the chain wants."""
        a, b = recipe.a, recipe.b
        allowed = [scaling.exponents(a, self._pair[0].type), scaling.exponents(b, self._pair[1].type)]
        if self._arithmetic.partials.is_integer:
            allowed = [range(1), range(1)]
        target, ceiling = chain.aim(self._problem, recipe, 0)
        target = min(target, recipe.size)
        if recipe.subnormal in ("a", "b"):
            side = "ab".index(recipe.subnormal)
            allowed[side] = range(allowed[side][0] - 2, allowed[side][0] - 1)
        total = Aim(target, min(ceiling, self._ceiling(a, b))).exponent(self._typical(a, b, terms))
        a_exponent = scaling.nearest(total // 2 - recipe.skew, allowed[0])
        b_exponent = scaling.nearest(total - a_exponent, allowed[1])
        a_exponent = scaling.nearest(total - b_exponent, allowed[0])
        negate_b = recipe.mirrored and self._pair[1].signed
        negate_a = recipe.mirrored and self._pair[0].signed and not negate_b
        return a.times((-1) ** negate_a * 2.0**a_exponent), b.times((-1) ** negate_b * 2.0**b_exponent)

    def _signal(self, recipe: Recipe, a: Fill, b: Fill, terms: int) -> Signal:
        typical = self._typical(a, b, terms)
        if recipe.exact:
            terms = min(terms, self._exact_terms(recipe))
        largest = terms * (scaling.largest(a) * scaling.largest(b))
        peak = min(largest, 16 * _norm(a, b, terms))
        if not recipe.exact:
            return Signal(typical, peak, largest, 0.0, self._arithmetic.relative(terms))
        grain = 0.0 if self._arithmetic.amplification else scaling.grain(a) * scaling.grain(b)
        return Signal(typical, peak, largest, grain)

    def _bound(self, recipe: Recipe, a: Fill, b: Fill, signal: Signal, terms: int) -> tuple[Bound, bool]:
        """The sum's bound, and whether a correct engine is certain to meet it."""
        arithmetic, problem = self._arithmetic, self._problem
        # A transform works on whole filters, the taps that a stride skips included.
        absolute = arithmetic.transform(terms) * _norm(a, b, terms * self.positions // self._reduction)
        relative, certain = signal.relative, True
        if not recipe.exact:
            absolute += arithmetic.underflow(terms)
        elif recipe.dense:
            visible = _UNDER_HALF * scaling.grain(a) * scaling.grain(b)
            certain = terms == 1 or (terms <= self._exact_terms(recipe) and absolute <= visible)
            absolute = min(absolute, visible)
        if recipe.name == "nonfinite" and not certain:  # the footprint alone is judged
            absolute, certain = terms * scaling.largest(a) * scaling.largest(b), True
        if recipe.subnormal and arithmetic.flush:
            absolute = signal.largest
        through_fp32 = problem.post_ops or not problem.output.type.is_integer
        if arithmetic.partials.is_integer and through_fp32 and signal.largest > 2**FP32.precision:
            relative = FP32.unit_roundoff
        return Bound(relative, absolute, (), arithmetic.truncate, arithmetic.flush or not recipe.subnormal), certain

    def _by_output(self, bound: Bound, stages: tuple[Stage, ...]) -> dict[str, Bound]:
        if self._problem.link is None:
            return {self._problem.output_name: replace(bound, stages=stages) if stages else bound}
        later = (Bound(0.0, 0.0, (stage,), bound.truncate, bound.flush) for stage in stages)
        return dict(zip(self._problem.outputs, (bound, *later), strict=True))

    def _keyed(self, recipe: Recipe, a: Fill, b: Fill, others: dict[str, Fill]) -> dict[str, Fill]:
        named = {operand.name: fill for operand, fill in zip(self._pair, (a, b), strict=True) if operand.name}
        shared = key(self._key, recipe.name, recipe.round, recipe.skew < 0)
        fills = {
            name: replace(fill, key=key(shared, name), shared_key=shared) for name, fill in (named | others).items()
        }
        for name, value in zip(named, recipe.planted, strict=False):
            elements = self._problem.inputs[name].elements
            if value or elements >= _FEWEST_FOR_A_ZERO:
                fills[name] = replace(fills[name], planted=(key(shared, name, "planted") % elements, value))
        return fills


def _norm(a: Fill, b: Fill, terms: int) -> float:
    """The typical size of a sum of this many independent products."""
    return math.sqrt(terms) * (scaling.rms(a) * scaling.rms(b)) + (terms - 1) * abs(scaling.mean(a) * scaling.mean(b))
