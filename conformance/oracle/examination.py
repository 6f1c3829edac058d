"""Runs the probes of one problem until one fails."""

import itertools
from dataclasses import replace

from conformance.oracle.guarded import SENTINELS, Poison
from conformance.oracle.harness import Harness, Trial
from conformance.oracle.operands import positions
from conformance.oracle.probes import Probes
from conformance.oracle.protocol import Terms
from conformance.oracle.recipes import Recipe


class Examination:
    def __init__(self, harness: Harness, terms: Terms) -> None:
        self._harness, self._probes = harness, Probes(harness.problem, terms)
        self.trials: list[Trial] = []  # those that count, of which only the last can have failed

    def first_failure(self) -> Trial | None:
        planned = [(recipe, probe) for recipe, probe in self._probes for _ in range(recipe.runs)]
        poisons = itertools.cycle(map(self._harness.poison, SENTINELS))
        runs = [(probe, next(poisons)) for _, probe in planned]
        trial: Trial | None
        for (recipe, probe), trial in zip(planned, self._harness.run_each(runs), strict=True):
            if trial and trial.wrong and not trial.damage and not probe.certain:
                trial = self._close_in(recipe, trial.poison)
            if trial:
                self.trials.append(trial)
                if trial.failed:
                    return trial
        return None

    def _close_in(self, recipe: Recipe, poison: Poison) -> Trial | None:
        """Halves the stretch of the sum that is not zero, until a correct engine is certain to get it right.

        Rounding errors fade on the way, but a term that is lost, doubled or misplaced stays wrong in its half.
        """
        start, stop = 0, positions(self._harness.problem)
        while True:
            middle = (start + stop) // 2
            for window in ((middle, stop), (start, middle)):  # faults gather at the tail
                probe = self._probes.of(replace(recipe, window=window))
                if probe and (trial := self._harness.run(probe, poison)).failed:
                    break
            else:
                return None
            if trial.probe.certain or trial.damage:
                return trial
            start, stop = window
