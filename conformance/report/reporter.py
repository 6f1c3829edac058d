"""Takes a run's results as they come: it passes them to the gates, writes the files, and gives the summary."""

import platform
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from conformance import __version__
from conformance.errors import InputError
from conformance.report.coverage import FileCoverage, lcov_text
from conformance.report.files import write_report
from conformance.report.gates import Gates
from conformance.report.html import write_html
from conformance.report.jsonl import Results, ResultWriter
from conformance.report.junit import write_junit
from conformance.report.markdown import write_markdown
from conformance.report.overview import spell_counts
from conformance.report.terminal import FAILURES_IN_FULL, describe, headline, place, printable, say
from conformance.runner import Result, Settings
from conformance.runner.fingerprint import Files
from conformance.words import counted, first_few

_MOST_REASONS = 8


@dataclass(frozen=True, kw_only=True)
class Outputs:
    json: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None
    html: Path | None = None
    lcov: Path | None = None


class Checked(NamedTuple):
    """One engine's results on one problem."""

    results: Sequence[Result]
    files: Files | None = None  # from which the engine is made, as far as they are new
    is_whole: bool = True  # or else the run was cut short among its variants


class Reporter:
    def __init__(
        self, settings: Settings, gates: Gates, outputs: Outputs, earlier: Sequence[Checked] = (), **environment: Any
    ) -> None:
        """`earlier` is what a resumed run had found. Its file is replaced only once they are safe in the new one."""
        self.gates = gates
        self._settings, self._outputs = settings, outputs
        self._reasons: Counter[tuple[str, str]] = Counter()
        self._places: dict[str, None] = {}
        self._kept: list[Result] = []
        self._start = time.perf_counter()
        for path in filter(None, (outputs.junit, outputs.markdown, outputs.html, outputs.lcov)):
            write_report(path, "")  # a file that cannot be written is better found before the run than after it
        self._environment = environment_of(settings) | environment
        self._writer = outputs.json and ResultWriter(outputs.json, self._environment, bool(earlier))
        self.earlier = [result for each in earlier for result in self.add(*each)]
        if self._writer:
            self._writer.publish()

    def follow(self, checks: Iterable[Checked], fail_fast: bool = False, verbose: bool = False) -> None:
        """Adds them as they come, under a progress bar, and shows the failures, starting with the earlier ones."""
        gates, shown = self.gates, 0
        progress = tqdm(checks, total=gates.planned, initial=gates.reported, unit="case", leave=False, disable=None)
        with progress:
            for judged in chain([self.earlier], (self.add(*each) for each in progress)):
                for result in judged:
                    shown += result.status == "failed"
                    if gates.fails(result) and (verbose or shown <= FAILURES_IN_FULL):
                        say(describe(result) + "\n")
                    elif verbose or result.status in ("failed", "xpassed"):
                        say(f"{headline(result)}   {result.reason or ', '.join(sorted(result.kinds))}".rstrip())
                if gates.counts["failed"]:
                    progress.set_postfix_str(f"{gates.counts['failed']:,} failed", refresh=False)
                if fail_fast and judged is not self.earlier and any(map(gates.fails, judged)):
                    return

    def add(self, results: Iterable[Result], files: Files | None = None, is_whole: bool = True) -> list[Result]:
        """Takes one engine's results on one problem, and returns them as the known failures leave them."""
        judged = [self.gates.known.apply(result) for result in results]
        self.gates.reported += is_whole
        if self._writer:
            self._writer.add_variants(judged, is_whole, **{"files": files} if files else {})
        for result in judged:
            self.count(result)
            if self._outputs.junit or self._outputs.markdown or self._outputs.html:
                self._kept.append(result)
        return judged

    def count(self, result: Result) -> None:
        """Adds a result to the gates and the summary, and to no file."""
        self.gates.add(result)
        if result.architecture is not None:
            self._places[place(result)] = None
        if not result.was_checked:
            self._reasons[result.status, f"{result.engine}: {result.reason}"] += 1

    def close(self, coverage: Sequence[FileCoverage] = ()) -> list[str]:
        """Finishes the files, and returns the summary: none if bad input has ended the run before its first case."""
        gates, seconds = self.gates, time.perf_counter() - self._start
        objections = list(gates.objections())
        reasons = [line.removeprefix("error: ") for line in objections]
        if self._writer:
            for file in coverage:
                self._writer.write({"record": "coverage", **asdict(file)})
            self._writer.finish(
                complete=gates.is_complete, counts=dict(+gates.counts), seconds=seconds, objections=reasons
            )
            self._writer.close()
        for path, write in ((self._outputs.junit, write_junit), (self._outputs.markdown, write_markdown)):
            if path:
                write(self._kept, path, objections)
        if self._outputs.html:
            write_html(Results(self._kept, [self._environment], reasons, coverage=list(coverage)), self._outputs.html)
        if self._outputs.lcov:
            write_report(self._outputs.lcov, lcov_text(coverage))
        if isinstance(sys.exception(), InputError) and not gates.reported:
            return []
        return [printable(line) for line in (*self._remarks(), *objections, self._closing_line(seconds))]

    def _remarks(self) -> Iterator[str]:
        gates = self.gates
        skips_first = sorted(self._reasons.most_common(), key=lambda item: item[0][0] != "skipped")
        for (status, reason), count in skips_first[:_MOST_REASONS]:
            yield f"{count:,} {status}, {reason}"
        if len(self._reasons) > _MOST_REASONS:
            yield f"and {counted(len(self._reasons) - _MOST_REASONS, 'more reason')}; --json records them all"
        if gates.is_complete and not gates.is_rerun:
            yield from first_few([f"{e.place}: this known failure matched nothing" for e in gates.known.unused()])
        if gates.lacks_device and not self._settings.require_device:
            which = "the cases that need it were skipped" if gates.checked else "no case was checked"
            yield f"the device is absent, so {which}; --require-device makes that an error"
        if gates.baseline and gates.baseline.is_empty:
            yield "no case passed in the baseline, so it guards nothing"
        if any("feature post-ops" in reason for _, reason in self._reasons) and not gates.checked:
            yield "to check these convolutions without their bias and other post-ops, add --set post_ops=none"

    def _closing_line(self, seconds: float) -> str:
        rule = f", judged by the rule of {self._settings.rule}" if self._settings.rule else ""
        places = " and ".join(self._places) or "no device"
        return f"{spell_counts(self.gates.counts)} on {places} in {seconds:.1f} s{rule}"


def environment_of(settings: Settings) -> dict[str, Any]:
    return {
        "conformance": __version__,
        "python": platform.python_version(),
        "system": platform.platform(),
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings": {key: value for key, value in asdict(settings).items() if not isinstance(value, Path)},
    }
