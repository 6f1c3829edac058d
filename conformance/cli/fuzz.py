"""Searches for failing problems and shrinks them."""

import argparse
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from conformance.cli import options
from conformance.engines.engine import Engine
from conformance.fuzz.campaign import Budget
from conformance.fuzz.saved import SavedFindings
from conformance.fuzz.search import Search
from conformance.report.ledger import Gates, Ledger, Outputs
from conformance.report.terminal import say
from conformance.runner.known import KnownFailures
from conformance.runner.settings import Settings
from conformance.runner.survey import Survey, choose_engines
from conformance.sources.strategies import DEFAULT_WORK, Space, narrow

_DEFAULT_SECONDS = 60
_MOST_SECONDS = 10**9
_FINDINGS = Path(".conformance/findings")
_NARROWING: dict[str, Any] = {"direction": str, "signature": str, "layout": str, "rank": options.positive}


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < _MOST_SECONDS:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number of seconds above 0, not {text!r}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, positive = parser.add_argument, options.positive
    add("--seconds", type=_seconds, metavar="S", help=f"stop after so long (with no --examples: {_DEFAULT_SECONDS})")
    add("--examples", type=positive, metavar="N", help="stop after so many for each engine")
    add("--work", type=positive, metavar="N", help=f"the most multiply-adds in a problem (default: {DEFAULT_WORK})")
    for word, type in _NARROWING.items():
        add(f"--{word}", type=type, action="append", help=f"draw only this {word}; may repeat")
    add("--findings", type=Path, metavar="FOLDER", help=f"save and replay failures there (default: {_FINDINGS})")
    add("--no-findings", action="store_true", help="neither save nor replay failures")
    options.add_options(parser, options.CHECKING, {"known-failures": options.GATING["known-failures"]})
    options.add_workers_option(parser)


def run(arguments: argparse.Namespace) -> int:
    seconds = arguments.seconds or (None if arguments.examples else _DEFAULT_SECONDS)
    start, settings = time.monotonic(), options.settings_from(arguments)
    engines = choose_engines(arguments.engine or (), settings)
    known = KnownFailures(arguments.known_failures or ())
    searches = [_search(engine, settings, known, arguments) for engine in engines]
    survey = Survey.take(engines, settings)
    # The ledger gets no known failures: an entry that a random search does not meet is not stale.
    ledger = Ledger(settings, Gates(), Outputs(json=arguments.json), device=survey.device and asdict(survey.device))

    say(f"fuzzing {', '.join(engine.name for engine in engines)} on {survey}, with seed {settings.seed}")
    try:
        for done, search in enumerate(searches):
            share = seconds and max(start + seconds - time.monotonic(), 0) / (len(searches) - done)
            budget = Budget(seconds=share, examples=arguments.examples, fail_fast=arguments.fail_fast)
            search.run(budget, arguments.workers or survey.workers, ledger)
            if arguments.fail_fast and ledger.counts["failed"]:
                break
    finally:
        summary = ledger.close()
        say(*summary.lines)
    return int(summary.failed)


def _search(engine: Engine, settings: Settings, known: KnownFailures, arguments: argparse.Namespace) -> Search:
    if not engine.needs_device:  # a CPU library's kernels must not depend on the workers, or differ in the reproducer
        settings = replace(settings, threads=settings.threads or 1)
    words = {word: values for word in _NARROWING if (values := getattr(arguments, word))}
    space = Space(narrow(engine.scope, **words), arguments.work or DEFAULT_WORK)
    saved = None if arguments.no_findings else SavedFindings(arguments.findings or _FINDINGS, engine.name)
    return Search(engine, space, settings, known, saved)
