"""Layouts: the named ways to pack a tensor, at any rank."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from conformance.errors import InputError, unknown
from conformance.problem.shape import Shape

LAYOUTS = ("nchw", "nhwc", "gnchw", "gnhwc")
_SPELLINGS = {
    "nchw": "ncw ncl ncdhw ngcw ngchw ngcdhw kcyx kcrs oihw gkcyx channels_first",
    "nhwc": "nwc nlc ndhwc nwgc nhwgc ndhwgc kyxc krsc ohwi gkyxc channels_last",
    "gnchw": "gncw gncdhw",
    "gnhwc": "gnwc gndhwc",
}
LAYOUT_WORDS = {word: name for name, words in _SPELLINGS.items() for word in (name, *words.split())}


class Layout(NamedTuple):
    x: str
    w: str
    y: str

    def __str__(self) -> str:
        return self.x if self.x == self.w == self.y else "/".join(self)

    @staticmethod
    def parse(text: str) -> "Layout":
        """Reads one layout for all tensors, or three: those of x, w and y."""
        return _parse_layout(text)

    @staticmethod
    @cache
    def of(x: str, w: str, y: str) -> "Layout":
        """Filters always have their groups outermost, so w takes x's spelling where that means the same."""
        plain = w.removeprefix("g")
        return Layout(x, x if x.removeprefix("g") == plain else plain, y)


@cache
def _parse_layout(text: str) -> Layout:
    names = []
    for word in re.split("[/.]", text):
        if word.strip().lower() not in LAYOUT_WORDS:
            raise unknown("layout", word, LAYOUTS)
        names.append(LAYOUT_WORDS[word.strip().lower()])
    if len(names) not in (1, 3):
        raise InputError(f"a layout has one name, or three for x, w and y, not {len(names)}: {text!r}")
    return Layout.of(*(names * 3)[:3])


def packed_strides(grouped_shape: Shape, layout: str) -> Shape:
    """The strides of a gapless tensor whose axes are group, outer, channel and the spatial ones."""
    leading = [0, 1] if layout.startswith("g") else [1, 0]
    spatial = list(range(3, len(grouped_shape)))
    if layout == "nhwc":
        order = [1, *spatial, 0, 2]
    elif layout == "gnhwc":
        order = [*leading, *spatial, 2]
    else:
        order = [*leading, 2, *spatial]
    return strides_in_order(grouped_shape, order)


def strides_in_order(shape: Shape, order: Sequence[int]) -> Shape:
    """The strides of a gapless tensor whose axes lie in this order, from slowest to fastest."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = step
        step *= shape[axis]
    return tuple(strides)


def overlaps(shape: Shape, strides: Shape) -> bool:
    """Whether some axis starts inside the run of a faster one. An axis of size 1 may have any stride."""
    reach = 1
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1 and stride < reach:
            return True
        reach += (size - 1) * stride
    return False
