"""The kinds of problem that an engine must ask for: views, offset pointers and post-ops."""

from collections.abc import Sequence
from typing import Any

from conformance.problem import Link, PostOp, Problem, Scope, Shape
from conformance.problem.postops import AXES, BINARY, POST_OPS
from conformance.problem.types import FP32, FP64
from conformance.sources.strategies.choices import Choices

_OFFSETS = (0, 1, 1, 2, 3, 4, 7, 8)
_PARAMETERS = {"sum": ((0.5,), (-2.0,)), "leaky_relu": ((0.25,), (2.0,)), "clip": ((-1.0, 1.0), (0.5, 2.0))}


def add_features(choose: Choices, p: Problem, scope: Scope) -> Problem:
    def uses(feature: str, one_in: int) -> bool:
        return feature in scope.features and choose.one_in(one_in)

    changes: dict[str, Any] = {}
    if uses("flipped", 4):
        changes["flipped"] = True
    if uses("offset", 5):
        changes["offsets"] = tuple(choose.pick(_OFFSETS) for _ in "xwy")
    if uses("strided", 4):
        roles = choose.pick(("x", "w", "y", "xy", "xwy"))
        changes |= {f"{role}_strides": _strides(choose, p.shape(role), getattr(p.layout, role)) for role in roles}
    if p.direction in ("fwd", "dgrad") and uses("post-ops", 2):
        changes["post_ops"] = chain = _chain(choose, scope.only.get("post_ops", tuple(POST_OPS)))
        if chain and uses("linked", 2):
            wide = FP64 if p.output.type == FP64 else FP32
            changes["link"] = Link(choose.pick((None, None, wide)), choose.pick((None, None, "nchw", "nhwc")))
    return p.replace(**changes) if changes else p


def _strides(choose: Choices, shape: Shape, layout: str) -> Shape:
    """A slice of a larger tensor, perhaps with its axes permuted, and with any stride on an axis of size 1."""
    spatial = list(range(2, len(shape)))
    order = [0, *spatial, 1] if layout.endswith("nhwc") else [0, 1, *spatial]
    if choose.one_in(6):
        order = choose.shuffled(order)
    sliced = choose.pick((None, *order))
    strides, reach = [0] * len(shape), 1
    for axis in reversed(order):
        if axis == sliced:
            reach = choose.pick((reach + 1, reach + 3, 2 * reach, (reach // 8 + 1) * 8))
        is_free = shape[axis] == 1 and choose.one_in(2)
        strides[axis] = choose.pick((1, 0, shape[1], 3 * reach + 1)) if is_free else reach
        reach *= shape[axis]
    return tuple(strides)


def _chain(choose: Choices, kinds: Sequence[str]) -> tuple[PostOp, ...]:
    chain: list[PostOp] = []
    for _ in range(choose.pick((1, 1, 2, 2, 3, 4)) if kinds else 0):
        kind = choose.pick(kinds)
        if kind != "sum" or all(op.kind != "sum" for op in chain):
            chain.append(_post_op(choose, kind))
    return tuple(chain)


def _post_op(choose: Choices, kind: str) -> PostOp:
    parameters = choose.pick((POST_OPS[kind], *_PARAMETERS.get(kind, ())))
    if kind not in BINARY:
        return PostOp(kind, parameters)
    return PostOp(kind, axes=choose.pick(("", "c", AXES, "".join(axis for axis in AXES if choose.one_in(2)))))
