"""Device memory that is kept from one use to the next."""

from conformance.devices.protocol import Memory


class Block:
    """Grows on demand, and loses its contents when it does."""

    def __init__(self, memory: Memory, purpose: str = "the reference") -> None:
        self._memory = memory
        self.purpose = purpose
        self.ptr = self.nbytes = 0

    def at_least(self, nbytes: int) -> int:
        if nbytes > self.nbytes:
            self.free()
            self.ptr, self.nbytes = self._memory.allocate(nbytes), nbytes
        return self.ptr

    def free(self) -> None:
        ptr, self.ptr, self.nbytes = self.ptr, 0, 0
        if ptr:
            self._memory.free(ptr)


class Mailbox:
    """A few zeroed bytes in which kernels leave their findings."""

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
