"""Hypotheses about what happens to a right sum on its way to the output."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from conformance.oracle.chain import MINIMA
from conformance.oracle.diagnosis.hypothesis import Case, Hypothesis
from conformance.oracle.intervals import Bound, Stage, Values
from conformance.problem.postops import BINARY, POST_OPS

_ACTIVATIONS = ("relu", "leaky_relu", "clip", "sigmoid", "tanh", "silu", "gelu", "gelu_tanh")
_SLACK = 2.0**-20  # for another function's own arithmetic in fp32


def lost_results(case: Case) -> Iterator[Hypothesis]:
    judged, old = case.judgement, case.evidence.old
    yield Hypothesis("zero-output", "the output is zero", sums=np.zeros_like(judged.got), bound=Bound())
    if judged.bound.stages:
        yield Hypothesis("zero-output", "the sum is zero before the post-ops", sums=np.zeros_like(judged.got))
    if old.any() and not case.is_mere_slack(case.tolerant):
        words = f"the old contents of {case.evidence.output} are added to the result"
        yield Hypothesis("old-output-added", words, sums=judged.sums + old, bound=case.tolerant)
        yield Hypothesis(
            "old-output-added", words, sums=judged.expected() + old, bound=replace(case.tolerant, stages=())
        )


def distortions(case: Case) -> Iterator[Hypothesis]:
    """With one fitted number each, which counts as many rivals. One near a rounding error would fit by chance."""
    judged = case.judgement
    expected, got = judged.expected(), judged.got[judged.wrong]
    right, bound = expected[judged.wrong], Bound(absolute=case.tolerant.absolute)
    for digits in (1, 2, 3, 6) if right.any() else ():
        factor = float(f"{np.dot(got, right) / np.dot(right, right):.{digits}g}")
        if factor and abs(factor - 1) > 2 * judged.type.unit_roundoff:
            words = f"the output is {factor:g} times what it should be"
            yield Hypothesis("scaled-output", words, sums=expected * factor, bound=bound, rivals=256)
    offset = float(np.median(got - right))
    if abs(offset) > 4 * max(bound.absolute, judged.type.unit_roundoff * float(np.median(np.abs(right)))):
        yield Hypothesis(
            "offset-output", f"{offset:g} is added to the output", sums=expected + offset, bound=bound, rivals=256
        )


def clamping(case: Case) -> Iterator[Hypothesis]:
    """Only where all the wrong elements sit on the two limits, and some others lie between."""
    judged = case.judgement
    low, high = judged.got.min(), judged.got.max()
    if np.isin(judged.got[judged.wrong], (low, high)).all() and ((low < judged.got) & (judged.got < high)).any():
        limits = [
            f"{word} {limit:g}" for word, limit in (("least", low), ("most", high)) if limit in judged.got[judged.wrong]
        ]
        bound = replace(judged.bound, stages=(*judged.bound.stages, Stage("clip", (low, high))))
        yield Hypothesis(
            "clamped-output", f"the output is clamped to at {' and at '.join(limits)}", bound=bound, rivals=16
        )


def wrong_post_ops(case: Case) -> Iterator[Hypothesis]:
    bound = case.judgement.bound
    stages = bound.stages

    if not stages or case.is_mere_slack(replace(bound, stages=_loosened(stages))):
        return

    def instead(cause: str, words: str, start: int, stop: int, *others: Stage) -> Hypothesis:
        changed = (*stages[:start], *_loosened(others), *stages[stop:])
        return Hypothesis(cause, words, bound=replace(bound, stages=changed))

    for index, stage in enumerate(stages):
        yield instead("missing-post-op", f"{stage.kind} is left out", index, index + 1)
    for index, stage in enumerate(stages):
        if index:
            words = f"{stage.kind} is applied before {stages[index - 1].kind}"
            yield instead("post-op-order", words, index - 1, index + 1, stage, stages[index - 1])
        yield instead("wrong-post-op", f"{stage.kind} is applied twice", index, index + 1, stage, stage)
        for words, other in _substitutes(stage):
            yield instead("wrong-post-op", words, index, index + 1, other)
        if stage.operand:
            for words, values in _misread(case.evidence.inputs[stage.operand]):
                explanation = f"the operand of {stage.kind} is {words}"
                yield Hypothesis("wrong-post-op-operand", explanation, inputs={stage.operand: values})


def _loosened(stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
    return tuple(replace(s, of_input=s.of_input + _SLACK, absolute=s.absolute + _SLACK) for s in stages)


def _substitutes(stage: Stage) -> Iterator[tuple[str, Stage]]:
    kinds = _ACTIVATIONS if stage.kind in _ACTIVATIONS else BINARY if stage.kind != "sum" else ("sum",)
    for kind in kinds:
        other = replace(stage, kind=kind, parameters=POST_OPS[kind], turn=MINIMA.get(kind, 0.0))
        if kind != stage.kind:
            yield f"{kind} is applied in place of {stage.kind}", other
        elif not np.allclose(other.parameters, stage.parameters):
            yield f"{kind} ignores its parameters", other
    if stage.kind == "clip":
        low, high = stage.parameters
        yield "clip has no upper limit", replace(stage, parameters=(low, np.inf))
        yield "the lower limit of clip is zero", replace(stage, parameters=(0.0, high))
        yield "clip has no lower limit", replace(stage, parameters=(-np.inf, high))


def _misread(operand: Values) -> Iterator[tuple[str, Values]]:
    yield "taken from group 0 in every group", operand[:1]
    yield "taken from image 0 in every image", operand[:, :1]
    yield "taken from channel 0 in every channel", operand[:1, :, :1]
    yield "taken from the next channel", np.roll(operand, -1, 2)
    yield "taken from the previous channel", np.roll(operand, 1, 2)
    yield "one element, used everywhere", operand.reshape(-1)[:1]
