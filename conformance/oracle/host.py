"""The backend in NumPy, for memory that this process can address."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance.devices.buffer import DeviceBuffer, host_bytes
from conformance.devices.protocol import Memory
from conformance.errors import Skipped
from conformance.findings import Mismatch
from conformance.oracle import intervals
from conformance.oracle.backend import MOST_MISMATCHES, Damage, Placed, Screen, Screening, Sum
from conformance.oracle.fills import Fill, generate
from conformance.oracle.float64 import summed
from conformance.oracle.intervals import Values
from conformance.problem import Problem, Shape, Tensor

_SLAB = 1 << 15  # elements screened at a time, so that the temporaries stay in the cache
_KEPT_BYTES = 1 << 27
_KEPT_SUMS = 64


class HostBackend:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._ptr = self._nbytes = 0
        self._sums: dict[Hashable, Values] = {}  # the oldest first
        self._filled: dict[int, NDArray[Any]] = {}  # what `fill` wrote, by address, until it is checked

    @contextmanager
    def arena(self, problem: Problem, nbytes: int) -> Iterator[int]:
        scratch = 8 * 3 * sum(tensor.elements for tensor in (*problem.inputs.values(), problem.output))
        if nbytes + scratch > _KEPT_BYTES and nbytes + scratch > (free := self._memory.free_bytes()):
            needs = f"{_gb(nbytes + scratch)} of memory ({_gb(nbytes)} of buffers, {_gb(scratch)} for the reference)"
            raise Skipped(f"needs {needs}, and {_gb(free)} are free")
        if nbytes > self._nbytes:
            self._free_arena()
            self._ptr, self._nbytes = self._memory.allocate(nbytes), nbytes
        try:
            yield self._ptr + self._nbytes - nbytes
        finally:
            self._filled.clear()
            if self._nbytes > _KEPT_BYTES:
                self._free_arena()

    def fill(self, buffer: DeviceBuffer, fill: Fill) -> None:
        _elements(buffer)[...] = self._filled[buffer.ptr] = generate(fill, _tensor(buffer))

    def check(self, placed: Sequence[Placed]) -> list[Damage]:
        damage = [Damage(*_stray(place), *self._changed(place)) for place in placed]
        self._filled.clear()
        return damage

    def screen(self, screen: Screen) -> Screening:
        bound, tensor, stored = screen.bound, _tensor(screen.output), _elements(screen.output)
        sums, squares = self._source(screen)
        names = (stage.operand for stage in bound.stages if stage.operand)
        operands = {name: np.broadcast_to(_elements(screen.buffers[name]), stored.shape) for name in names}

        def judge(part: Any) -> intervals.Judgement:
            parts = {name: widen(values[part]) for name, values in operands.items()}
            got = widen(stored[part])
            return intervals.judge(
                bound, tensor.type, got, sums[part], squares if squares is None else squares[part], parts
            )

        wrong, share = np.empty(stored.shape, bool), 0.0
        for slab in _slabs(stored.shape):
            judgement = judge(slab)
            wrong[slab] = judgement.wrong
            share = max(share, judgement.share() if bound.relative else 0.0)
        if not wrong.any():
            return Screening(share=share)
        first = np.unravel_index(np.flatnonzero(wrong)[:MOST_MISMATCHES], wrong.shape)
        untouched = wrong & (_bits(stored) == _repeated(screen.sentinel, stored.itemsize))
        return Screening(int(wrong.sum()), int(untouched.sum()), share, mismatches(tensor, first, judge(first)))

    def close(self) -> None:
        self._sums.clear()
        self._free_arena()

    def _free_arena(self) -> None:
        if self._ptr:
            self._memory.free(self._ptr)
        self._ptr = self._nbytes = 0

    def _changed(self, place: Placed) -> tuple[int, int]:
        if place.fill is None:
            return 0, 0
        original = self._filled.get(place.buffer.ptr)
        if original is None:
            original = generate(place.fill, _tensor(place.buffer))
        return _count(_bits(_elements(place.buffer)) != _bits(original))

    def _source(self, screen: Screen) -> tuple[Values, Values | None]:
        if isinstance(screen.source, DeviceBuffer):
            return widen(_elements(screen.source)), None
        sums = self._sum(screen.source, screen.buffers, power=1)
        return sums, self._sum(screen.source, screen.buffers, power=2) if screen.bound.relative else None

    def _sum(self, source: Sum, buffers: Mapping[str, DeviceBuffer], power: int) -> Values:
        key = (source.key, power)
        if (sums := self._sums.get(key)) is None:
            values = {name: widen(_elements(buffers[name])) for name in source.fills}
            sums = self._sums[key] = summed(source.conv, values, power)
            while len(self._sums) > _KEPT_SUMS or sum(kept.nbytes for kept in self._sums.values()) > _KEPT_BYTES:
                del self._sums[next(iter(self._sums))]
        return sums


def _gb(nbytes: int) -> str:
    return f"{nbytes / 1e9:,.2f} GB"


def _tensor(buffer: DeviceBuffer) -> Tensor:
    assert buffer.tensor is not None, "the workspace has no elements"
    return buffer.tensor


def _elements(buffer: DeviceBuffer) -> NDArray[Any]:
    return _tensor(buffer).grouped_view(host_bytes(buffer.ptr, buffer.nbytes))


def widen(values: NDArray[Any]) -> Values:
    with np.errstate(invalid="ignore"):  # an engine may write signalling NaNs
        return values.astype(np.float64)


def _bits(values: NDArray[Any]) -> NDArray[np.unsignedinteger[Any]]:
    return values.view(f"u{values.itemsize}")


def _repeated(byte: int, times: int) -> int:
    return int.from_bytes(bytes([byte]) * times)


def _count(mask: NDArray[np.bool_]) -> tuple[int, int]:
    """How many are set, and the first of them."""
    count = int(np.count_nonzero(mask))
    return count, int(mask.argmax()) if count else 0


def _stray(place: Placed) -> tuple[int, int]:
    buffer, band = place.buffer, place.buffer.ptr - place.start
    differs = host_bytes(place.start, place.stop - place.start) != place.sentinel
    inside = differs[band : band + buffer.nbytes].view(np.uint8)
    if buffer.tensor is not None and buffer.tensor.span > buffer.tensor.elements:
        inside = _bits(buffer.tensor.grouped_view(inside))
    inside[...] = 0
    count, first = _count(differs)
    return count, first - band if count else 0


def _slabs(shape: Shape) -> Iterator[tuple[slice, ...]]:
    """Cuts along the first axis whose slices are small enough, one index at a time on the axes before it."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= _SLAB)
    step = _SLAB // math.prod(shape[axis + 1 :])
    for leading in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield *(slice(index, index + 1) for index in leading), slice(start, start + step)


def mismatches(
    tensor: Tensor, grouped: tuple[NDArray[Any], ...], judgement: intervals.Judgement
) -> tuple[Mismatch, ...]:
    group, *index = grouped
    index[tensor.group_axis] = index[tensor.group_axis] + group * tensor.grouped_shape[1 + tensor.group_axis]
    columns = (judgement.got, tensor.type.round(judgement.expected()), *judgement.accepted)
    rows = zip(np.transpose(index).tolist(), *(column.tolist() for column in columns), strict=True)
    return tuple(Mismatch(tuple(index), *values) for index, *values in rows)
