"""The account of one run: it takes results as they come, writes the files, and gives the summary and the verdict."""

import platform
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from conformance import __version__
from conformance.report.baseline import Baseline
from conformance.report.files import write_report
from conformance.report.jsonl import ResultWriter
from conformance.report.junit import write_junit
from conformance.report.markdown import write_markdown
from conformance.report.overview import spell_counts
from conformance.report.terminal import place, printable
from conformance.runner.known import KnownFailures
from conformance.runner.result import Result
from conformance.runner.settings import Settings
from conformance.words import counted

_MOST_REASONS = 8
_MOST_LISTED = 20


@dataclass(frozen=True, kw_only=True)
class Gates:
    known_failures: tuple[Path, ...] = ()
    strict: bool = False  # whether a known failure that passes fails the run
    baseline: tuple[Path, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Outputs:
    json: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None


@dataclass(frozen=True)
class Summary:
    lines: list[str]
    failed: bool


class Ledger:
    """`planned` and `reported` count engines on problems, since only the device may know the variants."""

    def __init__(self, settings: Settings, gates: Gates, outputs: Outputs, **environment: Any) -> None:
        self.planned = self.reported = 0
        self.counts: Counter[str] = Counter()
        self.baseline = Baseline(gates.baseline, settings) if gates.baseline else None
        self._settings, self._gates, self._outputs = settings, gates, outputs
        self._known = KnownFailures(gates.known_failures)
        self._reasons: Counter[tuple[str, str]] = Counter()
        self._places: dict[str, None] = {}
        self._lacked_device = False
        self._statuses: defaultdict[str, set[str]] = defaultdict(set)  # by engine
        self._kept: list[Result] = []
        self._start = time.perf_counter()
        for path in filter(None, (outputs.junit, outputs.markdown)):
            write_report(path, "")  # a file that cannot be written is better found before the run than after it
        self._writer = outputs.json and ResultWriter(outputs.json, _environment(settings) | environment)

    def add(self, results: Iterable[Result]) -> list[Result]:
        """Takes one engine's results on one problem, and returns them as the known failures leave them."""
        judged = [self._known.apply(result) for result in results]
        self.reported += 1
        for result in judged:
            self.count(result)
            if self._writer:
                self._writer.add(result)
            if self.baseline:
                self.baseline.add(result)
            if self._outputs.junit or self._outputs.markdown:
                self._kept.append(result)
        return judged

    def fails_run(self, result: Result) -> bool:
        return result.status == "failed" or (result.status == "xpassed" and self._gates.strict)

    def close(self) -> Summary:
        complete, seconds = self.reported >= self.planned, time.perf_counter() - self._start
        objections = list(self._objections(complete))
        if self._writer:
            reasons = [line.removeprefix("error: ") for line in objections]
            self._writer.finish(complete=complete, counts=dict(self.counts), seconds=seconds, objections=reasons)
            self._writer.close()
        for path, write in ((self._outputs.junit, write_junit), (self._outputs.markdown, write_markdown)):
            if path:
                write(self._kept, path, objections)
        lines = [*self._remarks(complete), *objections, self._closing_line(seconds)]
        return Summary(list(map(printable, lines)), failed=bool(objections or self.counts["failed"]))

    def count(self, result: Result) -> None:
        """Adds a result to the summary alone."""
        self.counts[result.status] += 1
        self._statuses[result.engine].add(result.status)
        if result.architecture is not None:
            self._places[place(result)] = None
        elif result.status == "skipped":
            self._lacked_device = True
        if not result.was_checked:
            self._reasons[result.status, f"{result.engine}: {result.reason}"] += 1

    def _remarks(self, complete: bool) -> Iterator[str]:
        skips_first = sorted(self._reasons.most_common(), key=lambda item: item[0][0] != "skipped")
        for (status, reason), count in skips_first[:_MOST_REASONS]:
            yield f"{count:,} {status}, {reason}"
        if len(self._reasons) > _MOST_REASONS:
            yield f"and {counted(len(self._reasons) - _MOST_REASONS, 'more reason')}; --json records them all"
        if complete:
            yield from _listed([f"{e.place}: this known failure matched nothing" for e in self._known.unused()])
        if self._checked == 0 and not self._settings.require_device:
            yield "no case was checked, so this run proves nothing"
        if self._checked:
            yield from (f"no case was checked for {engine}" for engine in self._unchecked_engines())
        if self.baseline and self.baseline.is_empty:
            yield "no case passed in the baseline, so it guards nothing"
        if any("feature post-ops" in reason for _, reason in self._reasons) and self._checked == 0:
            yield "to check these convolutions without their bias and other post-ops, add --set post_ops=none"

    def _objections(self, complete: bool) -> Iterator[str]:
        """The reasons, besides failed cases, for which the run fails."""
        if not complete:
            yield f"error: only {self.reported:,} of the {self.planned:,} planned cases were reported"
        if self._settings.require_device and self._lacked_device:
            yield "error: a device is required, and there is none"
        elif self._settings.require_device and self._checked == 0:
            yield "error: a device is required, and no case was checked"
        elif self._settings.require_device:
            for engine in self._unchecked_engines():
                if "skipped" in self._statuses[engine]:
                    yield f"error: a device is required, and {engine} could not run on it"
        if self._gates.strict and self.counts["xpassed"]:
            yield f"error: {counted(self.counts['xpassed'], 'known failure')} passed, so the file is out of date"
        if self.baseline and complete and (losses := self.baseline.losses()):
            yield f"error: {counted(len(losses), 'case')} passed in the baseline and not here"
            yield from _listed([f"  {loss}" for loss in losses])

    def _unchecked_engines(self) -> list[str]:
        return [engine for engine, statuses in self._statuses.items() if statuses <= {"unsupported", "skipped"}]

    @property
    def _checked(self) -> int:
        return self.counts.total() - self.counts["unsupported"] - self.counts["skipped"]

    def _closing_line(self, seconds: float) -> str:
        rule = f", judged by the rule of {self._settings.rule}" if self._settings.rule else ""
        return f"{spell_counts(self.counts)} on {' and '.join(self._places) or 'no device'} in {seconds:.1f} s{rule}"


def _listed(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MOST_LISTED else [*lines[:_MOST_LISTED], f"and {len(lines) - _MOST_LISTED:,} more"]


def _environment(settings: Settings) -> dict[str, Any]:
    return {
        "conformance": __version__,
        "python": platform.python_version(),
        "system": platform.platform(),
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings": {key: value for key, value in asdict(settings).items() if not isinstance(value, Path)},
    }
