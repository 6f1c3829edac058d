"""A problem's buffers, each between two guard bands, and what they hold before a run."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from conformance.devices.buffer import DeviceBuffer
from conformance.devices.protocol import ALIGNMENT, Memory
from conformance.integers import round_up
from conformance.oracle.backend import Backend, Placed
from conformance.oracle.fills import Fill
from conformance.problem import Problem, Tensor

WORKSPACE, SHARED = "workspace", "shared memory"
# NaN poisons whatever reads it, but hides an addition to itself; so do the large values. The small one does neither.
NAN, SMALL, LARGE, NEGATIVE = SENTINELS = (0xFF, 0x3C, 0x7B, 0xFB)

_OLD_OUTPUT = "old output"
_NARROWEST_BAND, _WIDEST_BAND = 1 << 14, 1 << 20  # a band is as large as its buffer, within these limits

Poison = Mapping[str, int]  # the sentinel of each buffer, and of SHARED; zero for those left out


class Span(NamedTuple):
    """A buffer and its bands, in bytes from the start of the arena."""

    tensor: Tensor | None
    start: int
    first: int
    nbytes: int
    stop: int


def lay_out(problem: Problem, workspace: int) -> dict[str, Span]:
    tensors: dict[str, Tensor | None] = {**problem.inputs, **problem.outputs, WORKSPACE: None}
    if problem.output_name in problem.inputs:
        tensors[_OLD_OUTPUT] = problem.output
    spans, start = {}, 0
    for name, tensor in tensors.items():
        nbytes = tensor.nbytes if tensor else workspace
        band = round_up(min(max(nbytes, _NARROWEST_BAND), _WIDEST_BAND), ALIGNMENT)
        first = start + band + (tensor.offset * tensor.type.nbytes if tensor else 0)
        spans[name] = Span(tensor, start, first, nbytes, round_up(first + nbytes + band, ALIGNMENT))
        start = spans[name].stop
    return spans


class Guarded:
    def __init__(
        self, memory: Memory, backend: Backend, problem: Problem, spans: Mapping[str, Span], arena: int
    ) -> None:
        self._memory, self._backend, self._problem = memory, backend, problem
        self._places = {
            name: (DeviceBuffer(arena + first, nbytes, tensor, memory.info), arena + start, arena + stop)
            for name, (tensor, start, first, nbytes, stop) in spans.items()
        }
        self.buffers = {name: buffer for name, (buffer, *_) in self._places.items() if name != _OLD_OUTPUT}
        old = {problem.output_name: self._places[_OLD_OUTPUT][0]} if _OLD_OUTPUT in spans else {}
        self.as_filled = self.buffers | old  # with a copy in place of an output that is also an input

    def poison(self, sentinel: int) -> Poison:
        return {name: _byte(sentinel, buffer.tensor) for name, buffer in self.buffers.items()} | {SHARED: sentinel}

    def load(self, fills: Mapping[str, Fill], poison: Poison) -> None:
        placed = [
            Placed(*place, poison.get(name, 0), fills.get(self._problem.output_name if name == _OLD_OUTPUT else name))
            for name, place in self._places.items()
        ]
        for start, stop, sentinel in _joined(_to_poison(placed)):
            self._memory.fill(start, sentinel, stop - start)
        for one in placed:
            if one.fill:
                self._backend.fill(one.buffer, one.fill)
        self._backend.poison_shared(poison.get(SHARED, 0))  # last, since other kernels may use it as their cache

    def expected(self, fills: Mapping[str, Fill], poison: Poison) -> list[Placed]:
        """What must be left of that load after a run, in the order of `buffers`."""
        return [
            Placed(*self._places[name], poison.get(name, 0), None if name in self._problem.outputs else fills.get(name))
            for name in self.buffers
        ]


def _to_poison(placed: Iterable[Placed]) -> Iterator[tuple[int, int, int]]:
    """Everything, less the large tensors that their fills will cover."""
    for buffer, start, stop, sentinel, fill in placed:
        if fill and buffer.tensor and buffer.nbytes > _WIDEST_BAND and buffer.tensor.span == buffer.tensor.elements:
            yield start, buffer.ptr, sentinel
            start = buffer.ptr + buffer.nbytes
        yield start, stop, sentinel


def _joined(stretches: Iterable[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    joined: list[tuple[int, int, int]] = []
    for start, stop, sentinel in stretches:
        if joined and joined[-1][1:] == (start, sentinel):
            start = joined.pop()[0]
        joined.append((start, stop, sentinel))
    return joined


def _byte(sentinel: int, tensor: Tensor | None) -> int:
    """FNUZ types spell NaN differently, and an integer of all ones is -1, a likely result."""
    if sentinel != NAN or tensor is None:
        return sentinel
    if tensor.type.is_integer:
        return 0xA5
    return 0x80 if tensor.type.name.endswith("fnuz") else NAN
