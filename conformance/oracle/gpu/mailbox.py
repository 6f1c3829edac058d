"""A few zeroed bytes on the device, in which kernels leave their findings."""

from conformance.devices.protocol import Memory
from conformance.oracle.block import Block


class Mailbox:
    NBYTES = 4096

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._block = Block(memory)
        self._is_clear = False

    def open(self) -> int:
        ptr = self._block.at_least(self.NBYTES)
        if not self._is_clear:
            self._memory.fill(ptr, 0, self.NBYTES)
        self._is_clear = False
        return ptr

    def collect(self, nbytes: int) -> bytes:
        """Waits for the kernels."""
        data = self._memory.read(self._block.ptr, nbytes).tobytes()
        self._is_clear = data == bytes(nbytes)
        return data

    def free(self) -> None:
        self._block.free()
        self._is_clear = False
