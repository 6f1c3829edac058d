"""Memory that is kept from one use to the next."""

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
