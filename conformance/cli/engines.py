"""Shows the registered engines with their stable ids, and why some cannot run here."""

import argparse
import textwrap
from collections.abc import Iterable

from conformance.engines.engine import Engine
from conformance.engines.registry import engines_for, find_engine, registered, stable_id
from conformance.errors import DeviceError, InputError
from conformance.problem.keys import parse_value
from conformance.runner import Settings, Worker
from conformance.runner.check import PENDING


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--engine", action="append", help="show only this one, which may be path/to/file.py:name")
    parser.add_argument("--direction", default="fwd", help="with --signature (default: fwd)")
    parser.add_argument("--signature", help="show only those registered for this direction and signature")


def run(arguments: argparse.Namespace) -> int:
    specs = arguments.engine or list(registered())
    if arguments.signature:
        specs = [e.spec for e in engines_for(parse_value("direction", arguments.direction), arguments.signature)]
    with Worker() as worker:
        for spec in specs:
            try:
                engine = find_engine(spec)
            except InputError as error:
                if arguments.engine:
                    raise
                print(f"{spec}   id {stable_id(spec)}   {error}")
            else:
                print(f"{engine.name}   id {stable_id(engine.name)}   {_state(engine, worker)}", flush=True)
                print("\n".join(_declaration(engine)))
    return 0


def _state(engine: Engine, worker: Worker) -> str:
    try:
        ready = worker.readiness(engine, Settings())
    except DeviceError as reason:
        return f"unavailable: {reason}"
    if ready.status != PENDING:
        return f"unavailable: {ready.reason or f'its library does not load: {ready.findings[0].message}'}"
    return f"available on {ready.device}" + (f", version {ready.version}" if ready.version else "")


def _declaration(engine: Engine) -> Iterable[str]:
    scope = engine.scope
    uniform = [str(layout) for layout in scope.layouts if layout.is_uniform]
    mixed = [str(layout) for layout in scope.layouts if not layout.is_uniform]
    rows = {
        "directions": scope.directions,
        "signatures": dict.fromkeys(str(s) for d, s in scope.signatures if d == scope.directions[0]),
        "layouts": uniform + (mixed if len(mixed) < 4 else [f"and {len(mixed)} mixed"]),
        "ranks": [str(rank) for rank in scope.ranks],
        "features": sorted(scope.features),
        "only": [str(term) for term in scope.only],
    }
    for label, words in rows.items():
        if words:
            yield textwrap.fill(" ".join(words), 120, initial_indent=f"  {label:12}", subsequent_indent=" " * 14)
