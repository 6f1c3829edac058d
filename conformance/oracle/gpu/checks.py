"""Fills buffers on the device, and checks inputs, guard bands and outputs there.

Kernels leave their counts in a report buffer. Runs are batched, so that neither host nor GPU waits for the other.
"""

import itertools
import math
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from conformance.devices.buffer import DeviceBuffer
from conformance.findings import Mismatch
from conformance.integers import ceil_div
from conformance.oracle.backend import Allocation, Comparison, Corruption, ErrorSummary, Placement
from conformance.oracle.bounds import MOST_MISMATCHES, logical_index
from conformance.oracle.fills import MOST_PLANTED, PATTERNS, Fill
from conformance.oracle.gpu.contraction import Box
from conformance.oracle.gpu.copies import check_copy
from conformance.oracle.gpu.kernels import (
    ALL_BITS,
    AXES,
    THREADS,
    TYPE_CODES,
    OracleKernels,
    Traversal,
    blocks_for,
    c_strides,
    type_argument,
    words,
)
from conformance.oracle.gpu.memory import ReportBuffer, SumCache
from conformance.problem import ElementType, Shape, Tensor
from conformance.problem.postops import POST_OPS
from conformance.problem.types import TYPES

_NO_INDEX = ALL_BITS
_LARGE_BYTES = 1 << 22
_SLOTS = 64
_WORDS_PER_BLOCK = 16 * THREADS
# For each buffer: a tally of stray addresses, a tally of changed indices, and the change in its digest.
REPORT = struct.Struct("5Q")
_CHANGED, _DIFFERENCE = 16, 32
_MOST_BANDS = 16
_BYTES_PER_THREAD = 32

Band = tuple[int, int, int, int]  # start, stop, sentinel, and the tally's address
SUMMARY = struct.Struct(f"2Qf4x{MOST_MISMATCHES}Q")
_VALUES = struct.Struct("4d")
_MOST_STAGES = 16
_STAGE = struct.Struct("Q7d")
_NO_ARRAY = bytes(80)
# For each run, one report for all its buffers and one summary for all its outputs: the `Slot` of snapshot.hip.
_SLOT = struct.Struct(REPORT.format + SUMMARY.format)
_FAULT_COUNTS, _SHARE = slice(6), 7
_MOST_BLOCKS = 1024
_FILL = struct.Struct("4Q4d3Q")
_PLANTED = struct.Struct("Qd")
_NOTHING_PLANTED = _PLANTED.pack(_NO_INDEX, 0.0)
_BANDS = struct.Struct(f"{1 + 4 * _MOST_BANDS}Q")

_FillLaunch = tuple[str, int, list[bytes]]  # the template's arguments, the blocks, and the kernel's arguments
_written: dict[int, tuple[DeviceBuffer, Fill, _FillLaunch]] = {}  # by address: the check of a fill takes the same


def write_fill(kernels: OracleKernels, buffer: DeviceBuffer, fill: Fill) -> None:
    template, blocks, arguments = launch = _fill_launch(buffer, fill)
    if len(_written) > _SLOTS:
        _written.clear()
    _written[buffer.ptr] = buffer, fill, launch
    kernels.launch("fill.hip", f"write_fill{template}", blocks, arguments)


def check_fill(kernels: OracleKernels, buffer: DeviceBuffer, fill: Fill, tally: int) -> None:
    """Adds the indices of changed elements to the `Tally` at that address."""
    written = _written.get(buffer.ptr)
    is_same = written and written[0] is buffer and written[1] is fill
    template, blocks, arguments = written[2] if written and is_same else _fill_launch(buffer, fill)
    kernels.launch("fill.hip", f"check_fill{template}", blocks, [*arguments, words(tally)])


def _fill_launch(buffer: DeviceBuffer, fill: Fill) -> _FillLaunch:
    tensor = buffer.tensor
    assert tensor is not None
    blocks, type, geometry = _target(
        buffer.ptr, tensor.type.name, tensor.grouped_shape, tensor.grouped_strides, fill.summed_axis
    )
    is_plain = type >= 0 and fill.pattern == "random" and not fill.keep
    return f"<{type}, {'true' if is_plain else 'false'}>", blocks, [*geometry, _pack_fill(fill)]


@lru_cache(maxsize=64)
def _target(ptr: int, type_name: str, shape: Shape, strides: Shape, summed_axis: int) -> tuple[int, int, list[bytes]]:
    type, (traversal, coordinates) = TYPES[type_name], _traversal(shape, strides, summed_axis)
    geometry = [traversal.packed, traversal.array(ptr, type, strides), coordinates]
    return traversal.blocks, type_argument(type, traversal.elements), geometry


@lru_cache(maxsize=64)
def _traversal(shape: Shape, strides: Shape, summed_axis: int) -> tuple[Traversal, bytes]:
    """The same in every signature."""
    traversal = Traversal(shape, strides)
    return traversal, _coordinates(traversal, shape, summed_axis)


def _coordinates(traversal: Traversal, shape: Shape, summed_axis: int) -> bytes:
    pixel_steps, pixels = c_strides(shape[3:]), math.prod(shape[3:])
    summed, other = (summed_axis == 1, summed_axis == 2), shape[3 - summed_axis]
    no_pixels = (0,) * len(pixel_steps)
    j = (0, *summed, *no_pixels)
    free = (other, *reversed(summed), *no_pixels)
    position = (0, *(pixels * is_summed for is_summed in summed), *pixel_steps)
    pixel_sum = (0, 0, 0, *(1,) * len(pixel_steps))
    linears = map(traversal.linear, (c_strides(shape), j, free, position, pixel_sum))
    return b"".join(linears) + words(shape[summed_axis] * pixels)


def _pack_fill(fill: Fill) -> bytes:
    keys = (PATTERNS.index(fill.pattern), fill.key & ALL_BITS, fill.shared_key & ALL_BITS, fill.signed)
    packed = _FILL.pack(*keys, fill.low, fill.step, fill.count * 2.0**-53, fill.odd_factor, *(fill.keep or (0, 0, 0)))
    for planted in fill.planted:
        packed += _PLANTED.pack(*planted)
    return packed + _NOTHING_PLANTED * (MOST_PLANTED - len(fill.planted))


class Digests:
    """Checksums of the large inputs filled since the last `forget`: reading twice costs less than hashing a fill."""

    def __init__(self, kernels: OracleKernels) -> None:
        self._kernels = kernels
        self._allocation = Allocation(kernels.device)
        self._addresses: dict[tuple[int, int, Fill], int] = {}

    def record(self, buffer: DeviceBuffer, fill: Fill) -> None:
        if buffer.nbytes < _LARGE_BYTES or len(self._addresses) == _SLOTS:
            return
        if not self._addresses:
            self._kernels.device.fill(self._allocation.at_least(8 * _SLOTS), 0, 8 * _SLOTS)
        unused = self._allocation.ptr + 8 * len(self._addresses)
        self._add(buffer, self._addresses.setdefault((buffer.ptr, buffer.nbytes, fill), unused), less=0)

    def compare(self, buffer: DeviceBuffer, fill: Fill, difference: int) -> bool:
        """If the buffer was recorded, adds the change in its digest to the word at `difference`."""
        recorded = buffer.nbytes >= _LARGE_BYTES and self._addresses.get((buffer.ptr, buffer.nbytes, fill))
        if recorded:
            self._add(buffer, difference, less=recorded)
        return bool(recorded)

    def _add(self, buffer: DeviceBuffer, total: int, less: int) -> None:
        """Takes whole words, and so a few bytes of the guard bands."""
        first, stop = buffer.ptr // 8, ceil_div(buffer.ptr + buffer.nbytes, 8)
        arguments = [words(value) for value in (8 * first, stop - first, total, less)]
        self._kernels.launch("digest.hip", "add_digest", ceil_div(stop - first, _WORDS_PER_BLOCK), arguments)

    def forget(self) -> None:
        self._addresses.clear()

    def free(self) -> None:
        self.forget()
        self._allocation.free()


def find_corruption(
    kernels: OracleKernels, report_buffer: ReportBuffer, digests: Digests, placements: Sequence[Placement]
) -> list[Corruption]:
    """A changed digest says that something is wrong, but not what. A second look, without digests, tells."""
    reports = _check_memory(kernels, report_buffer, digests, placements)
    if any(difference for *_, difference in reports):
        reports = _check_memory(kernels, report_buffer, digests, placements)
    return [_corruption(one.buffer.ptr, report) for one, report in zip(placements, reports, strict=True)]


def _corruption(ptr: int, report: tuple[int, ...]) -> Corruption:
    strays, inverted_address, changed, inverted_index, _ = report
    first_stray = (inverted_address ^ ALL_BITS) - ptr if strays else 0
    return Corruption(strays, first_stray, changed, inverted_index ^ ALL_BITS if changed else 0)


def _check_memory(
    kernels: OracleKernels, report_buffer: ReportBuffer, digests: Digests, placements: Sequence[Placement]
) -> list[tuple[int, ...]]:
    queue_memory_check(kernels, digests, placements, itertools.count(report_buffer.open(), REPORT.size))
    return list(REPORT.iter_unpack(report_buffer.collect(len(placements) * REPORT.size)))


def queue_memory_check(
    kernels: OracleKernels, digests: Digests, placements: Iterable[Placement], reports: Iterable[int]
) -> None:
    """Each buffer's corruption is added to the report at the next address. This uses the digests up."""
    bands: list[Band] = []
    for (buffer, start, stop, sentinel, fill, copy), report in zip(placements, reports, strict=False):
        end = buffer.ptr + buffer.nbytes
        bands += [(start, buffer.ptr, sentinel, report), (end, stop, sentinel, report)]
        if buffer.tensor and buffer.tensor.has_gaps:
            _check_gaps(kernels, (buffer.ptr, end, sentinel, report), buffer.tensor)
        if copy:
            check_copy(kernels, copy, stray=report, changed=report + _CHANGED if fill else 0)
        elif fill and not digests.compare(buffer, fill, report + _DIFFERENCE):
            check_fill(kernels, buffer, fill, report + _CHANGED)
    for first in range(0, len(bands), _MOST_BANDS):
        _check_bands(kernels, bands[first : first + _MOST_BANDS])
    digests.forget()


def _check_bands(kernels: OracleKernels, bands: Sequence[Band]) -> None:
    threads_each = max([stop - start for start, stop, _, _ in bands]) // _BYTES_PER_THREAD + 2
    table = _BANDS.pack(threads_each, *itertools.chain(*bands), *[0] * 4 * (_MOST_BANDS - len(bands)))
    kernels.launch("guards.hip", "check_bands", blocks_for(threads_each * len(bands)), [table, words(len(bands))])


def _check_gaps(kernels: OracleKernels, span: Band, tensor: Tensor) -> None:
    axes = zip(tensor.grouped_strides, tensor.grouped_shape, strict=True)
    nested = sorted((axis for axis in axes if axis[1] > 1), reverse=True)
    strides, extents = zip(*nested, *[(1, 1)] * (AXES - len(nested)), strict=True)
    view = words(tensor.type.nbytes, len(nested), *strides, *extents)
    kernels.launch("guards.hip", "check_gaps", blocks_for(tensor.span), [words(*span), view])


class ReferenceSlice(NamedTuple):
    """What a box of the output is judged from."""

    box: Box
    ptr: int  # of the box's first element
    type: ElementType
    squares: int = 0  # the address of the sums of squares, which have the same strides


class BoxSummary(NamedTuple):
    wrong: int
    untouched: int
    share: float
    mismatches: dict[int, Mismatch]  # by index in C order over the grouped shape


def queue_comparison(kernels: OracleKernels, comparison: Comparison, reference: ReferenceSlice, summary: int) -> None:
    """Adds to the summary at that address."""
    tensor = _tensor(comparison)
    traversal, record = _pack_comparison(comparison, reference)
    if comparison.bound.stages or reference.type.name != "fp64":
        kernel, stages = "compare_output<ANY_TYPE, Stages>", _pack_stages(comparison, reference, traversal)
    else:
        kernel, stages = f"compare_output<{type_argument(tensor.type, traversal.elements)}, NoStages>", words(0)
    kernels.launch("compare.hip", kernel, traversal.blocks, [traversal.packed, record, stages, words(summary)])


def compare_box(
    kernels: OracleKernels, report_buffer: ReportBuffer, comparison: Comparison, reference: ReferenceSlice
) -> BoxSummary:
    summary = report_buffer.open()
    queue_comparison(kernels, comparison, reference, summary)
    wrong, untouched, share, *inverted = SUMMARY.unpack(report_buffer.collect(SUMMARY.size))
    if not wrong:
        return BoxSummary(0, 0, share, {})
    traversal, record = _pack_comparison(comparison, reference)
    arguments = [traversal.packed, record, _pack_stages(comparison, reference, traversal), words(summary)]
    kernels.launch("compare.hip", "describe_mismatches", traversal.blocks, arguments)
    values = _VALUES.iter_unpack(report_buffer.collect(SUMMARY.size + MOST_MISMATCHES * _VALUES.size)[SUMMARY.size :])
    found = zip((index ^ ALL_BITS for index in inverted if index), values, strict=False)
    mismatches = {index: Mismatch(logical_index(_tensor(comparison), index), *row) for index, row in found}
    return BoxSummary(wrong, untouched, share, mismatches)


def merge(boxes: Iterable[BoxSummary]) -> ErrorSummary:
    wrong, untouched, shares, tables = zip(*boxes, strict=True)
    mismatches = {index: mismatch for table in tables for index, mismatch in table.items()}
    first = tuple(mismatches[index] for index in sorted(mismatches)[:MOST_MISMATCHES])
    return ErrorSummary(sum(wrong), sum(untouched), max(shares), first)


@lru_cache(maxsize=256)
def _output_layout(ptr: int, tensor: Tensor, box: Box) -> tuple[Traversal, bytes, bytes]:
    """What stays the same from probe to probe: the traversal, the reference's offsets, and the output's fields."""
    traversal, type = Traversal(box.shape, tensor.grouped_strides), tensor.type
    output = traversal.array(ptr, type, tensor.grouped_strides, box.start)
    index = traversal.linear(c_strides(tensor.grouped_shape), box.start)
    format = struct.pack("3d2i", type.min, type.max, type.smallest_normal, type.precision, type.is_integer)
    return traversal, traversal.linear(box.strides), output + index + format


def _tensor(comparison: Comparison) -> Tensor:
    assert comparison.output.tensor is not None
    return comparison.output.tensor


def _pack_comparison(comparison: Comparison, reference: ReferenceSlice) -> tuple[Traversal, bytes]:
    tensor = _tensor(comparison)
    traversal, reference_offsets, output = _output_layout(comparison.output.ptr, tensor, reference.box)
    bound, untouched = comparison.bound, int.from_bytes(bytes([comparison.sentinel] * tensor.type.nbytes))
    flags = (bound.truncate, bound.flush, bound.saturate, bound.wrap, bound.spread, bound.nan_for_infinity)
    rule = struct.pack(
        "2d8iQ", bound.relative, bound.absolute, *flags, bound.nan_for_overflow, bound.keeps_nonfinite, untouched
    )
    source = words(reference.squares, reference.ptr, TYPE_CODES[reference.type.name]) + reference_offsets
    return traversal, source + output + rule


def _pack_stages(comparison: Comparison, reference: ReferenceSlice, traversal: Traversal) -> bytes:
    packed = words(len(comparison.bound.stages))
    for stage in comparison.bound.stages:
        errors = (stage.of_input, stage.of_operand, stage.of_result, stage.absolute)
        packed += _STAGE.pack(list(POST_OPS).index(stage.kind), *(*stage.parameters, 0, 0)[:2], stage.turn, *errors)
        if stage.operand is None:
            packed += _NO_ARRAY
            continue
        buffer = comparison.buffers[stage.operand]
        assert buffer.tensor is not None
        axes = zip(buffer.tensor.grouped_shape, buffer.tensor.grouped_strides, strict=True)
        strides = [stride if size > 1 else 0 for size, stride in axes]
        packed += traversal.array(buffer.ptr, buffer.tensor.type, strides, reference.box.start)
    return packed.ljust(8 + _MOST_STAGES * (_STAGE.size + len(_NO_ARRAY)), b"\0")


@dataclass(kw_only=True)
class GpuBatchedChecks:
    """The device itself copies the arena to the snapshot after the first run that fails."""

    kernels: OracleKernels
    report_buffer: ReportBuffer
    digests: Digests
    cache: SumCache
    references: Callable[[Comparison], Iterable[ReferenceSlice]]
    arena: int
    snapshot: int
    nbytes: int
    most_runs = ReportBuffer.NBYTES // _SLOT.size
    _slots = _runs = 0

    def add(self, placements: Iterable[Placement], comparisons: Iterable[Comparison]) -> None:
        if not self._runs:
            self._slots = self.report_buffer.open()
        slot = self._slots + self._runs * _SLOT.size
        for comparison in comparisons:  # first, since the reference keeps the GPU busy while the rest is queued
            for reference in self.references(comparison):
                queue_comparison(self.kernels, comparison, reference, slot + REPORT.size)
        queue_memory_check(self.kernels, self.digests, placements, itertools.repeat(slot))
        self._copy_if_first_failure(self._runs, self.arena, self.snapshot)
        self._runs += 1

    def collect(self) -> tuple[list[float], bool]:
        runs, self._runs = self._runs, 0
        self.digests.forget()  # those of a run that never ended
        if not runs:
            self.kernels.device.wait()
            return [], False
        slots = _SLOT.iter_unpack(self.report_buffer.collect(ReportBuffer.NBYTES)[: runs * _SLOT.size])
        shares = [slot[_SHARE] for slot in itertools.takewhile(lambda slot: not any(slot[_FAULT_COUNTS]), slots)]
        if failed := len(shares) < runs:
            self._copy_if_first_failure(len(shares), self.snapshot, self.arena)
            self.cache.clear()  # a sum may come from an input that the engine had changed
        return shares, failed

    def _copy_if_first_failure(self, run: int, source: int, target: int) -> None:
        count = self.nbytes // 8
        arguments = [*map(words, (self._slots, run, source, target, count))]
        self.kernels.launch("snapshot.hip", "copy_if_first_failure", min(blocks_for(count), _MOST_BLOCKS), arguments)
