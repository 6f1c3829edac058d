"""The oracle's backend for a device that runs HIP source. Only summaries and the first mismatches leave the device."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from conformance.devices.buffer import DeviceBuffer
from conformance.devices.protocol import Device
from conformance.errors import Skipped
from conformance.oracle.backend import Damage, Placed, Screen, Screening, Sum
from conformance.oracle.fills import Fill
from conformance.oracle.gpu import sharing
from conformance.oracle.gpu.cache import Kept, SumCache
from conformance.oracle.gpu.damage import find_damage
from conformance.oracle.gpu.filling import write_fill
from conformance.oracle.gpu.kernels import Launcher
from conformance.oracle.gpu.memory import Block, Mailbox
from conformance.oracle.gpu.reference import Reference, output_of, slices
from conformance.oracle.gpu.screening import Source, merge, screen_box
from conformance.problem import PlainConv, Problem
from conformance.problem.types import FP64

_SLICE_ELEMENTS = 1 << 26
_PLANES_CACHED = 16  # of float64 outputs: enough for all probes of a signature or two
_SMALLEST_BLOCK = 1 << 24  # so that a run of small problems allocates once


class GpuBackend:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._launcher = Launcher(device)
        self._mailbox = Mailbox(device)
        self._reference = Reference(self._launcher)
        self._arena, self._slice = Block(device), Block(device)
        self._cache = SumCache(Block(device))
        self._lock = sharing.gpu_lock(device.info)
        self.slice_elements = min(_SLICE_ELEMENTS, device.info.memory_bytes // 1024 or _SLICE_ELEMENTS)

    def scratch_bytes(self, problem: Problem) -> int:
        return self._slice_bytes(problem) + self._reference.parts_bytes

    def _slice_bytes(self, problem: Problem) -> int:
        return 16 * min(problem.output.elements, self.slice_elements)

    @contextmanager
    def arena(self, problem: Problem, nbytes: int) -> Iterator[int]:
        sizes = {
            self._arena: max(nbytes, _SMALLEST_BLOCK),
            self._slice: max(self._slice_bytes(problem), _SMALLEST_BLOCK),
            self._reference.parts: self._reference.parts_bytes,
        }
        with ExitStack() as stack:
            if any(size > block.nbytes for block, size in sizes.items()):
                stack.enter_context(self._lock)
                stack.callback(self._free_if_large)
                self._allocate(sizes)
                self._grow_cache(problem)
                if not self._is_large():
                    stack.close()
            else:
                self._grow_cache(problem)
            yield self._arena.ptr

    def _allocate(self, sizes: dict[Block, int]) -> None:
        for block in sizes:
            block.free()
        if sum(sizes.values()) > self._device.free_bytes():
            self._cache.clear()
            self._cache.block.free()
        buffers, needed, free = sizes[self._arena], sum(sizes.values()), self._device.free_bytes()
        if needed > free:
            raise Skipped(
                f"needs {_gb(needed)} of device memory ({_gb(buffers)} of buffers, {_gb(needed - buffers)} for the "
                f"reference), and {_gb(free)} of {_gb(self._device.info.memory_bytes)} are free"
            )
        for block, size in sizes.items():
            block.at_least(size)

    def _is_large(self) -> bool:
        return self._arena.nbytes + self._slice.nbytes > sharing.most_kept(self._device.info)

    def _free_if_large(self) -> None:
        if self._is_large():
            self._arena.free()
            self._slice.free()

    def _grow_cache(self, problem: Problem) -> None:
        block, wanted = self._cache.block, max(8 * _PLANES_CACHED * problem.output.elements, _SMALLEST_BLOCK)
        if wanted <= block.nbytes:
            return
        with self._lock:
            size = min(2 * wanted, sharing.cache_room(self._device.info, self._device.free_bytes() + block.nbytes))
            if size >= 2 * block.nbytes and size >= 8 * problem.output.elements:
                self._cache.clear()
                block.at_least(size)

    def fill(self, buffer: DeviceBuffer, fill: Fill) -> None:
        write_fill(self._launcher, buffer, fill)

    def check(self, placed: Sequence[Placed]) -> list[Damage]:
        return find_damage(self._launcher, self._mailbox, placed)

    def screen(self, screen: Screen) -> Screening:
        sources = self._sums(screen, screen.source) if isinstance(screen.source, Sum) else [_stored(screen.source)]
        return merge(screen_box(self._launcher, self._mailbox, screen, source) for source in sources)

    def _sums(self, screen: Screen, wanted: Sum) -> Iterator[Source]:
        """Each slice, which lasts until the next is asked for."""
        conv, squares = wanted.conv, screen.bound.relative != 0
        pointers = {name: buffer.ptr for name, buffer in screen.buffers.items()}
        finite = all(math.isfinite(fill.planted[1]) for fill in wanted.fills.values() if fill.planted)
        self._cache.turn_to(_geometry(conv))
        for box in slices(conv, self.slice_elements):
            key, plane = (wanted.key, box.start), 8 * math.prod(box.shape)
            if not (kept := self._cache.find(key, squares)):
                nbytes = plane * (1 + squares)
                cached = self._cache.room_for(nbytes)
                kept = Kept(cached or self._slice.at_least(nbytes), box, squares)
                self._reference.convolve(conv, pointers, box, kept.ptr, squares, finite)
                if cached:
                    self._cache.keep(key, kept, nbytes)
            axes = _output_axes(conv)
            start, shape, strides = (tuple(values[axis] for axis in axes) for values in kept.box)
            yield Source(start, shape, kept.ptr, FP64, strides, kept.ptr + plane if squares else 0)

    def close(self) -> None:
        self._cache.clear()
        for owner in (self._arena, self._slice, self._cache.block, self._mailbox, self._reference):
            owner.free()


def _geometry(conv: PlainConv) -> tuple[object, ...]:
    return conv.direction, conv.x.grouped_shape, conv.w.grouped_shape, conv.y.grouped_shape


def _output_axes(conv: PlainConv) -> Sequence[int]:
    """The bias gradient has its channels where a filter has its inputs."""
    axes = range(len(output_of(conv).grouped_shape))
    return axes if conv.x_name else (0, 2, 1, *axes[3:])


def _stored(buffer: DeviceBuffer) -> Source:
    tensor = buffer.tensor
    assert tensor is not None
    return Source((0,) * len(tensor.grouped_shape), tensor.grouped_shape, buffer.ptr, tensor.type, tensor.grouped_strides)


def _gb(nbytes: int) -> str:
    return f"{nbytes / 1e9:,.2f} GB"
