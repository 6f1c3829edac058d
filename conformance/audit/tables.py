"""The audit's scores as text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from conformance.audit.score import OURS, Score
from conformance.audit.specimen import Outcome
from conformance.report.terminal import FAILURES_IN_FULL, describe, table
from conformance.words import counted

_HEADINGS = {"faults": "named faults caught", "mutants": "mutants caught", "controls": "false alarms"}
_RIGHT_CAUSE = f"""\
right cause: among a fault's first {FAILURES_IN_FULL} failures, the first that says more than that the output is
wrong or zero gives a diagnosed cause, a contract or a kind of finding that is listed for that fault;
silence counts as wrong"""


def line_for(outcome: Outcome) -> str:
    """One line; but a false alarm is shown in full."""
    words = [f"{outcome.verdict:<11}", outcome.specimen.name]
    if witness := outcome.witness:
        words.append(f"by {witness.id}: {', '.join(sorted(witness.kinds | outcome.named))}")
    if outcome.verdict == "caught" and outcome.specimen.causes and not outcome.right_cause:
        words.append(f"(the cause is {' or '.join(sorted(outcome.specimen.causes))})")
    if outcome.verdict in ("missed", "passed"):
        words.append(f"on {counted(outcome.tried, 'problem')}")
    if outcome.reason:
        words.append(f"({outcome.reason})")
    return " ".join(words) + (f"\n{describe(witness)}" if witness and outcome.verdict == "false-alarm" else "")


def score_lines(score: Score, rules: Sequence[str]) -> Iterator[str]:
    for part, heading in _HEADINGS.items():
        if (of_part := score.of(part)).outcomes:
            yield from ("", *_table(of_part, part, heading, [OURS, *rules]), *_unscored(of_part))
            if part == "faults":
                yield from (_misnamed(of_part), _RIGHT_CAUSE)


def _table(score: Score, part: str, heading: str, judges: Sequence[str]) -> list[str]:
    def row(label: str, scored: Score) -> list[str]:
        return [label, *(str(scored.failed_by(judge)) for judge in judges), str(scored.right_causes)]

    rows = [[heading, *judges, "right cause"], *(row(group, score.of(part, group)) for group in score.groups)]
    return table([cells if part == "faults" else cells[:-1] for cells in (*rows, row("all", score))], right=True)


def _misnamed(score: Score) -> str:
    caught = score.having("caught")
    causes = Counter(bool(outcome.named) for outcome in caught if not outcome.right_cause)
    kinds = sum(not outcome.right_kind for outcome in caught)
    return f"caught with no cause: {causes[False]}; with another cause: {causes[True]}; as another kind: {kinds}"


def _unscored(score: Score) -> Iterator[str]:
    if excused := score.having("excused"):
        yield f"{len(excused)} left out as equivalent to the correct kernel"
    for reason, count in Counter(outcome.reason for outcome in score.having("skipped")).items():
        yield f"{count} skipped: {reason}"
