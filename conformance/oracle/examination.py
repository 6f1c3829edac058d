"""Runs the probes of one problem until one fails."""

from collections.abc import Iterator
from dataclasses import replace

from conformance.oracle.arithmetic import Arithmetic
from conformance.oracle.bench import SENTINELS, Bench, Poison, Trial
from conformance.oracle.probes import Fitter, Probe
from conformance.oracle.protocol import Terms
from conformance.oracle.recipes import Recipe, recipes


class Examination:
    def __init__(self, bench: Bench, terms: Terms) -> None:
        self._bench, self._terms = bench, terms
        self._arithmetic = Arithmetic.of(bench.problem, terms.contracts)
        self._fitter = Fitter(bench.problem, self._arithmetic, terms.seed)
        self.trials: list[Trial] = []  # those that count, of which only the last can have failed

    def first_failure(self) -> Trial | None:
        for index, (recipe, probe) in enumerate(self._probes()):
            trial: Trial | None = self._bench.run(probe, self._bench.poison(SENTINELS[index % len(SENTINELS)]))
            if trial and trial.wrong and not trial.damage and not probe.certain:
                trial = self._close_in(recipe, trial.poison)
            if trial:
                self.trials.append(trial)
                if trial.failed:
                    return trial
        return None

    def _probes(self) -> Iterator[tuple[Recipe, Probe]]:
        for recipe in recipes(self._bench.problem, self._arithmetic, self._terms.extra_probes):
            if probe := self._fitter.fit(recipe):
                yield from [(recipe, probe)] * recipe.runs

    def _close_in(self, recipe: Recipe, poison: Poison) -> Trial | None:
        """Halves the stretch of the sum that is not zero, until a correct engine is certain to get it right.

        Rounding errors fade on the way, but a term that is lost, doubled or misplaced stays wrong in its half.
        """
        start, stop = 0, self._fitter.positions
        while True:
            middle = (start + stop) // 2
            for window in ((middle, stop), (start, middle)):  # faults gather at the tail
                probe = self._fitter.fit(replace(recipe, window=window))
                if probe and (trial := self._bench.run(probe, poison)).failed:
                    break
            else:
                return None
            if trial.probe.certain or trial.damage:
                return trial
            start, stop = window
