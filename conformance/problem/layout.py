"""Tensors in memory: the named layouts at any rank, and a tensor's type, logical shape and strides."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conformance.errors import InputError, Unsupported, unknown
from conformance.problem.blocks import StoredAxis, is_blocked, parse_blocking
from conformance.problem.shape import Shape
from conformance.problem.types import ElementType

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
        return self.x if self.is_uniform else "/".join(self)

    @property
    def is_uniform(self) -> bool:
        return self.x == self.w == self.y

    @property
    def is_blocked(self) -> bool:
        return _has_blocks(self)

    @staticmethod
    def parse(text: str) -> "Layout":
        """Reads one layout for all tensors, or three: those of x, w and y."""
        return _parse_layout(text)

    @staticmethod
    @cache
    def of(x: str, w: str, y: str) -> "Layout":
        """Filters always have their groups outermost, so w takes x's spelling where that means the same."""
        if blocking := parse_blocking(w):
            return Layout(x, x if x == str(blocking) else blocking.for_weights, y)
        plain = w.removeprefix("g")
        return Layout(x, x if x.removeprefix("g") == plain else plain, y)


@cache
def _has_blocks(layout: Layout) -> bool:
    return any(map(is_blocked, layout))


@cache
def _parse_layout(text: str) -> Layout:
    names = [_parse_name(word) for word in re.split("[/.]", text)]
    if len(names) not in (1, 3):
        raise InputError(f"a layout has one name, or three for x, w and y, not {len(names)}: {text!r}")
    if re.search("[0-9]g", names[0] + names[-1]):
        raise InputError(f"only weights have blocks of groups, as in nchw16c/oihw16g/nchw16c, unlike {text!r}")
    return Layout.of(*(names * 3)[:3])


def _parse_name(word: str) -> str:
    if name := LAYOUT_WORDS.get(word.strip().lower()) or parse_blocking(word):
        return str(name)
    raise unknown("layout", word, LAYOUTS)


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


@dataclass(frozen=True)
class Tensor:
    """Strides and the offset count elements. The grouped view has the group as its first axis."""

    type: ElementType
    shape: Shape
    grouped_shape: Shape
    grouped_strides: Shape
    group_axis: int  # the logical axis that the groups divide: 0 for filters, otherwise 1
    offset: int = 0  # from a 256-byte boundary to the first element

    @staticmethod
    def of(
        type: ElementType, shape: Shape, layout: str | Shape, groups: int = 1, group_axis: int = 1, offset: int = 0
    ) -> "Tensor":
        """`layout` is a layout's name, or a stride for each logical axis."""
        per_group = shape[group_axis] // groups
        grouped_shape = (groups, *shape[:group_axis], per_group, *shape[group_axis + 1 :])
        if isinstance(layout, str) and (blocking := parse_blocking(layout)):
            stored = blocking.stored_axes((1, *shape) if group_axis else grouped_shape)
            return BlockedTensor(type, shape, grouped_shape, (), group_axis, offset, stored)
        if isinstance(layout, str):
            strides = packed_strides(grouped_shape, layout if group_axis else "g" + layout.removeprefix("g"))
        else:
            strides = (layout[group_axis] * per_group, *layout)
        return Tensor(type, shape, grouped_shape, strides, group_axis, offset)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.dtype

    @property
    def ctype(self) -> str:
        return self.type.ctype

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> int:
        """Elements from the first to the last, gaps included."""
        return 1 + sum(map(mul, self.grouped_shape, self.grouped_strides)) - sum(self.grouped_strides)

    @property
    def nbytes(self) -> int:
        return self.span * self.type.nbytes

    @property
    def has_gaps(self) -> bool:
        return self.span > self.elements

    @property
    def stored(self) -> tuple[Shape, Shape]:
        """The shape and strides of the array that an engine gets."""
        return self.shape, self.strides

    @property
    def is_array(self) -> bool:
        """Whether it has a `stored` form."""
        return self.has_strides or not self.grouped_strides

    @property
    def has_strides(self) -> bool:
        """False when the groups lie outermost, and so need a stride of their own."""
        groups, per_group = self.grouped_shape[0], self.grouped_shape[1 + self.group_axis]
        nested = self.grouped_strides[0] == per_group * self.grouped_strides[1 + self.group_axis]
        return nested or groups == 1 or per_group == 1

    @property
    def strides(self) -> Shape:
        if not self.has_strides:
            raise Unsupported("a group-outermost layout has only grouped_strides, not strides")
        group_stride, *strides = self.grouped_strides
        if self.grouped_shape[0] > 1 and self.grouped_shape[1 + self.group_axis] == 1:
            strides[self.group_axis] = group_stride
        return tuple(strides)

    def grouped_view(self, memory: NDArray[np.uint8]) -> NDArray[Any]:
        """The elements within `memory`, which starts at the first of them, in the grouped shape."""
        return self._view(memory, self.grouped_shape, self.grouped_strides)

    def view(self, memory: NDArray[np.uint8]) -> NDArray[Any]:
        """Likewise in the logical shape, or for a blocked tensor in the stored one."""
        return self._view(memory, *self.stored)

    def _view(self, memory: NDArray[np.uint8], shape: Shape, strides: Shape) -> NDArray[Any]:
        return np.ndarray(shape, self.dtype, memory, strides=[stride * self.type.nbytes for stride in strides])

    def group(self, logical: NDArray[Any]) -> NDArray[Any]:
        """An array of the logical shape, in the grouped one."""
        if self.group_axis == 0:
            return logical.reshape(self.grouped_shape)
        groups, outer, *rest = self.grouped_shape
        return logical.reshape(outer, groups, *rest).swapaxes(0, 1)

    def ungroup(self, grouped: NDArray[Any]) -> NDArray[Any]:
        """An array of the grouped shape, in the logical one."""
        return grouped.swapaxes(0, self.group_axis).reshape(self.shape)


@dataclass(frozen=True)
class BlockedTensor(Tensor):
    """It has no strides, but is a gapless array of its `stored_axes`.

    Those of weights cut up the grouped shape. Those of an activation cut up [1, *shape], so its blocks span groups.
    """

    stored_axes: tuple[StoredAxis, ...] = ()

    @property
    def span(self) -> int:
        return math.prod(axis.size for axis in self.stored_axes)

    @property
    def has_gaps(self) -> bool:
        """The padding of its blocks is a part of it."""
        return False

    @property
    def stored(self) -> tuple[Shape, Shape]:
        shape = tuple(axis.size for axis in self.stored_axes)
        return shape, strides_in_order(shape, range(len(shape)))

    @property
    def has_strides(self) -> bool:
        return False

    @property
    def strides(self) -> Shape:
        raise Unsupported("a blocked layout has stored_axes, not strides")

    def grouped_view(self, memory: NDArray[np.uint8]) -> NDArray[Any]:
        """Only to be read, since it may be a copy."""
        grouped = self.unpack(self.view(memory))
        grouped.flags.writeable = False
        return grouped

    def unpack(self, stored: NDArray[Any]) -> NDArray[Any]:
        """An array of the stored shape, in the grouped one."""
        whole = stored.transpose(self._nesting).reshape(self._padded_shape)[*map(slice, self._whole_shape)]
        return self.group(whole[0]) if self.group_axis else whole

    def pack(self, grouped: NDArray[Any]) -> NDArray[Any]:
        """An array of the grouped shape, in the stored one, with zeros in the padding."""
        padded = np.zeros(self._padded_shape, grouped.dtype)
        padded[*map(slice, self._whole_shape)] = self.ungroup(grouped) if self.group_axis else grouped
        nested = padded.reshape([self.stored_axes[index].size for index in self._nesting])
        return nested.transpose(np.argsort(self._nesting))

    @property
    def _whole_shape(self) -> Shape:
        return (1, *self.shape) if self.group_axis else self.grouped_shape

    @property
    def _padded_shape(self) -> Shape:
        axes = range(len(self.grouped_shape))
        return tuple(math.prod(each.size for each in self.stored_axes if each.axis == axis) for axis in axes)

    @property
    def _nesting(self) -> list[int]:
        """The stored axes, with the parts of each whole axis together."""
        return sorted(range(len(self.stored_axes)), key=lambda index: self.stored_axes[index].axis)
