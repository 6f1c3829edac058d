"""Checks guard bands, gaps and inputs, with one read from the device for all buffers."""

import itertools
import struct
from collections.abc import Sequence

from conformance.oracle.backend import Damage, Placed
from conformance.oracle.gpu.digests import Digests
from conformance.oracle.gpu.filling import check_fill
from conformance.oracle.gpu.kernels import Launcher, blocks_for, words
from conformance.oracle.gpu.memory import Mailbox
from conformance.oracle.gpu.sweep import AXES
from conformance.problem import Tensor

_TALLIES = struct.Struct("4Q")  # of stray addresses, and of changed indices
_CHANGED = 16  # the second tally's offset
_MOST_BANDS = 16
_BYTES_PER_THREAD = 32
_ALL_BITS = 2**64 - 1

Band = tuple[int, int, int, int]  # start, stop, sentinel, and the tally's address


def find_damage(launcher: Launcher, mailbox: Mailbox, digests: Digests, placed: Sequence[Placed]) -> list[Damage]:
    bands: list[Band] = []
    unchanged, first_tally = digests.vouch_for(placed), mailbox.open()
    for number, (buffer, start, stop, sentinel, fill) in enumerate(placed):
        tally, end = first_tally + number * _TALLIES.size, buffer.ptr + buffer.nbytes
        bands += [(start, buffer.ptr, sentinel, tally), (end, stop, sentinel, tally)]
        if buffer.tensor and buffer.nbytes > buffer.tensor.elements * buffer.tensor.type.nbytes:
            _check_gaps(launcher, (buffer.ptr, end, sentinel, tally), buffer.tensor)
        if fill and not unchanged[number]:
            check_fill(launcher, buffer, fill, tally + _CHANGED)
    for first in range(0, len(bands), _MOST_BANDS):
        _check_bands(launcher, bands[first : first + _MOST_BANDS])
    tallies = _TALLIES.iter_unpack(mailbox.collect(len(placed) * _TALLIES.size))
    return [
        Damage(strays, strays and (address ^ _ALL_BITS) - one.buffer.ptr, changed, changed and index ^ _ALL_BITS)
        for one, (strays, address, changed, index) in zip(placed, tallies, strict=True)
    ]


def _check_bands(launcher: Launcher, bands: Sequence[Band]) -> None:
    threads_each = max([stop - start for start, stop, _, _ in bands]) // _BYTES_PER_THREAD + 2
    table = words(threads_each, *itertools.chain(*bands), *[0] * 4 * (_MOST_BANDS - len(bands)))
    launcher.launch("guards.hip", "check_bands", blocks_for(threads_each * len(bands)), [table, words(len(bands))])


def _check_gaps(launcher: Launcher, span: Band, tensor: Tensor) -> None:
    axes = zip(tensor.grouped_strides, tensor.grouped_shape, strict=True)
    nested = sorted((axis for axis in axes if axis[1] > 1), reverse=True)
    strides, extents = zip(*nested, *[(1, 1)] * (AXES - len(nested)), strict=True)
    view = words(tensor.type.nbytes, len(nested), *strides, *extents)
    launcher.launch("guards.hip", "check_gaps", blocks_for(tensor.span), [words(*span), view])
