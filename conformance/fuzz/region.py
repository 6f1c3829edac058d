"""Where an engine fails: conditions that all the failures met, and that rule out the passes near them."""

from collections.abc import Iterable

from conformance.fuzz.conditions import Condition, conditions_of, facts_of, in_words, meets
from conformance.fuzz.measures import MEASURES
from conformance.problem import Problem


class Region:
    """`conditions` is a short explanation of the evidence, and no proof: it holds for the problems that were tried."""

    def __init__(self, failing: Problem, passing: Iterable[Problem] = ()) -> None:
        self._shared = list(conditions_of(facts_of(failing)))  # all that the failures have in common
        self._passing = [facts_of(p) for p in passing]
        self.conditions = self._explanation()

    def __str__(self) -> str:
        return in_words(self.conditions)

    def covers(self, p: Problem) -> bool:
        return all(MEASURES[condition.measure](p) in condition.allowed for condition in self.conditions)

    def predicts(self, p: Problem) -> bool:
        """Whether the problem has everything that the failures have in common."""
        return meets(facts_of(p), self._shared)

    def add_pass(self, p: Problem) -> None:
        self._passing.append(facts_of(p))
        self.conditions = self._explanation()

    def add_failures(self, problems: Iterable[Problem], tolerance: float = 0.0) -> bool:
        """Widens to take the problems in, unless that takes in more than this share of the passes too."""
        wider = self._shared
        for facts in map(facts_of, problems):
            wider = [widened for condition in wider if (widened := condition.widened(facts[condition.measure]))]
        if wider == self._shared:
            return True
        outside = [facts for facts in self._passing if not meets(facts, self._shared)]
        if sum(meets(facts, wider) for facts in outside) > tolerance * len(outside):
            return False
        self._shared = wider
        self.conditions = self._explanation()
        return True

    def _explanation(self) -> list[Condition]:
        """A greedy cover of the passes."""
        ruled_out = {
            condition: {index for index, facts in enumerate(self._passing) if not meets(facts, [condition])}
            for condition in self._shared
        }
        chosen: list[Condition] = []
        while worths := {condition: condition.worth(len(passes)) for condition, passes in ruled_out.items() if passes}:
            best = max(worths, key=worths.__getitem__)
            if worths[best] <= 0:
                break
            chosen.append(best)
            ruled_out = {condition: passes - ruled_out[best] for condition, passes in ruled_out.items() if passes}
        return sorted(self._without_needless(chosen), key=self._shared.index)

    def _without_needless(self, chosen: list[Condition]) -> list[Condition]:
        """Of "stride > 1" and "stride > 2", the first says nothing."""
        for condition in list(chosen):
            others = [other for other in chosen if other != condition]
            rivals = [other for other in others if other.may_oust(condition)]
            if not any(meets(facts, rivals) and not meets(facts, [condition]) for facts in self._passing):
                chosen = others
        return chosen
