"""The spatial axes. Each is drawn as that of an ordinary convolution; a transposed one exchanges its two ends."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from conformance.integers import ceil_div
from conformance.problem.window import Window, same_padding
from conformance.sources.strategies.choices import Choices, table, weighted
from conformance.sources.strategies.counts import EXTENTS, Room

_FILTERS = table((12, (1,)), (19, (2,)), (29, (3,)), (29, range(4, 8)), (8, range(8, 18)), (3, range(18, 34)))
_STEPS = weighted((4, 1), (8, 2), (4, 3), (2, 4), (1, 5), (1, 7), (1, 8))


class Style(NamedTuple):
    """What a problem uses at all. A special-case kernel is chosen only when every axis does without something."""

    pointwise: bool
    strided: bool
    dilated: bool
    padded: bool
    uneven: bool
    tidy: bool  # whether the strides divide the image, as they do in networks

    @classmethod
    def draw(cls, choose: Choices) -> Self:
        pointwise = choose.one_in(4)
        # A 1x1 filter has kernels of its own, which take a stride but seldom a dilation or padding.
        dilated = choose.one_in(8 if pointwise else 3)
        padded = choose.one_in(4) if pointwise else not choose.one_in(4)
        strided = not choose.one_in(3) if pointwise else choose.one_in(2)
        return cls(pointwise, strided, dilated, padded, uneven=choose.one_in(3), tidy=choose.one_in(2))


def _least_size(window: Window) -> int:
    return max(window.size_for(1), 1)


def _cost(window: Window, size: int) -> int:
    """This axis's factor in the multiply-adds or in the elements, with output padding, whichever is more."""
    return max(window.out_for(size) * window.filter, size + window.dilation - 1)


def _least_cost(window: Window) -> int:
    return _cost(window, _least_size(window))


def draw_windows(choose: Choices, room: Room, style: Style, rank: int, pins: Mapping[str, Any]) -> list[Window]:
    """Takes from the room what each window costs on its smallest input."""
    axes = [{key: pin[axis] if isinstance(pin, tuple) else pin for key, pin in pins.items()} for axis in range(rank)]
    if choose.one_in(4) and all(axis == axes[0] for axis in axes):
        return [_affordable_window(choose, room, style, axes[0], times=rank)] * rank
    order = choose.shuffled(range(rank))
    windows = {axis: _affordable_window(choose, room, style, axes[axis]) for axis in order}
    return [windows[axis] for axis in range(rank)]


def _affordable_window(choose: Choices, room: Room, style: Style, pins: Mapping[str, Any], times: int = 1) -> Window:
    most = room.most(times)
    window = _window(choose, style, pins, most)
    if _least_cost(window) > most * pins.get("filter", 1):
        window = _window(choose, style._replace(dilated=False, padded=False), pins, most)
    room.take((_least_cost(window) // pins.get("filter", 1)) ** times)
    return window


def _window(choose: Choices, style: Style, pins: Mapping[str, Any], most: int) -> Window:
    widest = 1 if style.pointwise else min(most, pins.get("size", most))
    filter = pins.get("filter") or choose.pick_up_to(widest, _FILTERS)
    stride = pins.get("stride") or (_stride(choose, filter) if style.strided else 1)
    dilation = pins.get("dilation") or (choose.pick(_STEPS) if style.dilated else 1)
    reach = Window(filter, stride, dilation).reach
    if pins.get("pad") == "same":
        return Window(filter, stride, dilation, (reach - 1) // 2, reach // 2)
    before = pins.get("pad", "any")
    is_free = before == "any"
    if isinstance(before, str):
        before = _pad(choose, reach) if style.padded else 0
    after = _pad(choose, reach) if is_free and style.padded and style.uneven else before
    return Window(filter, stride, dilation, before, pins.get("pad_after", after))


def _stride(choose: Choices, filter: int) -> int:
    return filter + choose.below(2) if choose.one_in(6) else choose.pick(_STEPS)


def _pad(choose: Choices, reach: int) -> int:
    """None, the usual amounts, and so much that whole windows see only padding."""
    within, past = choose.below(reach), reach + choose.below(8)
    return choose.pick((0, 1, reach // 2, reach // 2, within, within, reach - 1, reach, past))


def draw_size(choose: Choices, room: Room, style: Style, window: Window, times: int = 1) -> int:
    """An input extent that suits the window, for so many axes."""
    least, most = _least_size(window), room.most(times) * _least_cost(window)
    count = choose.pick_up_to(most // max(window.filter, window.stride), EXTENTS)
    remainder = choose.below(window.stride)
    small = (least + remainder, window.filter, window.reach)
    wish = choose.pick((1, *small, *[max(count, least)] * 5, *[window.size_for(count) + remainder] * 7))
    if style.tidy:
        wish += -wish % window.stride
    size = wish if wish >= least and _cost(window, wish) <= most else least
    room.take(ceil_div(_cost(window, size), _least_cost(window)) ** times)
    return size


def geometry(
    choose: Choices, windows: list[Window], sizes: list[int], transposed: bool, pins: Mapping[str, Any]
) -> dict[str, Any]:
    """The fields of a problem with these axes."""
    filter, stride, dilation, before, after = zip(*windows, strict=True)
    size, output_pad = tuple(sizes), None
    if transposed:
        size = tuple(window.out_for(size) for window, size in zip(windows, sizes, strict=True))
        output_pad = tuple(_output_pad(choose, window, size) for window, size in zip(windows, sizes, strict=True))
    size = pins.get("size", size)
    if pins.get("pad") == "same":
        before, after = same_padding(size, filter, stride, dilation, output_pad)
    return {
        "size": size,
        "filter": filter,
        "stride": stride,
        "dilation": dilation,
        "pad_before": before,
        "pad_after": pins.get("pad_after", after),
        "transposed": transposed,
        "output_pad": output_pad or (),
    }


def _output_pad(choose: Choices, window: Window, size: int) -> int:
    """The remainder that the stride leaves. A dilation allows more."""
    remainder = window.remainder(size)
    return choose.between(remainder, window.dilation - 1) if window.dilation > window.stride else remainder
