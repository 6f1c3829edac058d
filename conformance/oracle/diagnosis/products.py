"""The single products that make up one output element."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from conformance.oracle.intervals import Values
from conformance.problem import PlainConv

Index = tuple[Any, ...]  # into a grouped shape


def products(conv: PlainConv, inputs: Mapping[str, Values], index: Index) -> Values:
    """As [j, *pixels of b]. Those with the padding, or that a stride skips, are zero."""
    group, outer, channel, *here = index
    if conv.x_name is None:
        return inputs[conv.y_name][group, :, channel]
    if conv.direction == "fwd":
        a, b = inputs[conv.x_name][group, outer], inputs[conv.w_name][group, channel]
    elif conv.direction == "dgrad":
        a, b = inputs[conv.y_name][group, outer], inputs[conv.w_name][group, :, channel]
    else:
        a, b = inputs[conv.x_name][group, :, channel], inputs[conv.y_name][group, :, outer]
    reach = [_reach(conv, axis, int(at), b.shape[1 + axis], a.shape[1 + axis]) for axis, at in enumerate(here)]
    inside = math.prod(np.ix_(*((at >= 0).astype(int) for at in reach)))
    return np.where(inside, a[:, *np.ix_(*reach)] * b, 0.0)


def _reach(conv: PlainConv, axis: int, here: int, b_size: int, a_size: int) -> Any:
    """For each of b's coordinates on an axis, the one of a that it multiplies; -1 for none."""
    others, stride = np.arange(b_size), conv.stride[axis]
    pixel, tap = (others, here) if conv.direction == "wgrad" else (here, others)
    shift = (conv.filter[axis] - 1 - tap if conv.flipped else tap) * conv.dilation[axis] - conv.pad[axis]
    if conv.direction == "dgrad":
        at, remainder = np.divmod(pixel - shift, stride)
        return np.where((at >= 0) & (at < a_size) & (remainder == 0), at, -1)
    met = pixel * stride + shift
    return np.where((met >= 0) & (met < a_size), met, -1)
