"""A bug: the failures that appear to have one cause."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from conformance.fuzz.nearby import differences
from conformance.fuzz.region import Region
from conformance.fuzz.workers import Outcome
from conformance.problem import Problem
from conformance.runner.result import Result
from conformance.runner.runner import DAMAGING


class Symptom(NamedTuple):
    """What has to stay the same while a failure shrinks."""

    kind: str
    variant: str | None

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(result.findings[0].kind, result.variant)

    @property
    def is_costly(self) -> bool:
        """Whether each such failure takes a new process."""
        return self.kind in DAMAGING

    def result_in(self, outcome: Outcome) -> Result | None:
        return next((result for result in outcome.failures if Symptom.of(result) == self), None)

    def is_absent(self, outcome: Outcome) -> bool:
        """A failure of another kind counts as a pass, so that one bug's region does not hide the next bug."""
        return all(result.was_checked for result in outcome.results) and not self.result_in(outcome)


@dataclass(eq=False)
class Bug:
    example: Result  # the smallest failure
    region: Region | None = None  # None when a problem alone does not decide whether it shows
    remark: str = ""  # stands in for the region
    variants: set[str | None] = field(default_factory=set)  # besides the example's
    depends_on_data: bool = False
    sightings: int = 1
    escapes: int = 0  # problems in the region that passed

    def has(self, symptom: Symptom) -> bool:
        own = Symptom.of(self.example)
        return symptom == own or (symptom.kind == own.kind and symptom.variant in self.variants)

    def covers(self, p: Problem) -> bool:
        return self.region is not None and self.region.covers(p)

    @property
    def contract(self) -> str | None:
        return self.example.findings[0].contract if self.example.findings[0].kind == "precision" else None

    def allowance(self, p: Problem) -> str | None:
        """The contract to allow on a problem so that this bug stays quiet. Worse faults there still show."""
        return self.contract if self.covers(p) or p.direction == self.example.problem.direction else None

    @property
    def is_worth_avoiding(self) -> bool:
        """A region in which most problems pass is too wide to give up."""
        return not self.contract and self.escapes <= self.sightings + 2

    @property
    def stale_keys(self) -> list[str]:
        """The keys in which the failing problem differs from the one that has to run before it."""
        return differences(Problem.parse(self.example.after[-1]), self.example.problem) if self.example.after else []

    @property
    def result(self) -> Result:
        """The example, with what is known of the cause as its reason."""
        others = sorted(str(name) for name in self.variants - {self.example.variant})
        also = f"; also in the variants {', '.join(others)}" if others else ""
        luck = "; with some data only, so not every condition need matter" if self.depends_on_data else ""
        return replace(self.example, reason=f"{self.region or self.remark}{luck}{also}")
