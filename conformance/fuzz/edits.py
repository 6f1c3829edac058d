"""Changes to a problem that leave it valid, and within a scope."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

from conformance.errors import InvalidProblem
from conformance.problem import Problem, Scope, Shape
from conformance.problem.window import Window, same_padding

Changes = Mapping[str, Any]  # new values for fields of a problem

AXIS_DEFAULTS = {"size": 1, "filter": 1, "stride": 1, "dilation": 1, "pad_before": 0, "pad_after": 0, "output_pad": 0}
VIEWS = {"x_strides": "x", "w_strides": "w", "y_strides": "y"}
_WINDOW = ("filter", "stride", "dilation", "pad_before", "pad_after")


def edited(p: Problem, changes: Changes, scope: Scope) -> Problem | None:
    """The changed problem, with whatever depends on the changes fitted to them. None if the scope has no such one."""
    try:
        packed = p.replace(**dict.fromkeys(VIEWS) | _with_dependents(p, changes, scope))
        views = {
            field: refitted(strides, p.shape(role), packed.shape(role))
            for field, role in VIEWS.items()
            if field not in changes and (strides := getattr(p, field))
        }
        q = packed.replace(**views) if views else packed
    except InvalidProblem:
        return None
    return q if q in scope else None


def _with_dependents(p: Problem, changes: Changes, scope: Scope) -> dict[str, Any]:
    new = {field: getattr(p, field) for field in (*AXIS_DEFAULTS, "transposed", "direction", "post_ops")}
    new.update(changes)
    most = (max(steps) - 1 if new["transposed"] else 0 for steps in zip(new["stride"], new["dilation"], strict=True))
    new["output_pad"] = tuple(map(min, new["output_pad"], most))
    if new["direction"] not in ("fwd", "dgrad") or not new["post_ops"]:
        new |= {"post_ops": (), "link": None}
    if scope.only.get("pad") == ("same",):
        output_pad = new["output_pad"] if new["transposed"] else None
        pads = same_padding(new["size"], new["filter"], new["stride"], new["dilation"], output_pad)
        new["pad_before"], new["pad_after"] = pads
    return new


def refitted(strides: Shape, old: Shape, new: Shape, widest_gap: int | None = None) -> Shape:
    """Strides for a new shape, with the same order of axes and the same gaps between them."""
    if len(old) != len(new):
        raise InvalidProblem("a view keeps its rank")
    fitted, old_reach, new_reach = list(strides), 1, 1
    for axis in sorted(range(len(old)), key=lambda axis: (strides[axis], old[axis])):
        if old[axis] > 1 or new[axis] > 1:
            gap = max(strides[axis] - old_reach, 0)
            fitted[axis] = new_reach + (gap if widest_gap is None else min(gap, widest_gap))
            old_reach = strides[axis] * old[axis] if old[axis] > 1 else old_reach
            new_reach = fitted[axis] * new[axis]
    return tuple(fitted)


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
