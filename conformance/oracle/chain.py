"""A probe's way through the post-ops: operands that keep every step in play, and the error that each may add."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from conformance.oracle import scaling
from conformance.oracle.arithmetic import Arithmetic
from conformance.oracle.fills import Fill
from conformance.oracle.intervals import Stage
from conformance.oracle.recipes import Recipe, uniform
from conformance.problem import ElementType, PostOp, Problem, Step
from conformance.problem.types import FP32, FP64

HEADROOM = 16  # between a typical value and the largest of its type
_ADDING = ("bias", "add", "sum")
_MULTIPLYING = ("scale", "mul")
_SATURATING = ("sigmoid", "tanh")
MINIMA = {"silu": -1.2784645427610738, "gelu": -0.7517915246935645, "gelu_tanh": -0.7524614220710163}
_FAST_MATH = 16  # roundoffs that an approximate exp, tanh or erf may cost


class Aim(NamedTuple):
    """How large a typical value should be at one point of the chain."""

    target: float = math.inf  # infinite when any size will do
    ceiling: float = math.inf

    def exponent(self, typical: float) -> int:
        wanted = round(math.log2(self.target) - math.log2(typical)) if self.target < math.inf else 0
        if self.ceiling < math.inf:
            return min(wanted, scaling.exponent_below(self.ceiling) - scaling.exponent_below(typical) - 1)
        return wanted


@dataclass(frozen=True)
class Signal:
    """What is known of the values at one point of the chain."""

    typical: float
    peak: float  # of any partial sum, in any order but a contrived one
    largest: float
    grain: float  # of which all are multiples; zero when they are not exact
    relative: float = 0.0  # the sum's own bound

    def times(self, factor: float) -> "Signal":
        typical, peak, largest, grain = (factor * size for size in (self.typical, self.peak, self.largest, self.grain))
        return Signal(typical, peak, largest, grain, self.relative)


class Chain(NamedTuple):
    fills: dict[str, Fill]  # without keys
    stages: tuple[Stage, ...]
    fits: bool  # whether every stored value stays far from overflow


def stage_of(step: Step) -> Stage:
    parameters = tuple(float(np.float32(value)) for value in step.op.parameters)
    return Stage(step.op.kind, parameters, step.operand, MINIMA.get(step.op.kind, 0.0))


def reserve(problem: Problem) -> int:
    """The factor by which an exact sum stays under the accumulator's capacity, to leave room for the post-ops."""
    if not problem.post_ops or problem.link is not None:
        return 1
    return 16 if any(op.kind == "sum" for op in problem.post_ops) else 4


def _stored(problem: Problem, done: int) -> ElementType | None:
    """The type in which the value is written after this many steps."""
    if done == len(problem.steps):
        return problem.output.type
    source = problem.steps[done].source
    return problem.outputs[source].type if source else None


def aim(problem: Problem, recipe: Recipe, done: int) -> Aim:
    """Serves the activations and stored types from here up to the next step that can rescale."""
    target = ceiling = math.inf
    for index, op in enumerate([*problem.post_ops[done:], None], done):
        if type := _stored(problem, index):
            if type.is_integer:
                target = min(target, min(recipe.spread, 1) * min(type.max, 2**12) / 2)
            else:
                ceiling = min(ceiling, type.max / HEADROOM * 2)
                target = min(target, ceiling) if type.nbytes == 1 else target
        if op is None or op.kind in _MULTIPLYING:
            break
        target = min(target, max(recipe.spread, 1) * _active_size(op, problem.output.type))
        if op.kind in _SATURATING:
            break
    return Aim(target, ceiling)


def _active_size(op: PostOp, output: ElementType) -> float:
    """The size of input at which an activation neither saturates nor looks like a ReLU."""
    if op.kind == "clip":
        return min(max(2.0**-6, *map(abs, op.parameters)), 2.0**8)
    if op.kind in MINIMA:
        return 8.0 if output.is_integer else 2.0
    return 1.0 if op.kind in _SATURATING else math.inf


def plan(problem: Problem, arithmetic: Arithmetic, recipe: Recipe, signal: Signal) -> Chain:
    fills, signals = {}, [signal]
    for done, step in enumerate(problem.steps):
        fill = None
        if step.operand:
            fill = fills[step.operand] = _operand(problem, recipe, done, signals[-1])
        signals.append(_advance(stage_of(step), signals[-1], fill, _exact_below(problem, arithmetic)))
    stored = ((_stored(problem, done), signal) for done, signal in enumerate(signals))
    fits = all(not type or type.is_integer or signal.typical <= type.max / HEADROOM * 2 for type, signal in stored)
    return Chain(fills, _stages(problem, arithmetic, signals), fits)


def _operand(problem: Problem, recipe: Recipe, done: int, signal: Signal) -> Fill:
    step = problem.steps[done]
    type = problem.inputs[str(step.operand)].type
    fine = recipe.fine_operands and not type.is_integer
    if step.op.kind in _MULTIPLYING:
        fill = Fill(0, 0.5, 2.0**-53, 2**52) if fine else Fill(0, 0.5, 0.5, 2)
        exponent = aim(problem, recipe, done + 1).exponent(signal.typical)
    else:
        fill = uniform(type) if fine else Fill(0, 0.125, 0.125, 8)
        size = max(signal.typical, 0.0 if fine else 8 * signal.grain)
        factor = _weight(step.op)
        exponent = scaling.exponent_below(size) - scaling.exponent_below(factor or 1.0)
    if type.is_integer:
        allowed = range(-scaling.exponent_below(fill.low), min(type.precision, FP32.precision - 4))
    else:
        allowed = scaling.exponents(fill, type)
    sign = -1 if recipe.mirrored and type.min < 0 and step.op.kind not in _MULTIPLYING else 1
    return replace(fill, signed=type.min < 0).times(sign * 2.0 ** scaling.nearest(exponent, allowed))


def _weight(op: PostOp | Stage) -> float:
    """The magnitude of the factor of a `sum`, or of the slope of a `leaky_relu`."""
    return abs(op.parameters[0]) if op.kind in ("sum", "leaky_relu") else 1.0


def _computed_in(problem: Problem) -> ElementType:
    return FP64 if problem.signature.accumulator == FP64 else FP32


def _exact_below(problem: Problem, arithmetic: Arithmetic) -> int:
    return min(2 ** _computed_in(problem).precision, arithmetic.capacity)


def _advance(stage: Stage, before: Signal, operand: Fill | None, capacity: int) -> Signal:
    size, grain = (scaling.largest(operand), scaling.grain(operand)) if operand else (0.0, math.inf)
    if stage.kind in _MULTIPLYING:
        after = replace(before.times(size), grain=before.grain * grain)
    elif stage.kind == "leaky_relu":
        (slope,) = stage.parameters
        after = replace(before.times(max(1, abs(slope))), grain=before.grain * min(1, scaling.quantum(slope)))
    elif stage.kind in _SATURATING:
        after = Signal(1.0, 1.0, 1.0, 0.0)
    elif stage.kind in MINIMA:
        after = replace(before, grain=0.0)
    elif stage.kind == "clip":
        low, high = stage.parameters
        typical = max(min(before.typical, max(-low, high)), low, -high, 2.0**-6)
        grain = min(before.grain, scaling.quantum(low, high))
        after = replace(before, typical=typical, largest=max(before.largest, low, -high), grain=grain)
    else:
        factor = _weight(stage)
        grain = min(before.grain, grain * scaling.quantum(factor))
        after = replace(before, largest=before.largest + factor * size, grain=grain)
    return after if after.largest <= capacity * after.grain else replace(after, grain=0.0)


def _stages(problem: Problem, arithmetic: Arithmetic, signals: list[Signal]) -> tuple[Stage, ...]:
    """A fused kernel may regroup sums and products, so if one of those rounds, all of them may."""
    stages = [stage_of(step) for step in problem.steps]
    linear = [stage.kind in _ADDING + _MULTIPLYING for stage in stages]
    exact = [signal.grain > 0 for signal in signals[1:]]
    if not all(exact) and linear[exact.index(False)]:
        exact = [False] * len(stages)
    for index, (step, signal) in enumerate(zip(problem.steps, signals, strict=False)):
        if not exact[index]:
            stages[index] = _rounded(stages[index], problem, arithmetic)
            if step.op.kind in _ADDING and problem.link is None and all(linear[:index]):
                stages[index] = _folded(stages[index], arithmetic, signal)
        if _computed_in(problem) == FP64:
            stages[index] = _as_written(stages[index], step.op)
    return tuple(stages)


def _rounded(stage: Stage, problem: Problem, arithmetic: Arithmetic) -> Stage:
    own = _computed_in(problem).unit_roundoff * (2 if _computed_in(problem) == FP64 else 1)
    narrow = arithmetic.roundoff if arithmetic.roundoff > own else 0.0
    roundoff = max(own, narrow)
    fast = _FAST_MATH * (own if arithmetic.is_narrow else roundoff) + 2 * narrow
    factor = _weight(stage)
    if stage.kind in _ADDING:
        return replace(stage, of_input=2 * roundoff, of_operand=3 * roundoff * factor)
    if stage.kind in _MULTIPLYING:
        return replace(stage, of_result=3 * roundoff)
    if stage.kind == "leaky_relu":
        return replace(stage, of_input=3 * roundoff * max(1, factor))
    if stage.kind in _SATURATING:
        return replace(stage, absolute=fast)
    return replace(stage, of_input=fast) if stage.kind in MINIMA else replace(stage, of_result=narrow)


def _folded(stage: Stage, arithmetic: Arithmetic, signal: Signal) -> Stage:
    """The accumulator may start from the operand, which then takes part in every rounding of the sum."""
    if signal.relative:
        factor = _weight(stage)
        return replace(stage, of_operand=stage.of_operand + 2 * signal.relative * factor)
    # Among exact terms it loses bits only when the partial sum first enters a binade: a geometric series.
    return replace(stage, of_operand=2 * stage.of_operand, absolute=4 * arithmetic.roundoff * signal.peak)


def _as_written(stage: Stage, op: PostOp) -> Stage:
    """An fp64 engine may use a parameter as it was written, instead of its fp32 value."""
    slip = max((abs(a - b) for a, b in zip(op.parameters, stage.parameters, strict=True)), default=0.0)
    field = {"sum": "of_operand", "leaky_relu": "of_input"}.get(stage.kind, "absolute")
    return replace(stage, **{field: getattr(stage, field) + slip})
