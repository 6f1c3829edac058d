"""Counts outcomes, and holds the counts against the audit's goals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from conformance.audit.specimen import Outcome

OURS = "ours"
_LEAST_MUTANTS_CAUGHT = 0.99
_LEAST_CAUSES_RIGHT = 0.8


class Share(NamedTuple):
    hits: int
    total: int

    @staticmethod
    def of(flags: Iterable[bool]) -> "Share":
        flags = list(flags)
        return Share(sum(flags), len(flags))

    @property
    def fraction(self) -> float:
        return self.hits / self.total if self.total else 1.0

    def __str__(self) -> str:
        return f"{self.hits}/{self.total}" if self.total else "-"


@dataclass(frozen=True)
class Score:
    outcomes: Sequence[Outcome]

    def of(self, part: str, group: str | None = None) -> "Score":
        return Score([o for o in self.outcomes if o.specimen.part == part and group in (None, o.specimen.group)])

    def having(self, *verdicts: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.verdict in verdicts]

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(outcome.specimen.group for outcome in self.outcomes))

    def failed_by(self, judge: str) -> Share:
        """Faults caught, or controls accused, among those that the judge has a rule for."""
        scored = self.having("caught", "missed", "passed", "false-alarm")
        if judge == OURS:
            return Share.of(o.verdict == ("false-alarm" if o.specimen.correct else "caught") for o in scored)
        return Share.of(outcome.peers[judge] for outcome in scored if judge in outcome.peers)

    @property
    def right_causes(self) -> Share:
        return Share.of(outcome.right_cause for outcome in self.having("caught", "missed"))

    def shortfalls(self, whole: bool) -> list[str]:
        """The goals that were not met. The share of causes is a goal only for the whole list of faults."""
        faults, mutants = self.of("faults"), self.of("mutants").failed_by(OURS)
        goals = {
            "no false alarm": not self.having("false-alarm"),
            "every named fault caught": not faults.having("missed"),
            "every cell of the table of lengths caught or explained": not self.of("lengths").having("missed"),
            f"{_LEAST_MUTANTS_CAUGHT:.0%} of the mutants caught": mutants.fraction >= _LEAST_MUTANTS_CAUGHT,
            f"the right cause for {_LEAST_CAUSES_RIGHT:.0%} of the named faults": (
                not whole or faults.right_causes.fraction >= _LEAST_CAUSES_RIGHT
            ),
        }
        return [goal for goal, met in goals.items() if not met]
