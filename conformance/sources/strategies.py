"""Random problems within a scope, biased to where bugs live. One generator serves both Hypothesis and the fuzzer.

Every decision goes through `Choices`, where 0 gives the simplest outcome, which is how Hypothesis shrinks. The work
of a problem is a product, so each count that is drawn divides what is left of a `Budget`.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any, NamedTuple, Self, TypeVar

from conformance.errors import InputError, InvalidProblem
from conformance.integers import ceil_div
from conformance.problem import Layout, Link, PostOp, Problem, Scope, Shape
from conformance.problem.conditions import SAME, alias
from conformance.problem.fitting import fit
from conformance.problem.postops import AXES, BROADCAST, POST_OPS
from conformance.problem.properties import LAUNCH_LIMITS, SHAPES, TILES
from conformance.problem.quantization import CHANNEL, NONE, TENSOR, Granularity
from conformance.problem.scope import parse_only
from conformance.problem.shape import per_axis
from conformance.problem.types import FP32, FP64, INT32
from conformance.problem.window import AUTO_PADS, PAD_MODES, Window, same_padding, widest_padding

T = TypeVar("T")


class Choices:
    def __init__(self, below: Callable[[int], int]) -> None:
        """`below(n)` returns a whole number from 0 to n - 1."""
        self.below = below

    @classmethod
    def seeded(cls, *key: object) -> Self:
        # Of Random's methods, only `random` is promised to give the same numbers in every Python.
        uniform = Random(repr(key)).random
        return cls(lambda n: int(uniform() * n))

    def between(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1)

    def one_in(self, n: int) -> bool:
        return self.below(n) == n - 1

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def pick_up_to(self, most: int, ascending: Sequence[int]) -> int:
        """One of the numbers of a `table` that do not pass `most`, or else 1."""
        fitting = bisect_right(ascending, most)
        return ascending[self.below(fitting)] if fitting else 1

    def shuffled(self, options: Iterable[T]) -> list[T]:
        left = list(options)
        return [left.pop(self.below(len(left))) for _ in range(len(left))]


def weighted(*options: tuple[int, T]) -> tuple[T, ...]:
    """Options to `pick` from, each as often as its weight."""
    return tuple(option for weight, option in options for _ in range(weight))


def table(*shares: tuple[int, Sequence[int]]) -> tuple[int, ...]:
    """Numbers to pick from, in which each run has about its percentage. Sorted, so that less chosen is less drawn."""
    repeats = ((max(round(5 * percent / len(run)), 1), number) for percent, run in shares for number in run)
    return tuple(sorted(weighted(*repeats)))


_ONE = (1,)
_FEW = (2, 3, 4)
_ANY = range(2, 41)
_TILE_EDGES = tuple(tile + step for tile in TILES for step in (-1, 0, 1))
_WHOLE_VECTORS = (8, 8, 16, 16, 16, 24, 32, 32, 40, 48, 64, 80, 96, 128, 192, 256, 512)
_MANY = (41, 45, 49, 50, 56, 60, 70, 75, 90, 100, 112, 130, 150, 200, 224, 300, 511, 513, 1023, 1024, 1025, 4097)

BATCHES = table((25, _ONE), (60, _FEW), (8, _ANY), (7, _TILE_EDGES))
CHANNELS = table((14, _ONE), (18, _FEW), (16, _ANY), (21, _TILE_EDGES), (27, _WHOLE_VECTORS), (4, _MANY))
GROUPS = table((72, _FEW), (16, _ANY), (12, _TILE_EDGES))
EXTENTS = table((24, _FEW), (42, _ANY), (21, _TILE_EDGES), (4, _WHOLE_VECTORS), (9, _MANY))


class Budget:
    """What is left of the work budget. Work is a product, so each count divides it."""

    def __init__(self, choose: Choices, left: int) -> None:
        self._choose = choose
        self._left = max(left, 1)

    def take(self, factor: int) -> None:
        self._left = max(self._left // factor, 1)

    def most(self, times: int = 1) -> int:
        """The largest factor that can be taken so many times."""
        return int(self._left ** (1 / times))

    def count(self, counts: tuple[int, ...], times: int = 1) -> int:
        """Draws a count from the table, and takes it so many times."""
        count = self._choose.pick_up_to(self.most(times), counts)
        self.take(count**times)
        return count


_GROUPINGS: tuple[Any, ...] = weighted((11, 1), (4, "grouped"), (3, "depthwise"), (2, "multiplier"))


def _draw_channels(choose: Choices, budget: Budget, fixed: Mapping[str, Any]) -> dict[str, int]:
    """`groups`, `c` and `k`. `fixed` has the values that are already settled."""
    grouping = fixed.get("groups") or choose.pick(_GROUPINGS)
    groups = grouping if isinstance(grouping, int) else _groups(choose, budget, grouping, fixed)
    per_group = {key: max(fixed[key] // groups, 1) for key in "ck" if key in fixed}
    if grouping == "depthwise":
        per_group = {"c": 1, "k": 1} | per_group
    elif grouping == "multiplier":
        per_group = {"c": 1} | per_group
    elif not per_group and choose.one_in(5):
        per_group = dict.fromkeys("ck", budget.count(CHANNELS, times=2))
    for key in choose.shuffled("ck"):
        if key not in per_group:
            per_group[key] = budget.count(CHANNELS)
    return {"groups": groups, "c": groups * per_group["c"], "k": groups * per_group["k"]}


def _groups(choose: Choices, budget: Budget, grouping: str, fixed: Mapping[str, Any]) -> int:
    common = math.gcd(fixed.get("c", 0), fixed.get("k", 0))
    if not common:
        return budget.count(GROUPS if grouping == "grouped" else CHANNELS)
    if grouping == "grouped" or (grouping == "multiplier" and "c" not in fixed):
        return choose.pick([groups for groups in range(1, min(common, 64) + 1) if common % groups == 0])
    return common


_FILTERS = table((12, (1,)), (19, (2,)), (29, (3,)), (29, range(4, 8)), (8, range(8, 18)), (3, range(18, 34)))
_STEPS = weighted((4, 1), (8, 2), (4, 3), (2, 4), (1, 5), (1, 7), (1, 8))


class Style(NamedTuple):
    """What a problem uses at all. A special-case kernel is chosen only when every axis does without something."""

    pointwise: bool
    strided: bool
    dilated: bool
    padded: bool
    uneven: bool
    divisible: bool  # whether the strides divide the image, as they do in networks

    @classmethod
    def draw(cls, choose: Choices) -> Self:
        pointwise = choose.one_in(4)
        # A 1x1 filter has kernels of its own, which take a stride but seldom a dilation or padding.
        dilated = choose.one_in(8 if pointwise else 3)
        padded = choose.one_in(4) if pointwise else not choose.one_in(4)
        strided = not choose.one_in(3) if pointwise else choose.one_in(2)
        return cls(pointwise, strided, dilated, padded, uneven=choose.one_in(3), divisible=choose.one_in(2))


def _least_size(window: Window) -> int:
    return max(window.size_for(1), 1)


def _cost(window: Window, size: int) -> int:
    """This axis's factor in the multiply-adds or in the elements, with output padding, whichever is more."""
    return max(window.out_for(size) * window.filter, size + window.dilation - 1)


def _least_cost(window: Window) -> int:
    return _cost(window, _least_size(window))


def _draw_windows(choose: Choices, budget: Budget, style: Style, rank: int, fixed: Mapping[str, Any]) -> list[Window]:
    """Takes from the budget what each window costs on its smallest input."""
    axes = [
        {key: value[axis] if isinstance(value, tuple) else value for key, value in fixed.items()}
        for axis in range(rank)
    ]
    if choose.one_in(4) and all(axis == axes[0] for axis in axes):
        return [_affordable_window(choose, budget, style, axes[0], times=rank)] * rank
    order = choose.shuffled(range(rank))
    windows = {axis: _affordable_window(choose, budget, style, axes[axis]) for axis in order}
    return [windows[axis] for axis in range(rank)]


def _affordable_window(
    choose: Choices, budget: Budget, style: Style, fixed: Mapping[str, Any], times: int = 1
) -> Window:
    most = budget.most(times)
    window = _window(choose, style, fixed, most)
    if _least_cost(window) > most * fixed.get("filter", 1):
        window = _window(choose, style._replace(dilated=False, padded=False), fixed, most)
    budget.take((_least_cost(window) // fixed.get("filter", 1)) ** times)
    return window


def _window(choose: Choices, style: Style, fixed: Mapping[str, Any], most: int) -> Window:
    widest = 1 if style.pointwise else min(most, fixed.get("size", most))
    filter = fixed.get("filter") or choose.pick_up_to(widest, _FILTERS)
    stride = fixed.get("stride") or (_stride(choose, filter) if style.strided else 1)
    dilation = fixed.get("dilation") or (choose.pick(_STEPS) if style.dilated else 1)
    reach = Window(filter, stride, dilation).reach
    if fixed.get("pad") == "same":
        return Window(filter, stride, dilation, (reach - 1) // 2, reach // 2)
    before = fixed.get("pad", "any")
    is_free = before == "any"
    if isinstance(before, str):
        before = _pad(choose, reach) if style.padded else 0
    after = _pad(choose, reach) if is_free and style.padded and style.uneven else before
    return Window(filter, stride, dilation, before, fixed.get("pad_after", after))


def _stride(choose: Choices, filter: int) -> int:
    return filter + choose.below(2) if choose.one_in(6) else choose.pick(_STEPS)


def _pad(choose: Choices, reach: int) -> int:
    """None, the usual amounts, and so much that whole windows see only padding."""
    within, past = choose.below(reach), reach + choose.below(8)
    return choose.pick((0, 1, reach // 2, reach // 2, within, within, reach - 1, reach, past))


def _draw_size(choose: Choices, budget: Budget, style: Style, window: Window, times: int = 1) -> int:
    """An input extent that suits the window, for so many axes."""
    least, most = _least_size(window), budget.most(times) * _least_cost(window)
    count = choose.pick_up_to(most // max(window.filter, window.stride), EXTENTS)
    remainder = choose.below(window.stride)
    small = (least + remainder, window.filter, window.reach)
    wish = choose.pick((1, *small, *[max(count, least)] * 5, *[window.size_for(count) + remainder] * 7))
    if style.divisible:
        wish += -wish % window.stride
    size = wish if wish >= least and _cost(window, wish) <= most else least
    budget.take(ceil_div(_cost(window, size), _least_cost(window)) ** times)
    return size


def geometry(
    choose: Choices, windows: list[Window], sizes: list[int], transposed: bool, fixed: Mapping[str, Any]
) -> dict[str, Any]:
    """The fields of a problem with these axes."""
    filter, stride, dilation, before, after = zip(*windows, strict=True)
    size, output_pad = tuple(sizes), None
    if transposed:
        size = tuple(window.out_for(size) for window, size in zip(windows, sizes, strict=True))
        output_pad = tuple(_output_pad(choose, window, size) for window, size in zip(windows, sizes, strict=True))
    size = fixed.get("size", size)
    if fixed.get("pad") == "same":
        before, after = same_padding(size, filter, stride, dilation, output_pad)
    return {
        "size": size,
        "filter": filter,
        "stride": stride,
        "dilation": dilation,
        "pad_before": before,
        "pad_after": fixed.get("pad_after", after),
        "transposed": transposed,
        "output_pad": output_pad or (),
    }


def _output_pad(choose: Choices, window: Window, size: int) -> int:
    """The remainder that the stride leaves. A dilation allows more."""
    remainder = window.remainder(size)
    return choose.between(remainder, window.dilation - 1) if window.dilation > window.stride else remainder


_OFFSETS = (0, 1, 1, 2, 3, 4, 7, 8)
_PARAMETERS = {
    "sum": ((0.5,), (-2.0,)),
    "leaky_relu": ((0.25,), (2.0,)),
    "clip": ((-1.0, 1.0), (0.5, 2.0)),
    "linear": ((2.0, 1.0), (-0.5, 0.0), (0.3, -1.7)),
    **dict.fromkeys(("elu", "softplus", "swish"), ((0.5,), (1.7,))),
    **dict.fromkeys(("hardsigmoid", "hardswish"), ((0.2, 0.5), (0.5, 0.25))),
}
# Those of cuDNN and oneDNN, and then a block that is no power of two and another order of the outer axes.
_BLOCKED = (
    *("nchw4c", "nchw32c", "nchw8c/oihw8i8o/nchw8c", "nchw16c/oihw16i16o/nchw16c", "nchw16c/iohw16o16i/nchw16c"),
    *("nchw/ohwi8o/nchw8c", "nchw/ohwi16o/nchw16c", "nchw8c/oihw8g/nchw8c", "nchw16c/oihw16g/nchw16c"),
    *("nchw16c/oihw8i16o2i/nchw16c", "nhwc/oihw2i8o4i/nhwc", "nhwc/oihw4i16o4i/nhwc", "nchw4n4c", "chwn3n"),
)
_GRANULARITIES = weighted((2, ""), (3, TENSOR), (1, CHANNEL))


def _add_features(choose: Choices, p: Problem, scope: Scope) -> Problem:
    def uses(feature: str, one_in: int) -> bool:
        return feature in scope.features and choose.one_in(one_in)

    if uses("pad-mode", 2):
        p = _with_pad_mode(choose, p, scope)
    elif uses("cropped", 3):
        p = _cropped(choose, p)
    if scope.takes_any_blocks and choose.one_in(3) and scope.has_layout(layout := Layout.parse(choose.pick(_BLOCKED))):
        p = p.replace(layout=layout)
    changes: dict[str, Any] = {}
    if p.direction == "fwd" and p.signature.accumulator == INT32 and "quantized" in scope.features:
        changes |= {} if choose.one_in(4) else _quantization(choose, scope)
    if uses("flipped", 4):
        changes["flipped"] = True
    if uses("offset", 5):
        changes["offsets"] = tuple(choose.pick(_OFFSETS) for _ in "xwy")
    if uses("strided", 4):
        roles = choose.pick(("x", "w", "y", "xy", "xwy"))
        changes |= {f"{role}_strides": _strides(choose, p.shape(role), getattr(p.layout, role)) for role in roles}
    if p.direction in ("fwd", "dgrad") and uses("post-ops", 2):
        changes["post_ops"] = chain = _chain(choose, scope.post_ops)
        if changes.get("scales") and "bias" in scope.post_ops and choose.one_in(4):
            changes["post_ops"] = (PostOp("bias", type=INT32), *chain)
        if chain and not (changes.get("scales") or changes.get("zero_points")) and uses("linked", 2):
            wide = FP64 if p.output.type == FP64 else FP32
            changes["link"] = Link(choose.pick((None, None, wide)), choose.pick((None, None, "nchw", "nhwc")))
    return p.replace(**changes) if changes else p


def _listed(choose: Choices, scope: Scope, key: str, others: Sequence[T]) -> T:
    """One of the values that `only` lists, if it does."""
    return choose.pick(next(iter(scope.only.choices(key)), others))


def _with_pad_mode(choose: Choices, p: Problem, scope: Scope) -> Problem:
    if p.transposed or not any(p.pad_before + p.pad_after) or choose.one_in(4):
        p = p.replace(auto_pad=_listed(choose, scope, "auto_pad", AUTO_PADS[1:]))
        if p.transposed or not choose.one_in(4):
            return p
    mode = _listed(choose, scope, "pad_mode", PAD_MODES[1:])
    widest = [widest_padding(mode, size) for size in p.size]
    before, after = (tuple(int(pad) for pad in map(min, pads, widest)) for pads in (p.pad_before, p.pad_after))
    return p.replace(pad_mode=mode, pad_before=before, pad_after=after)


def _cropped(choose: Choices, p: Problem) -> Problem:
    """The input grows by what is cut off, or a transposed convolution's output does."""
    before, after = (
        tuple(choose.pick((pad, pad, -1, -1, -2, -stride)) for pad, stride in zip(pads, p.stride, strict=True))
        for pads in (p.pad_before, p.pad_after)
    )
    ends = zip(p.size, p.windows, before, after, strict=True)
    size = tuple(size + window.before + window.after - low - high for size, window, low, high in ends)
    return p.replace(pad_before=before, pad_after=after, size=p.size if p.transposed else size)


def _quantization(choose: Choices, scope: Scope) -> dict[str, Granularity]:
    scales = Granularity(choose.pick(("", TENSOR)), choose.pick(("", TENSOR, CHANNEL)), choose.pick(_GRANULARITIES))
    zero_points = Granularity(*(choose.pick(_GRANULARITIES) for _ in "xwy"))
    usual = (Granularity(TENSOR, CHANNEL, TENSOR), Granularity(x=TENSOR, y=TENSOR))
    return {
        "scales": _listed(choose, scope, "scales", (NONE, usual[0], scales, scales)),
        "zero_points": _listed(choose, scope, "zero_points", (NONE, usual[1], zero_points, zero_points)),
    }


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
    if kind not in BROADCAST:
        return PostOp(kind, parameters)
    return PostOp(kind, axes=choose.pick(("", "c", AXES, "".join(axis for axis in AXES if choose.one_in(2)))))


DEFAULT_WORK = 2**21
_SHARES_OF_WORK = weighted((2, 64), (4, 8), (2, 1))  # divisors: most problems are small, and so quick
_LEAST_BUDGET = 512  # left to the free values where those of `only` use up the budget
_WORK_OF_A_GROUP = 64  # libraries loop over groups, so 65,536 of them take seconds
_ATTEMPTS = 200
_NAMED = (("groups", "depthwise"), ("groups", "multiplier"), ("pad", "even"))


class Space:
    """`work` bounds a problem's multiply-adds, unless the values of `only` are too large for that."""

    def __init__(self, scope: Scope, work: int = DEFAULT_WORK) -> None:
        if work < 1:
            raise InputError(f"the work budget must be at least 1, not {work}")
        self.scope, self.work = scope, work
        # The bias gradient has no window, so there is less in it to get wrong.
        self._signatures = weighted(*((1 if pair[0] == "bgrad" else 5, pair) for pair in scope.signatures))
        uniform = [layout for layout in scope.layouts if layout.is_uniform]
        mixed = [layout for layout in scope.layouts if layout not in uniform]
        self._layouts: list[list[Layout]] = [layouts for layouts in (uniform, uniform, mixed) if layouts]
        self._fixed = {rank: fixed for rank in sorted(scope.ranks) if all((fixed := _fixed_at(scope, rank)).values())}
        self._ranks = weighted(*((2 if rank == 2 else 1, rank) for rank in self._fixed))
        if not self._ranks:
            raise InputError("no problem can be drawn: the values of `only` suit none of the ranks")

    def draw(self, choose: Choices) -> Problem:
        for _ in range(_ATTEMPTS):
            if p := self.attempt(choose):
                return p
        raise InputError("no problem can be drawn: the values of `only` do not fit together")

    def attempt(self, choose: Choices) -> Problem | None:
        """None in the rare case that values of `only` clash, or that drawn strides spell an undeclared layout.

        The values that `only` lists are drawn as such. Its other terms are met by moving the problem.
        """
        try:
            plain = self._convolution(choose)
            p = _add_features(choose, plain, self.scope)
        except InvalidProblem:
            return None
        if p.out != plain.out and p.plain.multiply_adds > max(self.work, plain.plain.multiply_adds):  # by auto_pad
            return None
        return p if p in self.scope else fit(p, self.scope, self.work)

    def _convolution(self, choose: Choices) -> Problem:
        direction, signature = choose.pick(self._signatures)
        layout = choose.pick(choose.pick(self._layouts))
        rank = choose.pick(self._ranks)
        transposed = "transposed" in self.scope.features and choose.one_in(4)
        fixed = {key: choose.pick(values) for key, values in self._fixed[rank].items()}
        fixed_work = _work_of(fixed)
        left = max(self.work // choose.pick(_SHARES_OF_WORK) // fixed_work, min(self.work, _LEAST_BUDGET))
        if "pad_after" in fixed:
            fixed.setdefault("pad", "even")
        if choose.one_in(20) and choose.one_in(20) and (limit := self._launch_limit(choose, rank, fixed)):
            fixed, left = fixed | limit, min(self.work // fixed_work // LAUNCH_LIMITS[-1], 8)
        fields = _draw_sizes(choose, Budget(choose, left), rank, transposed, fixed)
        return Problem(direction=direction, signature=signature, layout=layout, **fields)

    def _launch_limit(self, choose: Choices, rank: int, fixed: Mapping[str, Any]) -> dict[str, Any]:
        """Fixes one axis near the 16-bit limit of a launch's grid."""
        count = choose.pick(LAUNCH_LIMITS)
        one_row = {"size": (1,) * (rank - 1) + (count,), "stride": (1,) * rank, "pad": (0,) * rank}
        channels = ({"c": count, "groups": 1}, {"k": count, "groups": 1}, {"groups": count})
        limits: list[dict[str, Any]] = [{"n": count}, *channels, one_row]
        limit = choose.pick(limits)
        work = count * _work_of(fixed) * (_WORK_OF_A_GROUP if limit.get("groups") == count else 1)
        return limit if work <= self.work and fixed.keys().isdisjoint({"c", "k", *limit}) else {}


def _fixed_at(scope: Scope, rank: int) -> dict[str, list[Any]]:
    """The values that `only` lists and that suit the rank: numbers, with one for each axis, and names."""
    names = {alias(key, word): word for key, word in _NAMED} | {SAME: SAME}
    fixed = {}
    for key in ("n", "c", "k", "groups", "size", "filter", "stride", "dilation", "pad", "pad_after"):
        listed = next((values for values in scope.only.choices(key) if all(_is_drawn(v, names) for v in values)), ())
        numbers = [tuple(map(int, v)) for v in listed if v not in names and len(v) in (1, rank)]
        words = weighted(*((7 if names[v] == "even" else 1, names[v]) for v in listed if v in names))  # "even" is many
        if listed:
            fixed[key] = [*(per_axis(each, rank) if key in SHAPES else each[0] for each in numbers), *words]
    return fixed


def _is_drawn(value: Any, names: Mapping[Any, str]) -> bool:
    return value in names or type(value) is tuple


def _work_of(fixed: Mapping[str, Any]) -> int:
    counts = [fixed[key] for key in ("n", "c", "k", "groups") if isinstance(fixed.get(key), int)]
    return math.prod((*counts, *fixed.get("size", ()), *fixed.get("filter", ())))


def _draw_sizes(
    choose: Choices, budget: Budget, rank: int, transposed: bool, fixed: Mapping[str, Any]
) -> dict[str, Any]:
    """The parts draw in a random order, since the first has the largest budget."""
    style = Style.draw(choose)
    windows = _draw_windows(choose, budget, style, rank, fixed)
    fields: dict[str, Any] = {}
    for part in choose.shuffled(("channels", "image", "batch")):
        if part == "channels":
            fields |= _draw_channels(choose, budget, fixed)
        elif part == "image":
            fields |= geometry(choose, windows, _draw_image(choose, budget, style, windows, fixed), transposed, fixed)
        else:
            fields["n"] = fixed.get("n") or budget.count(BATCHES)
    return fields


def _draw_image(
    choose: Choices, budget: Budget, style: Style, windows: list[Window], fixed: Mapping[str, Any]
) -> list[int]:
    if "size" in fixed:
        return list(fixed["size"])
    if len(set(windows)) == 1 and choose.one_in(2):
        return [_draw_size(choose, budget, style, windows[0], times=len(windows))] * len(windows)
    sizes = {axis: _draw_size(choose, budget, style, windows[axis]) for axis in choose.shuffled(range(len(windows)))}
    return [sizes[axis] for axis in range(len(windows))]


def narrow(scope: Scope, **words: Any) -> Scope:
    """The part of a scope that has these words of `Scope.of`."""
    directions = None if isinstance(words.get("signature"), Mapping) else scope.directions
    only = parse_only(words.pop("only", None))
    asked = Scope.of(**dict[str, Any](direction=directions) | words)
    signatures = [pair for pair in scope.signatures if pair[0] in asked.directions]
    narrowed = replace(
        scope,
        signatures=tuple(pair for pair in signatures if "signature" not in words or pair in asked.signatures),
        layouts=tuple(filter(scope.has_layout, asked.layouts)) if "layout" in words else scope.layouts,
        ranks=tuple(rank for rank in scope.ranks if "rank" not in words or rank in asked.ranks),
        features=scope.features & asked.features if "features" in words else scope.features,
    )
    if not (narrowed.signatures and narrowed.layouts and narrowed.ranks):
        asked_for = ", ".join(f"{key} {value}" for key, value in words.items())
        raise InputError(f"the engine declares no problem with {asked_for}")
    return narrowed.where(only)
