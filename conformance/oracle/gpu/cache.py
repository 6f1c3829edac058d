"""Sums that are kept on the device, so that engines, variants and layouts share one reference."""

from collections.abc import Hashable
from typing import NamedTuple

from conformance.devices.protocol import ALIGNMENT, Memory
from conformance.integers import round_up
from conformance.oracle.block import Block
from conformance.oracle.gpu.contraction import Box


class Kept(NamedTuple):
    ptr: int
    box: Box
    has_squares: bool


class SumCache:
    """Holds the sums of one geometry, first come first kept.

    Problems that share sums arrive back to back and ask for them in the same order each time,
    so evicting an old sum for a new one would leave none to be found.
    """

    def __init__(self, memory: Memory) -> None:
        self._block = Block(memory)
        self._geometry: Hashable = None
        self._kept: dict[Hashable, Kept] = {}
        self._used = 0

    @property
    def nbytes(self) -> int:
        return self._block.nbytes

    def resize(self, nbytes: int) -> None:
        self.clear()
        self._block.free()
        self._block.at_least(nbytes)

    def turn_to(self, geometry: Hashable) -> None:
        if geometry != self._geometry:
            self.clear()
            self._geometry = geometry

    def clear(self) -> None:
        self._kept.clear()
        self._used = 0

    def find(self, key: Hashable, squares: bool) -> Kept | None:
        kept = self._kept.get(key)
        return kept if kept and (kept.has_squares or not squares) else None

    def room_for(self, nbytes: int) -> int | None:
        return self._block.ptr + self._used if self._used + nbytes <= self._block.nbytes else None

    def keep(self, key: Hashable, kept: Kept, nbytes: int) -> None:
        """Records what has been written at `room_for(nbytes)`."""
        self._kept[key] = kept
        self._used += round_up(nbytes, ALIGNMENT)
