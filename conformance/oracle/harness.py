"""Runs an engine on the guarded buffers of one problem, and says what each run did.

A run is three steps: `fill`, `launch` and `compare`. On a GPU the runs of a batch are compared on the device as they
come, and the host fetches their verdicts once.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from conformance.devices.buffer import DeviceBuffer
from conformance.devices.protocol import ALIGNMENT, Memory
from conformance.integers import round_up
from conformance.oracle.backend import (
    Backend,
    BatchedChecks,
    Comparison,
    Corruption,
    ErrorSummary,
    Placement,
    PlainCopy,
    Sum,
)
from conformance.oracle.fills import Fill
from conformance.oracle.probes import Probe, Probes, geometry
from conformance.oracle.protocol import Launcher
from conformance.oracle.reference import positions, zero_point_shape
from conformance.problem import Problem, Tensor

WORKSPACE, SHARED = "workspace", "shared memory"
# NaN poisons whatever reads it, but hides an addition to itself; so do the large values. The small one does neither.
NAN, SMALL, LARGE, NEGATIVE = SENTINELS = (0xFF, 0x3C, 0x7B, 0xFB)

_OLD_OUTPUT, _PLAIN = "old output", "plain {}"
_NARROWEST_BAND, _WIDEST_BAND = 1 << 14, 1 << 20  # a band is as large as its buffer, within these limits

Poison = Mapping[str, int]  # the sentinel of each buffer, and of SHARED; zero for those left out
MOST_READ_BACK = 1 << 26  # elements
_LONG_REFERENCE = 1 << 26  # multiply-adds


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
        tensors[_OLD_OUTPUT] = problem.plain_copies.get(problem.output_name, problem.output)
    tensors |= {_PLAIN.format(name): tensor for name, tensor in problem.plain_copies.items()}
    spans, start = {}, 0
    for name, tensor in tensors.items():
        nbytes = tensor.nbytes if tensor else workspace
        band = round_up(min(max(nbytes, _NARROWEST_BAND), _WIDEST_BAND), ALIGNMENT)
        first = start + band + (tensor.offset * tensor.type.nbytes if tensor else 0)
        spans[name] = Span(tensor, start, first, nbytes, round_up(first + nbytes + band, ALIGNMENT))
        start = spans[name].stop
    return spans


class GuardedBuffers:
    def __init__(
        self, memory: Memory, backend: Backend, problem: Problem, spans: Mapping[str, Span], arena: int
    ) -> None:
        self._memory, self._backend, self._problem = memory, backend, problem
        self._places = {
            name: (DeviceBuffer(arena + first, nbytes, tensor, memory.info), arena + start, arena + stop)
            for name, (tensor, start, first, nbytes, stop) in spans.items()
        }
        self.buffers = {name: self._places[name][0] for name in (*problem.inputs, *problem.outputs, WORKSPACE)}
        self._copies = {name: self._copy(name) for name in problem.plain_copies}
        self.plain = self.buffers | {name: copy.plain for name, copy in self._copies.items()}
        old = {problem.output_name: self._places[_OLD_OUTPUT][0]} if _OLD_OUTPUT in spans else {}
        self.as_filled = self.plain | old  # with a copy in place of an output that is also an input

    def _copy(self, name: str) -> PlainCopy:
        buffers = self.buffers[name], self._places[_PLAIN.format(name)][0]
        if name not in self._problem.plain.shifted:
            return PlainCopy(*buffers)
        return PlainCopy(*buffers, self.buffers[f"{name}_zero"].ptr, zero_point_shape(self._problem, name))

    def poison(self, sentinel: int) -> Poison:
        return {name: _byte(sentinel, buffer.tensor) for name, buffer in self.buffers.items()} | {SHARED: sentinel}

    def load(self, fills: Mapping[str, Fill], poison: Poison) -> None:
        sources = {**fills, _OLD_OUTPUT: fills.get(self._problem.output_name)}
        sources |= {_PLAIN.format(name): sources.pop(name, None) for name in self._copies}
        placements = [Placement(*place, poison.get(name, 0), sources.get(name)) for name, place in self._places.items()]
        for start, stop, sentinel in _to_poison(placements):
            self._memory.fill(start, sentinel, stop - start)
        for one in placements:
            if one.fill:
                self._backend.fill(one.buffer, one.fill)
        for name, copy in self._copies.items():
            if name in fills:
                self._backend.from_plain(copy)
        self._backend.poison_shared(poison.get(SHARED, 0))  # last, since other kernels may use it as their cache

    def copy_outputs(self) -> None:
        for name, copy in self._copies.items():
            if name in self._problem.outputs:
                self._backend.to_plain(copy)

    def expected(self, fills: Mapping[str, Fill], poison: Poison) -> Iterator[Placement]:
        """What must be left of that load after a run, in the order of `buffers`."""
        kept = {name: fill for name, fill in fills.items() if name not in self._problem.outputs}
        # A zero weight times a NaN or an infinity is NaN, in the padding of an output's blocks too.
        is_finite = not self._copies or all(fill.is_finite for fill in fills.values())
        copies = {name: copy for name, copy in self._copies.items() if is_finite or name in kept}
        for name in self.buffers:
            yield Placement(*self._places[name], poison.get(name, 0), kept.get(name), copies.get(name))


def _to_poison(placements: Iterable[Placement]) -> list[tuple[int, int, int]]:
    """Everything, less the large tensors that their fills will cover, in as few ranges as the sentinels allow."""
    ranges: list[tuple[int, int, int]] = []
    for buffer, start, stop, sentinel, fill, _ in placements:
        if ranges and ranges[-1][2] == sentinel:
            start = ranges.pop()[0]
        if buffer.nbytes > _WIDEST_BAND and fill and buffer.tensor and not buffer.tensor.has_gaps:
            ranges.append((start, buffer.ptr, sentinel))
            start = buffer.ptr + buffer.nbytes
        ranges.append((start, stop, sentinel))
    return ranges


def _byte(sentinel: int, tensor: Tensor | None) -> int:
    """FNUZ types spell NaN differently, and an integer of all ones is -1, a likely result."""
    if sentinel != NAN or tensor is None:
        return sentinel
    if tensor.type.is_integer:
        return 0xA5
    return 0x80 if tensor.type.name.endswith("fnuz") else NAN


class Run(NamedTuple):
    probe: Probe
    poison: Poison


@dataclass(frozen=True)
class RunResult:
    """What one run did."""

    probe: Probe
    poison: Poison
    corruption: Mapping[str, Corruption]  # of the buffers that have any
    output: str  # the first one that is wrong, or else the last
    summary: ErrorSummary
    written: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # grouped; after a failure, unless too large
    late: bool = False  # whether it failed in a batch, and yet the buffers that were saved from it are right

    @property
    def wrong(self) -> bool:
        return self.summary.wrong > 0

    @property
    def failed(self) -> bool:
        return self.wrong or bool(self.corruption) or self.late

    def agrees_with(self, other: "RunResult") -> bool:
        def outcome(result: RunResult) -> str:  # as text, in which NaN equals NaN
            return f"{result.output} {result.summary.wrong} {result.summary.mismatches}"

        return outcome(self) == outcome(other)


class Harness:
    def __init__(
        self,
        memory: Memory,
        backend: Backend,
        checks: BatchedChecks | None,
        problem: Problem,
        launcher: Launcher,
        guarded: GuardedBuffers,
    ) -> None:
        self.problem, self.buffers, self.poison = problem, guarded.buffers, guarded.poison
        self.results: list[RunResult] = []  # of the batches so far; only the last can have failed
        self._memory, self._backend, self._checks = memory, backend, checks
        self._launcher, self._launch, self._guarded = launcher, launcher.run, guarded
        self._later_runs: Iterator[Run] = iter(())
        self._next_batch: list[Run] = []
        self._geometry = geometry(problem)
        self._is_long = problem.plain.multiply_adds > _LONG_REFERENCE

    def batches(self, probes: Probes) -> Iterator[Sequence[Run]]:
        """Every run of every probe. The first goes alone: most faults show at once, and should do no more harm."""
        self._later_runs = self._runs_of(probes)
        self._next_batch = list(itertools.islice(self._later_runs, 1))
        while batch := self._next_batch:
            self._next_batch = []
            yield batch
            self._plan_next_batch()

    def _plan_next_batch(self) -> None:
        if self._next_batch:
            return
        for run in itertools.islice(self._later_runs, self._checks.most_runs if self._checks else 1):
            self._next_batch.append(run)
            if not run.probe.certain:  # bisection could clear its failure, which would hide those after it
                break

    @contextmanager
    def batched(self, runs: Sequence[Run]) -> Iterator[None]:
        """Within it the engine may be some runs ahead of the verdicts. At its end they are all in `results`."""
        if not self._checks:
            yield
            return
        # A long reference must not be timed together with the engine.
        queue = self._launcher.queue if self.results and not self._is_long else None
        with queue(len(runs)) if queue else nullcontext(self._launch) as self._launch:
            try:
                yield
            except Exception:
                shares, failed = self._checks.collect()
                if not failed:  # a failure that came first is the verdict
                    raise
            else:
                self._plan_next_batch()  # while the GPU is busy with this one
                shares, failed = self._checks.collect()
            finally:
                self._launch = self._launcher.run
        output = self.problem.output_name
        self.results += [
            RunResult(*run, {}, output, ErrorSummary(share=s)) for run, s in zip(runs, shares, strict=False)
        ]
        if failed:
            failure = self._judge(*runs[len(shares)])
            self.results.append(failure if failure.failed else replace(failure, late=True))

    def fill(self, run: Run) -> None:
        """Writes the probe's data into the inputs, and poison into everything else."""
        self._guarded.load(run.probe.fills, run.poison)
        if self._is_long:
            self._memory.wait()  # or our own work would count against the engine's time limit

    def launch(self, run: Run) -> None:
        self._launch(self.buffers, run.probe.name)

    def compare(self, run: Run) -> None:
        """Holds the outputs against the float64 reference, and the inputs and guard bands against their fills."""
        if self._checks:
            self._guarded.copy_outputs()
            self._checks.add(self._guarded.expected(run.probe.fills, run.poison), self._comparisons(*run).values())
        else:
            self.results.append(self._judge(*run))

    def failure(self, probes: Probes) -> RunResult | None:
        """The last batch's, if it has one that no correct engine could share."""
        last = self._bisected(self.results.pop(), probes)
        self.results += [last] if last else []
        return last if last and last.failed else None

    def run(self, probe: Probe, poison: Poison) -> RunResult:
        """One run outside the batches, to look into a failure."""
        self.fill(Run(probe, poison))
        self.launch(Run(probe, poison))
        return self._judge(probe, poison)

    def passes(self, probes: Probes) -> bool:
        results = (self._bisected(self.run(*run), probes) for run in self._runs_of(probes))
        return not any(result and result.failed for result in results)

    def execute(self, probe: Probe, poison: Poison) -> dict[str, Corruption]:
        """Fills the buffers and runs the engine, but does not judge the outputs."""
        self.fill(Run(probe, poison))
        self.launch(Run(probe, poison))
        return self._corruption(probe, poison)

    def _runs_of(self, probes: Probes) -> Iterator[Run]:
        poisons = itertools.cycle(map(self.poison, SENTINELS))
        return (Run(probe, next(poisons)) for recipe, probe in probes for _ in range(recipe.runs))

    def _bisected(self, result: RunResult, probes: Probes) -> RunResult | None:
        """Halves the sum of a probe that a correct engine only probably passes, until it is certain to. None passes.

        Rounding errors fade on the way, but a term that is lost, doubled or misplaced stays wrong in its half.
        """
        start, stop = 0, positions(self.problem)
        while result.wrong and not result.corruption and not result.probe.certain:
            if stop - start == 1:  # one weight, which meets more copies of a pixel than can be summed exactly
                return None
            recipe, middle = result.probe.recipe, (start + stop) // 2
            assert recipe
            for window in ((middle, stop), (start, middle)):  # faults gather at the tail
                probe = probes.of(replace(recipe, term_range=window))
                if probe and (half := self.run(probe, result.poison)).failed:
                    break
            else:
                return None
            result, (start, stop) = half, window
        return result

    def _judge(self, probe: Probe, poison: Poison) -> RunResult:
        corruption, share = self._corruption(probe, poison), 0.0
        self._guarded.copy_outputs()
        if not any(
            found.changed_elements for found in corruption.values()
        ):  # the reference would read the changed input
            for name, comparison in self._comparisons(probe, poison).items():
                if (summary := self._backend.compare(comparison)).wrong:
                    return RunResult(probe, poison, corruption, name, summary, self.read_back())
                share = max(share, summary.share)
        return RunResult(probe, poison, corruption, self.problem.output_name, ErrorSummary(share=share))

    def _corruption(self, probe: Probe, poison: Poison) -> dict[str, Corruption]:
        placements = list(self._guarded.expected(probe.fills, poison))
        checked = zip(self.buffers, self._backend.check(placements), strict=True)
        return {name: found for name, found in checked if found.stray_bytes or found.changed_elements}

    def _comparisons(self, probe: Probe, poison: Poison) -> dict[str, Comparison]:
        """Each later step of a linked graph is judged on what the step before it really wrote."""
        fills = {name: probe.fills[name] for name in self.problem.operand_names}
        source: Sum | DeviceBuffer = Sum(self.problem.plain, fills, (self._geometry, *fills.values()))
        comparisons = {}
        for name in self.problem.outputs:
            output = self._guarded.plain[name]
            comparisons[name] = Comparison(
                output, source, probe.bounds[name], self._guarded.as_filled, poison.get(name, 0)
            )
            source = output
        return comparisons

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
