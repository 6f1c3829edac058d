"""A quick way to see that a large input is unchanged: reading it twice costs less than making its fill again."""

from collections.abc import Sequence

from conformance.devices.buffer import DeviceBuffer
from conformance.oracle.backend import Placed
from conformance.oracle.fills import Fill
from conformance.oracle.gpu.kernels import THREADS, Launcher, words
from conformance.oracle.gpu.memory import Block

_LARGE_BYTES = 1 << 22
_SLOTS = 64
_WORDS_PER_BLOCK = 16 * THREADS
_MINUS_ONE = 2**64 - 1


class Digests:
    """Each slot gets a buffer's digest after the fill, and loses it again after the run, which leaves zero."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._block = Block(launcher.device)
        self._slots: dict[tuple[int, int, Fill | None], int] = {}

    def record(self, buffer: DeviceBuffer, fill: Fill) -> None:
        if buffer.nbytes < _LARGE_BYTES or len(self._slots) == _SLOTS:
            return
        if not self._slots:
            self._launcher.device.fill(self._block.at_least(8 * _SLOTS), 0, 8 * _SLOTS)
        slot = self._slots.setdefault((buffer.ptr, buffer.nbytes, fill), len(self._slots))
        self._add(buffer, slot, 1)

    def vouch_for(self, placed: Sequence[Placed]) -> list[bool]:
        """Whether each buffer is known to be as its fill left it. Forgets all records."""
        recorded, self._slots = self._slots, {}
        slots = [recorded.get((one.buffer.ptr, one.buffer.nbytes, one.fill)) if recorded else None for one in placed]
        if all(slot is None for slot in slots):
            return [False] * len(placed)
        for one, slot in zip(placed, slots, strict=True):
            if slot is not None:
                self._add(one.buffer, slot, _MINUS_ONE)
        totals = self._launcher.device.read(self._block.ptr, 8 * _SLOTS).view("u8")
        return [slot is not None and totals[slot] == 0 for slot in slots]

    def _add(self, buffer: DeviceBuffer, slot: int, times: int) -> None:
        """Whole words, and so a few bytes of the guard bands."""
        first, stop = buffer.ptr // 8, -(-(buffer.ptr + buffer.nbytes) // 8)
        arguments = [words(value) for value in (8 * first, stop - first, self._block.ptr + 8 * slot, times)]
        self._launcher.launch("digest.hip", "add_digest", -((first - stop) // _WORDS_PER_BLOCK), arguments)

    def free(self) -> None:
        self._slots.clear()
        self._block.free()
