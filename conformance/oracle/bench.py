"""The guarded buffers of one problem, and one run of an engine on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from conformance.devices.buffer import DeviceBuffer
from conformance.devices.protocol import Memory
from conformance.errors import Skipped
from conformance.oracle.backend import Backend, Damage, Placed, Screen, Screening, Sum
from conformance.oracle.probes import Probe, geometry
from conformance.oracle.protocol import Subject
from conformance.problem import Problem, Tensor

WORKSPACE = "workspace"
# NaN poisons whatever reads it, but hides an addition to itself; so do the large values. The small one does neither.
NAN, SMALL, LARGE, NEGATIVE = SENTINELS = (0xFF, 0x3C, 0x7B, 0xFB)

_OLD_OUTPUT = "old output"
_ALIGNMENT = 256
_BAND_BYTES = (1 << 14, 1 << 22)  # a band is as large as its buffer, within these limits
_SMALL_BYTES = 1 << 26  # an arena of this size is kept between problems, and needs no look at the free memory
_MOST_READ_BACK = 1 << 26  # elements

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


class Arena:
    """One allocation that holds all of a problem's buffers."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._ptr = self._nbytes = 0

    def reserve(self, nbytes: int, scratch: int) -> int:
        """The address of its last `nbytes`, so that an overrun leaves the allocation as soon as possible."""
        if nbytes + scratch > _SMALL_BYTES and nbytes + scratch > (free := self.memory.free_bytes() + self._nbytes):
            need = f"{_gib(nbytes)} for its buffers and {_gib(scratch)} for the reference"
            raise Skipped(f"too little memory: the problem needs {need}, and {_gib(free)} is free")
        if nbytes > self._nbytes:
            self.close()
            self._ptr, self._nbytes = self.memory.allocate(nbytes), nbytes
        return self._ptr + self._nbytes - nbytes

    def trim(self) -> None:
        if self._nbytes > _SMALL_BYTES:
            self.close()

    def close(self) -> None:
        ptr, self._ptr, self._nbytes = self._ptr, 0, 0
        if ptr:
            self.memory.free(ptr)


class Bench:
    def __init__(self, arena: Arena, backend: Backend, problem: Problem, subject: Subject) -> None:
        self.problem = problem
        self._memory, self._backend, self._subject = arena.memory, backend, subject
        self._geometry = geometry(problem)
        tensors: dict[str, Tensor | None] = {**problem.inputs, **problem.outputs, WORKSPACE: None}
        self.names = tuple(tensors)
        if problem.output_name in problem.inputs:
            tensors[_OLD_OUTPUT] = problem.output
        self._places = self._place(arena, tensors)
        self._buffers = {name: self._places[name].buffer for name in self.names}
        old = self._places.get(_OLD_OUTPUT)
        self._as_filled = self._buffers | ({problem.output_name: old.buffer} if old else {})

    def poison(self, sentinel: int) -> Poison:
        return {name: _byte(sentinel, self._buffers[name].tensor) for name in self.names}

    def run(self, probe: Probe, poison: Poison) -> Trial:
        placed = [self._load(name, probe, poison.get(name, 0)) for name in self._places]
        self._subject.run(self._buffers, probe.name)
        checked = zip(self.names, self._backend.check(placed), strict=False)
        damage = {name: found for name, found in checked if found.stray_bytes or found.changed_elements}
        if any(found.changed_elements for found in damage.values()):  # the reference would read the changed input
            return Trial(probe, poison, damage, self.problem.output_name, Screening())
        output, screening = self._screen(probe, poison)
        return Trial(probe, poison, damage, output, screening, self._read_back() if screening.wrong else {})

    def _place(self, arena: Arena, tensors: Mapping[str, Tensor | None]) -> dict[str, Placed]:
        spans, end = [], 0
        for tensor in tensors.values():
            nbytes = tensor.nbytes if tensor else self._subject.workspace
            band = _aligned(min(max(nbytes, _BAND_BYTES[0]), _BAND_BYTES[1]))
            first = end + band + (tensor.offset * tensor.type.nbytes if tensor else 0)
            spans.append((end, first, nbytes, end := _aligned(first + nbytes + band)))
        base = arena.reserve(end, self._backend.scratch_bytes(self.problem))
        return {
            name: Placed(
                DeviceBuffer(base + first, nbytes, tensor, self._memory.info), base + start, base + stop, 0, None
            )
            for (name, tensor), (start, first, nbytes, stop) in zip(tensors.items(), spans, strict=True)
        }

    def _load(self, name: str, probe: Probe, sentinel: int) -> Placed:
        buffer, start, stop, *_ = self._places[name]
        fill = probe.fills.get(self.problem.output_name if name == _OLD_OUTPUT else name)
        if fill and buffer.tensor and buffer.nbytes > _BAND_BYTES[1] and buffer.tensor.span == buffer.tensor.elements:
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
            screen = Screen(self._buffers[name], source, probe.bounds[name], self._as_filled, poison.get(name, 0))
            screening = self._backend.screen(screen)
            if screening.wrong:
                return name, screening
            source, share = self._buffers[name], max(share, screening.share)
        return self.problem.output_name, Screening(share=share)

    def _read_back(self) -> dict[str, NDArray[Any]]:
        if sum(tensor.span for tensor in self.problem.outputs.values()) > _MOST_READ_BACK:
            return {}
        return {
            name: tensor.grouped_view(self._memory.read(self._buffers[name].ptr, tensor.nbytes))
            for name, tensor in self.problem.outputs.items()
        }


def _byte(sentinel: int, tensor: Tensor | None) -> int:
    """FNUZ types spell NaN differently, and an integer of all ones is -1, a likely result."""
    if sentinel != NAN or tensor is None:
        return sentinel
    return 0xA5 if tensor.type.is_integer else 0x80 if tensor.type.name.endswith("fnuz") else NAN


def _aligned(nbytes: int) -> int:
    return -(-nbytes // _ALIGNMENT) * _ALIGNMENT


def _gib(nbytes: int) -> str:
    return f"{nbytes / 2**30:,.2f} GiB"
