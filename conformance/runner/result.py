"""The result of one case: one engine and variant on one problem."""

from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec

from conformance.findings import Finding
from conformance.problem import Problem

STATUSES = ("passed", "failed", "unsupported", "skipped", "xfailed", "xpassed")
PENDING = "pending"  # inside the runner alone: listed, and not yet run


@dataclass(frozen=True, kw_only=True)
class Result:
    id: str
    engine: str
    variant: str | None = None
    device: str  # hip, cuda, emulator or host; for an absent device, the one that was asked for
    architecture: str | None = None
    status: str
    findings: tuple[Finding, ...] = ()
    repro: str = ""
    reason: str | None = None  # why the case is unsupported, skipped or known to fail
    name: str = ""  # the problem's label
    version: str | None = None  # of the library under test
    rule: str | None = None  # the peer's rule that judged in place of ours
    contracts: tuple[str, ...] = ()
    after: tuple[str, ...] = ()  # the ids that must run first, in the same process, for the failure to show
    bound_share: float | None = None
    seconds: float = 0.0
    engine_seconds: float = 0.0

    @property
    def problem(self) -> Problem:
        return Problem.parse(self.id)

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def was_checked(self) -> bool:
        return self.status not in ("unsupported", "skipped")

    @property
    def kinds(self) -> frozenset[str]:
        return frozenset(finding.kind for finding in self.findings)

    def failing(self, *findings: Finding) -> Self:
        return replace(self, status="failed", findings=(*self.findings, *findings))

    def record(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Reads NaN and the infinities from text, and passes over unknown fields. Raises ValueError."""
        return msgspec.convert(record, cls, strict=False)
