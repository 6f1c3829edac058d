"""An engine whose verdict is known beforehand, and what became of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from conformance.engines.engine import Engine
from conformance.problem import Problem
from conformance.runner import Result

_SYMPTOMS = {"wrong-value", "precision", "zero-output"}


@dataclass(frozen=True, kw_only=True)
class Specimen:
    name: str
    part: str  # of the audit: faults, mutants, controls or lengths
    group: str  # the row under which it is counted
    engine: Engine
    course: Callable[[], Sequence[Problem]]  # what it meets, in order, until it fails
    twin: Engine | None = None  # the same without the fault; a failure that the twin shares is no catch
    correct: bool = False  # a control, of which any failure is a false alarm
    excuse: str | None = None  # why no test could tell it from its twin
    causes: frozenset[str] = frozenset()  # the right ones; see `causes_named`
    kinds: frozenset[str] = frozenset()  # of the findings that suit the fault
    needs: str | None = None  # "emulator" or "gpu", if it can be scored only there
    meets_peers: bool = True
    settings: Mapping[str, Any] = field(default_factory=dict)  # fields of Settings, such as probes or timeout


@dataclass(frozen=True)
class Outcome:
    """`verdict` is caught, missed or excused for a fault; passed or false-alarm for a control; or skipped."""

    specimen: Specimen
    verdict: str
    tried: int = 0  # problems
    witness: Result | None = None  # the first failure
    reason: str | None = None
    named: frozenset[str] = frozenset()  # the causes in the first failure that gives any
    peers: Mapping[str, bool] = field(default_factory=dict)  # whether each rule failed it; absent if it cannot judge
    seconds: float = 0.0

    @property
    def right_cause(self) -> bool:
        return self.verdict == "caught" and bool(self.named & self.specimen.causes)

    @property
    def right_kind(self) -> bool:
        return bool(self.witness and self.witness.kinds & self.specimen.kinds)

    def record(self) -> dict[str, Any]:
        """It has neither `id` nor `status`, which mark the record of a case."""
        return {
            "specimen": self.specimen.name,
            "part": self.specimen.part,
            "group": self.specimen.group,
            "verdict": self.verdict,
            "reason": self.reason,
            "tried": self.tried,
            "causes_expected": sorted(self.specimen.causes),
            "causes_named": sorted(self.named),
            "right_cause": self.right_cause,
            "right_kind": self.right_kind,
            "peers": dict(self.peers),
            "seconds": self.seconds,
            "witness": self.witness and self.witness.record(),
        }


def causes_named(result: Result) -> frozenset[str]:
    """The diagnosed causes, the contracts and the kinds, less those that only describe the output."""
    words = {word for each in result.findings for word in (each.cause, each.kind, *(each.contract or "").split(","))}
    return frozenset(word for word in words - _SYMPTOMS if word)
