"""A tensor's type, logical shape and place in memory."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance.errors import Unsupported
from conformance.problem.layout import packed_strides
from conformance.problem.shape import Shape
from conformance.problem.types import ElementType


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
        return 1 + sum((size - 1) * step for size, step in zip(self.grouped_shape, self.grouped_strides, strict=True))

    @property
    def nbytes(self) -> int:
        return self.span * self.type.nbytes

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
        """Likewise in the logical shape."""
        return self._view(memory, self.shape, self.strides)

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
