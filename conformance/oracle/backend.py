"""The operations that exist twice, in NumPy and in HIP: to fill buffers, to check them, and to compare an output."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from conformance.devices.buffer import DeviceBuffer
from conformance.devices.protocol import Memory
from conformance.findings import Mismatch
from conformance.oracle.bounds import Bound
from conformance.oracle.fills import Fill
from conformance.problem import PlainConv, Problem, Shape


class PlainCopy(NamedTuple):
    """A buffer with blocks or a zero point, and the copy without them that we fill, sum and judge in its place."""

    buffer: DeviceBuffer
    plain: DeviceBuffer
    zero_point: int = 0  # the address of its int32 values, if it has any
    zero_point_shape: Shape = ()  # in which they broadcast over the grouped shape


class Placement(NamedTuple):
    """A buffer between its guard bands, and what it holds before a run."""

    buffer: DeviceBuffer
    start: int  # the address of the band before it
    stop: int  # the address at which the band after it ends
    sentinel: int  # the byte in both bands, and in the gaps of a strided view
    fill: Fill | None  # None where the engine may write: an output or the workspace
    copy: PlainCopy | None = None  # which holds that fill; only with it is the padding of blocks checked


class Corruption(NamedTuple):
    """What a run changed around or in one buffer."""

    stray_bytes: int = 0  # in the bands and gaps, and in a block's padding that is not zero
    first_stray: int = 0  # the lowest of them, in bytes from buffer.ptr; negative before it
    changed_elements: int = 0  # whose bits differ from the fill's
    first_changed: int = 0  # the lowest index, in C order over the grouped shape


@dataclass(frozen=True)
class Sum:
    """A convolution of buffers that hold their fills. Sums with equal keys are equal, whatever their layouts."""

    conv: PlainConv
    fills: Mapping[str, Fill]  # by buffer name
    key: Hashable


@dataclass(frozen=True)
class Comparison:
    """One output to hold against its intervals."""

    output: DeviceBuffer
    source: Sum | DeviceBuffer  # y; in a linked graph's later steps, the buffer that the step read, with s = 0
    bound: Bound
    buffers: Mapping[str, DeviceBuffer]  # the sum's and the stages' operands; an axis of size 1 is broadcast
    sentinel: int  # the byte that the output's elements held before the run


@dataclass(frozen=True)
class ErrorSummary:
    wrong: int = 0
    untouched: int = 0  # wrong elements whose every byte is still the sentinel
    share: float = 0.0  # as `bounds.share`, when the bound has a relative part
    # The first MOST_MISMATCHES in C order over the grouped shape, with logical indices.
    # `expected` is rounded to the output's type, and `low` and `high` are the accepted values.
    mismatches: tuple[Mismatch, ...] = ()


class BatchedChecks(Protocol):
    """Runs that are checked and compared as they come, and whose verdicts are fetched together."""

    most_runs: int

    def add(self, placements: Iterable[Placement], comparisons: Iterable[Comparison]) -> None:
        """Takes the run that has just ended. Its buffers may then be filled again."""

    def collect(self) -> tuple[list[float], bool]:
        """Waits. The share of each run before the first that failed, and whether one did. The batch is then empty.

        After a failure, the arena is as that run left it.
        """


class Arena(NamedTuple):
    ptr: int
    checks: BatchedChecks | None = None  # where it pays not to wait for each verdict


class Backend(Protocol):
    def arena(self, problem: Problem, nbytes: int) -> AbstractContextManager[Arena]:
        """Lends memory for a problem's buffers. Raises Skipped, with the sizes, when they and the reference do not fit.

        It lies at the end of an allocation, so that a long overrun soon faults.
        """

    def fill(self, buffer: DeviceBuffer, fill: Fill) -> None:
        """Writes the elements, and leaves the gaps alone."""

    def from_plain(self, copy: PlainCopy) -> None:
        """Writes the copy's elements plus their zero points to the buffer, and zeros to the padding of its blocks."""

    def to_plain(self, copy: PlainCopy) -> None:
        """Brings an output's elements into its copy."""

    def poison_shared(self, sentinel: int) -> None:
        """Leaves this byte in a GPU's shared memory, for the next kernel to find."""

    def check(self, placements: Sequence[Placement]) -> list[Corruption]: ...

    def compare(self, comparison: Comparison) -> ErrorSummary:
        """Convolves in float64, unless it has kept this sum, and judges every element."""

    def close(self) -> None:
        """Frees its memory."""


class Allocation:
    """Memory that is kept from one use to the next. It grows on demand, and loses its contents when it does."""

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
