"""The guarded buffers of one problem, and one run of an engine on them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from conformance.devices.buffer import DeviceBuffer
from conformance.devices.protocol import ALIGNMENT, Memory
from conformance.integers import round_up
from conformance.oracle.backend import Backend, Damage, Placed, Screen, Screening, Sum
from conformance.oracle.probes import Probe, geometry
from conformance.oracle.protocol import Subject
from conformance.problem import Problem, Tensor

WORKSPACE = "workspace"
MOST_READ_BACK = 1 << 26  # elements
# NaN poisons whatever reads it, but hides an addition to itself; so do the large values. The small one does neither.
NAN, SMALL, LARGE, NEGATIVE = SENTINELS = (0xFF, 0x3C, 0x7B, 0xFB)

_OLD_OUTPUT = "old output"
_NARROWEST_BAND, _WIDEST_BAND = 1 << 14, 1 << 20  # a band is as large as its buffer, within these limits

Poison = Mapping[str, int]  # the sentinel of each buffer; zero for those left out


@dataclass(frozen=True)
class Trial:
    """What one run did."""

    probe: Probe
    poison: Poison
    damage: Mapping[str, Damage]  # of the buffers that have any
    output: str  # the first one that is wrong, or else the last
    screening: Screening
    written: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # grouped; after a failure, unless too large

    @property
    def wrong(self) -> bool:
        return self.screening.wrong > 0

    @property
    def failed(self) -> bool:
        return self.wrong or bool(self.damage)

    def agrees_with(self, other: "Trial") -> bool:
        def outcome(trial: Trial) -> str:  # as text, in which NaN equals NaN
            return f"{trial.output} {trial.screening.wrong} {trial.screening.mismatches}"

        return outcome(self) == outcome(other)


class _Span(NamedTuple):
    """A buffer and its bands, in bytes from the start of the arena."""

    tensor: Tensor | None
    start: int
    first: int
    nbytes: int
    stop: int


@contextmanager
def open_harness(memory: Memory, backend: Backend, problem: Problem, subject: Subject) -> Iterator["Harness"]:
    spans = _lay_out(problem, subject.workspace)
    with backend.arena(problem, max(span.stop for span in spans.values())) as base:
        places = {
            name: Placed(DeviceBuffer(base + first, nbytes, tensor, memory.info), base + start, base + stop, 0, None)
            for name, (tensor, start, first, nbytes, stop) in spans.items()
        }
        yield Harness(memory, backend, problem, subject, places)


def _lay_out(problem: Problem, workspace: int) -> dict[str, _Span]:
    tensors: dict[str, Tensor | None] = {**problem.inputs, **problem.outputs, WORKSPACE: None}
    if problem.output_name in problem.inputs:
        tensors[_OLD_OUTPUT] = problem.output
    spans, start = {}, 0
    for name, tensor in tensors.items():
        nbytes = tensor.nbytes if tensor else workspace
        band = round_up(min(max(nbytes, _NARROWEST_BAND), _WIDEST_BAND), ALIGNMENT)
        first = start + band + (tensor.offset * tensor.type.nbytes if tensor else 0)
        spans[name] = _Span(tensor, start, first, nbytes, round_up(first + nbytes + band, ALIGNMENT))
        start = spans[name].stop
    return spans


class Harness:
    def __init__(
        self, memory: Memory, backend: Backend, problem: Problem, subject: Subject, places: Mapping[str, Placed]
    ) -> None:
        self.problem = problem
        self.names = tuple(name for name in places if name != _OLD_OUTPUT)
        self._memory, self._backend, self._subject, self._places = memory, backend, subject, places
        self._geometry = geometry(problem)
        self.buffers = {name: places[name].buffer for name in self.names}
        old = {problem.output_name: places[_OLD_OUTPUT].buffer} if _OLD_OUTPUT in places else {}
        self._as_filled = self.buffers | old

    def poison(self, sentinel: int) -> Poison:
        return {name: _byte(sentinel, self.buffers[name].tensor) for name in self.names}

    def run(self, probe: Probe, poison: Poison) -> Trial:
        damage = self.execute(probe, poison)
        if any(found.changed_elements for found in damage.values()):  # the reference would read the changed input
            return Trial(probe, poison, damage, self.problem.output_name, Screening())
        output, screening = self._screen(probe, poison)
        return Trial(probe, poison, damage, output, screening, self.read_back() if screening.wrong else {})

    def execute(self, probe: Probe, poison: Poison) -> dict[str, Damage]:
        """Fills the buffers and runs the engine, but does not judge the outputs."""
        placed = [self._load(name, probe, poison.get(name, 0)) for name in self._places]
        self._subject.run(self.buffers, probe.name)
        checked = zip(self.names, self._backend.check(placed), strict=False)
        return {name: found for name, found in checked if found.stray_bytes or found.changed_elements}

    def _load(self, name: str, probe: Probe, sentinel: int) -> Placed:
        buffer, start, stop, *_ = self._places[name]
        fill = probe.fills.get(self.problem.output_name if name == _OLD_OUTPUT else name)
        if fill and buffer.tensor and buffer.nbytes > _WIDEST_BAND and buffer.tensor.span == buffer.tensor.elements:
            self._memory.fill(start, sentinel, buffer.ptr - start)
            self._memory.fill(buffer.ptr + buffer.nbytes, sentinel, stop - buffer.ptr - buffer.nbytes)
        else:
            self._memory.fill(start, sentinel, stop - start)
        if fill:
            self._backend.fill(buffer, fill)
        return Placed(buffer, start, stop, sentinel, None if name in self.problem.outputs else fill)

    def _screen(self, probe: Probe, poison: Poison) -> tuple[str, Screening]:
        """Each later step of a linked graph is judged on what the step before it really wrote."""
        fills = {name: probe.fills[name] for name in self.problem.operand_names}
        source: Sum | DeviceBuffer = Sum(self.problem.plain, fills, (self._geometry, *fills.values()))
        share = 0.0
        for name in self.problem.outputs:
            screen = Screen(self.buffers[name], source, probe.bounds[name], self._as_filled, poison.get(name, 0))
            screening = self._backend.screen(screen)
            if screening.wrong:
                return name, screening
            source, share = self.buffers[name], max(share, screening.share)
        return self.problem.output_name, Screening(share=share)

    def first_values(self, count: int) -> tuple[float, ...]:
        tensor, buffer = self.problem.output, self.buffers[self.problem.output_name]
        memory = self._memory.read(buffer.ptr, min(count, tensor.span) * tensor.type.nbytes)
        return tuple(map(float, memory.view(tensor.dtype)))

    def read_back(self) -> dict[str, NDArray[Any]]:
        if sum(tensor.span for tensor in self.problem.outputs.values()) > MOST_READ_BACK:
            return {}
        return {
            name: tensor.grouped_view(self._memory.read(self.buffers[name].ptr, tensor.nbytes))
            for name, tensor in self.problem.outputs.items()
        }


def _byte(sentinel: int, tensor: Tensor | None) -> int:
    """FNUZ types spell NaN differently, and an integer of all ones is -1, a likely result."""
    if sentinel != NAN or tensor is None:
        return sentinel
    if tensor.type.is_integer:
        return 0xA5
    return 0x80 if tensor.type.name.endswith("fnuz") else NAN
