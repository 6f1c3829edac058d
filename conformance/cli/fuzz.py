"""Searches for failing problems and shrinks them."""

import argparse
import textwrap
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from tqdm import tqdm

from conformance.cli import options
from conformance.engines.engine import Engine
from conformance.fuzz.bug import Bug
from conformance.fuzz.campaign import Budget, Campaign
from conformance.fuzz.saved import SavedFindings
from conformance.fuzz.workers import Workers
from conformance.report.ledger import Gates, Ledger, Outputs
from conformance.report.terminal import describe, say
from conformance.runner import Result, Settings
from conformance.runner.command import repro_command
from conformance.runner.known import KnownFailures
from conformance.runner.survey import Survey, choose_engines
from conformance.sources.strategies import DEFAULT_WORK, TRAITS, Space, narrow

_DEFAULT_SECONDS = 60
_LEAST_SECONDS, _LONGEST_SECONDS = 0.001, 10**9
_WIDTH = 120
_NARROWING = ("direction", "signature", "layout", "rank")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--seconds",
        type=_seconds,
        metavar="S",
        help=f"stop after this long (default: {_DEFAULT_SECONDS}, or --examples)",
    )
    add("--examples", type=options.positive, metavar="N", help="stop after this many for each engine")
    add(
        "--work",
        type=options.positive,
        default=DEFAULT_WORK,
        metavar="N",
        help="the most multiply-adds in a problem (default: %(default)s)",
    )
    for word in _NARROWING:
        add(
            f"--{word}", action="append", type=int if word == "rank" else str, help=f"draw only this {word}; may repeat"
        )
    add(
        "--findings",
        type=Path,
        default=Path(".conformance/findings"),
        metavar="FOLDER",
        help="where failures are saved, to be replayed first next time (default: %(default)s)",
    )
    add("--no-findings", action="store_true", help="neither replay nor save failures")
    options.add_options(parser, options.CHECKING, {"known-failures": options.GATING["known-failures"]})
    options.add_workers_option(parser)


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < _LONGEST_SECONDS:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number of seconds above 0, not {text!r}")


def run(arguments: argparse.Namespace) -> int:
    start, settings = time.monotonic(), options.settings_from(arguments)
    words = {word: values for word in _NARROWING if (values := getattr(arguments, word))}
    engines = choose_engines(arguments.engine or (), settings)
    searches = [
        _Search(engine, Space(narrow(engine.scope, **words), arguments.work), settings, arguments) for engine in engines
    ]
    survey = Survey.take(engines, settings)
    gates = Gates(known_failures=tuple(arguments.known_failures or ()))
    ledger = Ledger(settings, gates, Outputs(json=arguments.json), device=survey.device and asdict(survey.device))
    seconds = arguments.seconds or (None if arguments.examples else _DEFAULT_SECONDS)

    say(f"fuzzing {', '.join(engine.name for engine in engines)} on {survey}, with seed {settings.seed}")
    try:
        for index, search in enumerate(searches):
            share = seconds and max(start + seconds - time.monotonic(), _LEAST_SECONDS) / (len(searches) - index)
            budget = Budget(seconds=share, examples=arguments.examples, fail_fast=arguments.fail_fast)
            search.run(budget, arguments.workers or survey.workers, ledger)
            if arguments.fail_fast and ledger.counts["failed"]:
                break
    finally:
        summary = ledger.close()
        say(*summary.lines)
    return int(summary.failed)


class _Search:
    """One engine's campaign, as the user sees it."""

    def __init__(self, engine: Engine, space: Space, settings: Settings, arguments: argparse.Namespace) -> None:
        self._engine, self._space, self._settings = engine, space, settings
        self._known = KnownFailures(arguments.known_failures or ())
        self._saved = None if arguments.no_findings else SavedFindings(arguments.findings, engine.name)
        sequences = self._saved.sequences() if self._saved else []
        self._replays = [problems for problems in sequences if problems[-1] in space.scope]
        self._reported: list[Bug] = []

    def run(self, budget: Budget, count: int, ledger: Ledger) -> None:
        if self._saved and self._replays:
            say(f"replaying {len(self._replays):,} saved in {self._saved.path}")
        with Workers(self._engine, self._settings, count) as workers:
            campaign = Campaign(workers, self._space, self._settings.seed, self._replays, self._is_excused)
            try:
                self._follow(campaign, budget, ledger)
            finally:
                self._report([*campaign.bugs, *campaign.unexplained], ledger)
                say(*_closing_lines(self._engine, campaign, self._reported))

    def _is_excused(self, result: Result) -> bool:
        return self._known.apply(result).status == "xfailed"

    def _follow(self, campaign: Campaign, budget: Budget, ledger: Ledger) -> None:
        with tqdm(
            total=budget.examples, desc=self._engine.name, unit=" examples", leave=False, disable=None
        ) as progress:
            for outcome in campaign.run(budget):
                for result in outcome.results:
                    if not result.findings:
                        ledger.count(result)
                    elif self._is_excused(result):
                        ledger.count(self._known.apply(result))
                self._report(campaign.bugs, ledger)
                progress.set_postfix_str(f"{len(self._reported):,} failed", refresh=False)
                progress.update(campaign.examples - progress.n)

    def _report(self, bugs: list[Bug], ledger: Ledger) -> None:
        for bug in (bug for bug in bugs if bug not in self._reported):
            self._reported.append(bug)
            result = replace(bug.result, repro=self._repro(bug.example))
            say(describe(*ledger.add([result])) + "\n")
            if self._saved:
                try:
                    self._saved.add(result)
                except OSError as error:
                    say(f"cannot save it in {self._saved.path}: {error.strerror}")

    def _repro(self, result: Result) -> str:
        """With the user's time-out, not the short one of the search."""
        return repro_command(result, self._engine.spec, self._settings)


def _closing_lines(engine: Engine, campaign: Campaign, bugs: list[Bug]) -> list[str]:
    shares = (f"{trait} {_percent(count, campaign.examples)}" for trait, count in _in_order(campaign.drawn))
    lines = [f"{engine.name}: {campaign.examples:,} examples, {len(bugs):,} distinct failure{'s' * (len(bugs) != 1)}"]
    if campaign.examples:
        lines += textwrap.wrap(
            "drawn: " + ", ".join(share.replace(" ", "\0") for share in shares),
            _WIDTH,
            initial_indent="  ",
            subsequent_indent="    ",
        )
    for bug in bugs:
        lines += [
            f"  {bug.example.findings[0].kind}, seen {bug.sightings:,}x: {bug.example.id}",
            f"    {bug.result.reason}",
        ]
    return [line.replace("\0", " ") for line in lines]


def _in_order(drawn: Counter[str]) -> list[tuple[str, int]]:
    return [(trait, drawn[trait]) for trait in (*sorted(drawn.keys() - TRAITS.keys()), *TRAITS) if drawn[trait]]


def _percent(count: int, total: int) -> str:
    return f"{count / total:.0%}" if count >= total / 100 else f"{count / total:.2%}"
