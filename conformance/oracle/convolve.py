"""The float64 convolution on the CPU: windows of x, unfolded a box at a time and multiplied through BLAS."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance.problem.plain import PlainConv

Array = NDArray[np.float64]
Box = tuple[slice, ...]

_BOX_ELEMENTS = 1 << 20


def convolve(conv: PlainConv, a: NDArray[Any], b: NDArray[Any]) -> Array:
    """The sum for (a, b) = (x, w) in fwd, (y, w) in dgrad and (x, y) in wgrad.

    All arrays have grouped shapes: x is [g, n, c, *size], w is [g, k, c, *filter] and y is [g, n, k, *out].
    The operands may have any type and strides.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        if conv.direction == "wgrad":
            return _oriented(conv, _weight_gradient(conv, a, b))
        weights = np.ascontiguousarray(_oriented(conv, b), np.float64).reshape(conv.groups, 1, conv.k, -1)
        return (_forward if conv.direction == "fwd" else _data_gradient)(conv, a, weights)


def _oriented(conv: PlainConv, w: NDArray[Any]) -> NDArray[Any]:
    return np.flip(w, range(3, w.ndim)) if conv.flipped else w


def _forward(conv: PlainConv, x: NDArray[Any], weights: Array) -> Array:
    y = np.empty((conv.groups, conv.n, conv.k, *conv.out))
    for groups, images, *pixels in _boxes(conv):
        target = y[groups, images, :, *pixels]
        target[...] = (weights[groups] @ _unfold(conv, x[groups, images], pixels)).reshape(target.shape)
    return y


def _data_gradient(conv: PlainConv, y: NDArray[Any], weights: Array) -> Array:
    x = np.zeros((conv.groups, conv.n, conv.c, *conv.size))
    for groups, images, *pixels in _boxes(conv):
        columns = weights[groups].swapaxes(2, 3) @ _matrices(y[groups, images, :, *pixels])
        _fold(conv, columns, x[groups, images], pixels)
    return x


def _weight_gradient(conv: PlainConv, x: NDArray[Any], y: NDArray[Any]) -> Array:
    w = np.zeros((conv.groups, conv.k, conv.c * math.prod(conv.filter)))
    for groups, images, *pixels in _boxes(conv):
        columns = _unfold(conv, x[groups, images], pixels)
        w[groups] += (_matrices(y[groups, images, :, *pixels]) @ columns.swapaxes(2, 3)).sum(1)
    return w.reshape(conv.groups, conv.k, conv.c, *conv.filter)


def _matrices(y: NDArray[Any]) -> Array:
    return np.ascontiguousarray(y, np.float64).reshape(*y.shape[:3], -1)


def _boxes(conv: PlainConv) -> Iterator[Box]:
    room = _BOX_ELEMENTS // max(conv.c * math.prod(conv.filter), conv.k)
    cuts = []
    for extent in reversed((conv.groups, conv.n, *conv.out)):
        step = max(1, min(extent, room))
        cuts.append([slice(start, min(start + step, extent)) for start in range(0, extent, step)])
        room //= extent
    return itertools.product(*reversed(cuts))


def _patch(conv: PlainConv, x: NDArray[Any], pixels: Sequence[slice]) -> tuple[Array, Array, NDArray[Any]]:
    """Zeros as large as what `pixels` see, the part of them that lies within x, and that part of x."""
    shape, inside, source = [], [], []
    for axis, span in enumerate(pixels):
        first = span.start * conv.stride[axis] - conv.pad[axis]
        length = (span.stop - span.start - 1) * conv.stride[axis] + (conv.filter[axis] - 1) * conv.dilation[axis] + 1
        start = max(first, 0)
        stop = max(start, min(first + length, conv.size[axis]))
        shape.append(length)
        inside.append(slice(start - first, stop - first))
        source.append(slice(start, stop))
    patch = np.zeros((*x.shape[:3], *shape))
    return patch, patch[..., *inside], x[..., *source]


def _windows(conv: PlainConv, patch: Array, pixels: Sequence[slice]) -> Array:
    """The patch seen as [g, n, c, *filter, *pixels]."""
    steps = patch.strides[3:]
    strides = [step * scale for scales in (conv.dilation, conv.stride) for step, scale in zip(steps, scales, strict=True)]
    shape = (*patch.shape[:3], *conv.filter, *(span.stop - span.start for span in pixels))
    return np.ndarray(shape, np.float64, patch, strides=(*patch.strides[:3], *strides))


def _unfold(conv: PlainConv, x: NDArray[Any], pixels: Sequence[slice]) -> Array:
    patch, inside, source = _patch(conv, x, pixels)
    inside[...] = source
    return np.ascontiguousarray(_windows(conv, patch, pixels)).reshape(*x.shape[:2], conv.c * math.prod(conv.filter), -1)


def _fold(conv: PlainConv, columns: Array, x: Array, pixels: Sequence[slice]) -> None:
    patch, inside, target = _patch(conv, x, pixels)
    windows = _windows(conv, patch, pixels)
    columns = columns.reshape(windows.shape)
    for tap in itertools.product(*map(range, conv.filter)):
        windows[:, :, :, *tap] += columns[:, :, :, *tap]
    target += inside
