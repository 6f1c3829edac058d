"""Runs an engine on the guarded buffers of one problem, and says what each run did."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from conformance.devices.buffer import DeviceBuffer
from conformance.devices.protocol import Memory
from conformance.oracle.backend import Backend, Damage, Screen, Screening, Streak, Sum
from conformance.oracle.guarded import Guarded, Poison, lay_out
from conformance.oracle.probes import Probe, geometry
from conformance.oracle.protocol import RunEngine, Subject
from conformance.problem import Problem

MOST_READ_BACK = 1 << 26  # elements
_LONG_REFERENCE = 1 << 26  # multiply-adds

Run = tuple[Probe, Poison]


@dataclass(frozen=True)
class Trial:
    """What one run did."""

    probe: Probe
    poison: Poison
    damage: Mapping[str, Damage]  # of the buffers that have any
    output: str  # the first one that is wrong, or else the last
    screening: Screening
    written: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # grouped; after a failure, unless too large
    fleeting: bool = False  # whether it failed in a streak, and yet the buffers that were saved from it are right

    @property
    def wrong(self) -> bool:
        return self.screening.wrong > 0

    @property
    def failed(self) -> bool:
        return self.wrong or bool(self.damage) or self.fleeting

    def agrees_with(self, other: "Trial") -> bool:
        def outcome(trial: Trial) -> str:  # as text, in which NaN equals NaN
            return f"{trial.output} {trial.screening.wrong} {trial.screening.mismatches}"

        return outcome(self) == outcome(other)


@contextmanager
def open_harness(memory: Memory, backend: Backend, problem: Problem, subject: Subject) -> Iterator["Harness"]:
    spans = lay_out(problem, subject.workspace)
    with backend.arena(problem, max(span.stop for span in spans.values())) as (arena, streak):
        yield Harness(memory, backend, streak, problem, subject, Guarded(memory, backend, problem, spans, arena))


class Harness:
    def __init__(
        self,
        memory: Memory,
        backend: Backend,
        streak: Streak | None,
        problem: Problem,
        subject: Subject,
        guarded: Guarded,
    ) -> None:
        self.problem, self.buffers, self.poison = problem, guarded.buffers, guarded.poison
        self._memory, self._backend, self._streak = memory, backend, streak
        self._subject, self._guarded = subject, guarded
        self._geometry = geometry(problem)
        self._is_long = problem.plain.multiply_adds > _LONG_REFERENCE

    def run(self, probe: Probe, poison: Poison) -> Trial:
        self._load(probe, poison)
        self._subject.run(self.buffers, probe.name)
        return self._judge(probe, poison)

    def run_each(self, runs: Sequence[Run]) -> Iterator[Trial]:
        """As `run` on each in turn, but the engine may be some runs ahead of the trials."""
        if not (streak := self._streak):
            yield from (self.run(*run) for run in runs)
            return
        # The first goes alone: most faults show at once, and should get no chance to do more harm.
        trials = self._run_ahead(streak, runs[:1], nullcontext(self._subject.run))
        while runs := runs[len(trials) :]:
            yield from trials
            batch = _up_to_a_doubt(runs[: streak.most_runs])
            trials = self._run_ahead(streak, batch, self._queue(len(batch)))
        yield from trials

    def execute(self, probe: Probe, poison: Poison) -> dict[str, Damage]:
        """Fills the buffers and runs the engine, but does not judge the outputs."""
        self._load(probe, poison)
        self._subject.run(self.buffers, probe.name)
        return self._damage(probe, poison)

    def _queue(self, runs: int) -> AbstractContextManager[RunEngine]:
        """A long reference must not be timed together with the engine."""
        queue = self._subject.queue
        return queue(runs) if queue and not self._is_long else nullcontext(self._subject.run)

    def _run_ahead(self, streak: Streak, runs: Sequence[Run], engine: AbstractContextManager[RunEngine]) -> list[Trial]:
        """The trials up to the first that fails."""
        with engine as run_engine:
            try:
                for probe, poison in runs:
                    self._load(probe, poison)
                    run_engine(self.buffers, probe.name)
                    streak.add(self._guarded.expected(probe.fills, poison), self._screens(probe, poison).values())
            except Exception:
                shares, failed = streak.settle()
                if not failed:  # a failure that came first is the verdict
                    raise
            else:
                shares, failed = streak.settle()
        output = self.problem.output_name
        passes = [Trial(*run, {}, output, Screening(share=share)) for run, share in zip(runs, shares, strict=False)]
        if not failed:
            return passes
        failure = self._judge(*runs[len(passes)])
        return [*passes, failure if failure.failed else replace(failure, fleeting=True)]

    def _load(self, probe: Probe, poison: Poison) -> None:
        self._guarded.load(probe.fills, poison)
        if self._is_long:
            self._memory.wait()  # or our own work would count against the engine's time limit

    def _judge(self, probe: Probe, poison: Poison) -> Trial:
        damage, share = self._damage(probe, poison), 0.0
        if not any(found.changed_elements for found in damage.values()):  # the reference would read the changed input
            for name, screen in self._screens(probe, poison).items():
                if (screening := self._backend.screen(screen)).wrong:
                    return Trial(probe, poison, damage, name, screening, self.read_back())
                share = max(share, screening.share)
        return Trial(probe, poison, damage, self.problem.output_name, Screening(share=share))

    def _damage(self, probe: Probe, poison: Poison) -> dict[str, Damage]:
        checked = zip(self.buffers, self._backend.check(self._guarded.expected(probe.fills, poison)), strict=True)
        return {name: found for name, found in checked if found.stray_bytes or found.changed_elements}

    def _screens(self, probe: Probe, poison: Poison) -> dict[str, Screen]:
        """Each later step of a linked graph is judged on what the step before it really wrote."""
        fills = {name: probe.fills[name] for name in self.problem.operand_names}
        source: Sum | DeviceBuffer = Sum(self.problem.plain, fills, (self._geometry, *fills.values()))
        screens = {}
        for name in self.problem.outputs:
            output = self.buffers[name]
            screens[name] = Screen(output, source, probe.bounds[name], self._guarded.as_filled, poison.get(name, 0))
            source = output
        return screens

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


def _up_to_a_doubt(runs: Sequence[Run]) -> Sequence[Run]:
    """A failure hides those that follow it in a streak, so none may follow one that could be excused."""
    doubtful = (count for count, (probe, _) in enumerate(runs, 1) if not probe.certain)
    return runs[: next(doubtful, None)]
