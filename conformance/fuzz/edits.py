"""Changes to a problem that leave it valid and within a scope, and the problems that one such change leads to."""

from collections.abc import Container, Iterable, Iterator
from operator import ne
from typing import Any

from conformance.problem import Problem, Scope
from conformance.problem.fitting import VIEWS, Changes, changed, feature_changes, fit
from conformance.problem.keys import describe
from conformance.problem.window import Window
from conformance.sources.strategies import Choices, Space

AXIS_DEFAULTS = {"size": 1, "filter": 1, "stride": 1, "dilation": 1, "pad_before": 0, "pad_after": 0, "output_pad": 0}
_WINDOW = ("filter", "stride", "dilation", "pad_before", "pad_after")
_BOTH_PADS = ("pad_before", "pad_after")
_WINDOW_FIELDS = (("stride",), ("dilation",), ("filter",), _BOTH_PADS, ("pad_after",))
_TRIES = 20


def edited(p: Problem, changes: Changes, scope: Scope) -> Problem | None:
    """The changed problem, with whatever the scope ties to the changes following them. None if it has no such one."""
    if not (q := changed(p, changes)) or q in scope:
        return q
    asked = [field for field in changes if getattr(q, field) != getattr(p, field)]
    fitted = fit(q, scope)
    return fitted if fitted and all(getattr(fitted, field) == getattr(q, field) for field in asked) else None


def with_axes(p: Problem, order: Iterable[int | None]) -> Changes:
    """Takes the spatial axes in this order. None is a new axis, on which nothing happens."""
    order = list(order)
    changes: dict[str, Any] = {
        field: tuple(default if axis is None else getattr(p, field)[axis] for axis in order)
        for field, default in AXIS_DEFAULTS.items()
    }
    for field in VIEWS:
        if strides := getattr(p, field):
            changes[field] = (*strides[:2], *(1 if axis is None else strides[2 + axis] for axis in order))
    return changes


def on_axes(p: Problem, fields: Iterable[str], axes: Container[int], value: int) -> Changes:
    """Sets the fields to the value on these axes."""
    return {
        field: tuple(value if axis in axes else old for axis, old in enumerate(getattr(p, field))) for field in fields
    }


def keeping_out(p: Problem, changes: Changes) -> Changes:
    """The changes to the window, with the input resized so that the output keeps its extents."""
    if p.transposed:
        return changes
    fields = (changes.get(field, getattr(p, field)) for field in _WINDOW)
    size = tuple(max(Window(*window).size_for(out), 1) for out, *window in zip(p.out, *fields, strict=True))
    return {**changes, "size": size}


def with_groups(p: Problem, groups: int) -> Changes:
    """Other groups, with as many channels in each."""
    return {"groups": groups, "c": p.c // p.groups * groups, "k": p.k // p.groups * groups}


def neighbours(p: Problem, scope: Scope) -> list[Problem]:
    """Each has one thing changed or grown. The changes that most often matter come first."""
    grown = (edited(p, changes, scope) or edited(p, keeping_out(p, changes), scope) for changes in _window_steps(p))
    others = (edited(p, changes, scope) for changes in _other_steps(p, scope))
    kinds = (edited(p, changes, scope) for field in _kinds(p, scope) for changes in field)
    return [q for q in dict.fromkeys((*kinds, *grown, *others)) if q and q != p]


def twin(choose: Choices, p: Problem, space: Space) -> Problem | None:
    """A problem that differs in one field, as little as it can."""
    axes, step = choose.pick((range(p.rank), [choose.below(p.rank)])), choose.pick((1, 1, -1))
    # Keys are most often made of the tensors' shapes, so the rest of the window comes up more often.
    per_axis = (*_WINDOW_FIELDS, ("size",), ("output_pad",), *[("stride",), ("dilation",), _BOTH_PADS] * 2)
    options_by_field: list[list[Changes]] = [
        *_kinds(p, space.scope),
        [{"n": p.n + step}],
        [{"c": p.c + step * p.groups}],
        [{"k": p.k + step * p.groups}],
        [{"groups": groups} for groups in (1, 2, 2 * p.groups, p.c)],
        *([on_axes(p, fields, axes, getattr(p, fields[0])[axes[0]] + step)] for fields in per_axis),
        [{"pad_before": p.pad_after, "pad_after": p.pad_before}],
        *([changes] for changes in _feature_steps(p, space.scope)),
    ]
    most_work = max(space.work, p.plain.multiply_adds)
    for _ in range(_TRIES):
        options = choose.pick(options_by_field)
        q = edited(p, choose.pick(options), space.scope) if options else None
        if q and q != p and q.plain.multiply_adds <= most_work:
            return q
    return None


def differences(p: Problem, q: Problem) -> list[str]:
    """The keys in which two problems differ."""
    ours, theirs = describe(p), describe(q)
    return [key for key in ours | theirs if ours.get(key) != theirs.get(key)]


def _kinds(p: Problem, scope: Scope) -> list[list[Changes]]:
    """Other directions, with the same signature where they have it; other signatures; and plain or nearby layouts."""
    directions: dict[str, Changes] = {}
    for direction, signature in sorted(scope.signatures, key=lambda pair: pair[1] != p.signature):
        directions.setdefault(direction, {"direction": direction, "signature": signature})
    signatures = [signature for direction, signature in scope.signatures if direction == p.direction]
    layouts = [each for each in scope.layouts if each.is_uniform or sum(map(ne, each, p.layout)) <= 1]
    return [[*directions.values()], [{"signature": s} for s in signatures], [{"layout": each} for each in layouts]]


def _window_steps(p: Problem) -> Iterator[Changes]:
    for axes in (range(p.rank), *([axis] for axis in range(p.rank))):
        for fields in _WINDOW_FIELDS:
            yield on_axes(p, fields, axes, max(getattr(p, fields[0])[axis] for axis in axes) + 1)


def _other_steps(p: Problem, scope: Scope) -> Iterator[Changes]:
    yield {"n": p.n + 1}
    yield with_groups(p, p.groups + 1)
    yield from _feature_steps(p, scope)
    for added in (1, 2):
        yield with_axes(p, [*[None] * added, *range(p.rank)])
        yield with_axes(p, [*range(p.rank), *[None] * added])
    yield with_axes(p, reversed(range(p.rank)))
    yield from ({key: c * p.groups} for key in "ck" for c in _larger(getattr(p, key) // p.groups))
    yield from (on_axes(p, ["size"], [axis], size) for axis in range(p.rank) for size in _larger(p.size[axis]))
    yield from ({"n": n} for n in _larger(p.n))


def _larger(count: int) -> list[int]:
    """The next, the next whole tiles, and one well past them."""
    return [count + 1, *((count // tile + 1) * tile for tile in (8, 16, 64)), count + 64]


def _feature_steps(p: Problem, scope: Scope) -> Iterator[Changes]:
    for feature, (without, with_it) in feature_changes(p, scope).items():
        if feature in scope.features:
            yield without if feature in p.features else with_it
