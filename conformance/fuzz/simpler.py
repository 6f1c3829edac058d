"""The steps by which a problem shrinks. A move is a run of changes to one thing, the boldest first."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from conformance.fuzz.edits import AXIS_DEFAULTS, VIEWS, Changes, keeping_out, on_axes, refitted, with_groups
from conformance.problem import DIRECTIONS, Layout, Link, PostOp, Problem, Scope
from conformance.problem.postops import POST_OPS

Move = Iterable[Changes]

_AXIS_FIELDS = (("size",), ("filter",), ("pad_before", "pad_after"), ("dilation",), ("stride",))
_LONE_AXIS_FIELDS = (*_AXIS_FIELDS, ("pad_after",), ("pad_before",), ("output_pad",))
_RUNGS = frozenset({0, 1, 2, 3, 4, 5, 6, 7, *(2**power + step for power in range(3, 40) for step in (0, 1))})


def complexity(p: Problem, scope: Scope) -> tuple[object, ...]:
    """Every step lowers this, so shrinking ends, and problems that are alike tend to end at one id."""
    views = [stride for field in VIEWS for stride in getattr(p, field) or ()]
    numbers = [p.n, p.c, p.k, p.groups, *(value for field in AXIS_DEFAULTS for value in getattr(p, field))]
    signature = [pair for pair in scope.signatures if pair[0] == p.direction].index((p.direction, p.signature))
    kind = (DIRECTIONS.index(p.direction), signature, len(set(p.layout)), p.layout.x != "nchw")
    memory = (len(views), sum(views) + sum(p.offsets))
    return (len(p.features), len(p.post_ops), p.rank, sum(numbers), memory, kind, len(p.id), p.id)


def moves(p: Problem, scope: Scope) -> list[Move]:
    """Those that save the most work come first."""
    every_axis = range(p.rank)
    return [
        _features(p),
        _chain(p),
        ({"n": n} for n in _below(p.n, scope, "n")),
        _groups(p, scope),
        *(_channels(p, scope, keys) for keys in ("ck", "c", "k")),
        *(_along(p, scope, fields, every_axis) for fields in _AXIS_FIELDS),
        *(_along(p, scope, fields, [axis]) for fields in _LONE_AXIS_FIELDS for axis in every_axis),
        _signatures(scope),
        ({"layout": layout} for layout in sorted(scope.layouts, key=lambda layout: len(set(layout)))),
        _offsets(p),
        *(_view(p, field) for field in VIEWS),
    ]


def _below(value: int, scope: Scope, key: str, least: int = 1) -> list[int]:
    """Smaller values, ascending: those at which tiles end, those of `only`, and the steps of a bisection."""
    pins = [pin if isinstance(pin, tuple) else (pin,) for pin in scope.only.get(key, ()) if not isinstance(pin, str)]
    nearer = {value - 2**power for power in range(value.bit_length())}
    return sorted(rung for rung in _RUNGS.union(nearer, *pins) if least <= rung < value)


def _features(p: Problem) -> Iterator[Changes]:
    plain: Changes = {"post_ops": (), "link": None, "flipped": False, "offsets": (0, 0, 0), **dict.fromkeys(VIEWS)}
    yield plain
    if "strided" in p.features:
        yield from ({**plain, "layout": Layout.parse(name)} for name in ("nchw", "nhwc"))
    yield from ({field: value} for field, value in plain.items())
    if p.transposed:
        yield {"transposed": False, "direction": p.plain.direction, "c": p.k, "k": p.c, "size": p.out}
        yield {"transposed": False}


def _chain(p: Problem) -> Iterator[Changes]:
    for index, op in enumerate(p.post_ops):
        for stand_in in ((), (PostOp(op.kind, POST_OPS[op.kind]),), (replace(op, axes=op.axes[1:]),)):
            yield {"post_ops": (*p.post_ops[:index], *stand_in, *p.post_ops[index + 1 :])}
    if p.link:
        yield from ({"link": link} for link in (Link(), Link(p.link.type), Link(None, p.link.layout)))


def _groups(p: Problem, scope: Scope) -> Iterator[Changes]:
    for groups in _below(p.groups, scope, "groups"):
        yield with_groups(p, groups)
        yield {"groups": groups}


def _channels(p: Problem, scope: Scope, keys: str) -> Iterator[Changes]:
    for channels in _below(min(getattr(p, key) for key in keys) // p.groups, scope, keys[0]):
        yield dict.fromkeys(keys, channels * p.groups)


def _along(p: Problem, scope: Scope, fields: tuple[str, ...], axes: range | list[int]) -> Iterator[Changes]:
    largest = max(getattr(p, field)[axis] for field in fields for axis in axes)
    for value in _below(largest, scope, fields[0].removesuffix("_before"), AXIS_DEFAULTS[fields[0]]):
        changes = on_axes(p, fields, axes, value)
        if fields != ("size",):
            yield keeping_out(p, changes)
        yield changes


def _signatures(scope: Scope) -> Iterator[Changes]:
    for direction, signature in sorted(scope.signatures, key=lambda pair: DIRECTIONS.index(pair[0])):
        yield {"direction": direction, "signature": signature}


def _offsets(p: Problem) -> Iterator[Changes]:
    for index, offset in enumerate(p.offsets):
        for smaller in range(min(offset, 8)):
            yield {"offsets": (*p.offsets[:index], smaller, *p.offsets[index + 1 :])}


def _view(p: Problem, field: str) -> Iterator[Changes]:
    if not (strides := getattr(p, field)):
        return
    shape = p.shape(VIEWS[field])
    for name in ("nchw", "nhwc"):
        yield {field: None, "layout": Layout.of(*p.layout._replace(**{VIEWS[field]: name}))}
    yield from ({field: refitted(strides, shape, shape, gap)} for gap in (0, 1, 2, 4, 8))
    for axis in range(len(shape)):
        yield {field: (*strides[:axis], 1, *strides[axis + 1 :])}
