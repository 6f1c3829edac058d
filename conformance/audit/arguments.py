"""The arguments of the kernels in kernels/faults."""

from functools import reduce

import numpy as np

from conformance.engines.bundled.views import Struct, View, full_rank, indices
from conformance.problem import Problem, Tensor
from conformance.resources import KERNELS

FAULTS = KERNELS / "faults"


def fault_number(name: str) -> np.uint32:
    """As in fault.h. The empty name switches on nothing."""
    return np.uint32(reduce(lambda number, byte: (number * 131 + byte) % 2**32, name.encode(), 0))


def view_of(buffer: str | None, tensor: Tensor) -> View:
    """Unlike `View.of`, it keeps the stride of an axis of size 1."""
    shape, strides = tensor.grouped_shape, tensor.grouped_strides
    return View(buffer, tensor.type, shape[:3] + full_rank(shape[3:], 1), strides[:3] + full_rank(strides[3:], 0))


def conv_struct(p: Problem, fault: str) -> Struct:
    """`Conv` in conv.h."""
    plain = p.plain
    tensors = (view_of(plain.x_name, plain.x), view_of(plain.w_name, plain.w), view_of(plain.y_name, plain.y))
    sizes = (full_rank(each, 1) for each in (plain.size, plain.filter, plain.out, plain.stride, plain.dilation))
    axes = zip(*sizes, full_rank(plain.pad, 0), full_rank(p.pad_after, 0), strict=True)
    counts = indices(plain.groups, plain.n, plain.c, plain.k)
    windows = (indices(*axis) for axis in axes)
    return (*(tensor.struct() for tensor in tensors), *counts, *windows, int(plain.flipped), fault_number(fault))


def operand_ctype(p: Problem) -> str:
    return p.inputs[p.operand_names[0]].ctype
