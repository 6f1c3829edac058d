"""Checks engines on problems."""

import argparse
import zlib
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import asdict

from tqdm import tqdm

from conformance.cli import options
from conformance.problem import Problem
from conformance.report.ledger import Ledger
from conformance.report.terminal import FAILURES_IN_FULL, describe, headline, say
from conformance.runner import Result
from conformance.runner.pool import evaluate_all
from conformance.runner.shards import Shard
from conformance.runner.survey import Survey, choose_engines
from conformance.words import counted

_PROBLEMS_PER_WORKER = 4  # with fewer, starting a worker costs more than it saves


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="a bundled matrix's name, a file, an id, a pasted driver line, or - (default: smoke)",
    )
    options.add_options(parser, options.CHECKING, options.SELECTING, options.GATING)
    options.add_workers_option(parser)
    parser.add_argument("--after", action="append", default=[], metavar="ID", help="run this first; may repeat")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every case, and every failure in full")


def run(arguments: argparse.Namespace) -> int:
    settings = options.settings_from(arguments)
    shard, after = Shard.parse(arguments.shard or "1/1"), [Problem.parse(id) for id in arguments.after]
    listing = options.listing_from(arguments.sources or ["smoke"], arguments)
    engines = choose_engines(arguments.engine or (), settings)
    survey = Survey.take(engines, settings)
    ours = shard.take(listing)
    problems = sum(1 for _ in ours)
    workers = arguments.workers or min(survey.workers, 1 + problems // _PROBLEMS_PER_WORKER)

    ledger = Ledger(
        settings,
        options.gates_from(arguments),
        options.outputs_from(arguments),
        device=survey.device and asdict(survey.device),
        notes=listing.notes,
        shard=(shard.index, shard.count),
        plan=_digest(listing) if shard.count > 1 else "",
    )
    ledger.planned = problems * len(engines)
    if ledger.baseline and shard.count > 1:
        ledger.baseline.leave_out({p.id for p in listing} - {p.id for p in ours})

    names = ", ".join(engine.name for engine in engines)
    say(f"{counted(problems, 'problem')} for {names} on {survey}", *listing.notes)
    try:
        with closing(evaluate_all(engines, ours, settings, min(workers, problems), after)) as results:
            _follow(results, ledger, arguments.fail_fast, arguments.verbose)
    finally:
        summary = ledger.close()
        say(*summary.lines)
    return int(summary.failed)


def _follow(results: Iterable[Sequence[Result]], ledger: Ledger, fail_fast: bool, verbose: bool) -> None:
    with tqdm(results, total=ledger.planned, unit="case", leave=False, disable=None) as progress:
        for of_one_engine in progress:
            judged = ledger.add(of_one_engine)
            for result in judged:
                if ledger.fails_run(result) and (verbose or ledger.counts["failed"] <= FAILURES_IN_FULL):
                    say(describe(result) + "\n")
                elif verbose or result.status in ("failed", "xpassed"):
                    say(f"{headline(result)}   {result.reason or ', '.join(sorted(result.kinds))}".rstrip())
            if ledger.counts["failed"]:
                progress.set_postfix_str(f"{ledger.counts['failed']:,} failed", refresh=False)
            if fail_fast and any(map(ledger.fails_run, judged)):
                return


def _digest(problems: Iterable[Problem]) -> str:
    """Tells the shards of one plan from those of another."""
    digest = 0
    for p in problems:
        digest = zlib.crc32(p.id.encode(), digest)
    return f"{digest:08x}"
