"""The `conformance` command: one module for each subcommand, with `add_arguments` and `run`.

A subcommand's module is imported only when it runs, which keeps `--help` quick.
"""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from conformance import __version__
from conformance.errors import DeviceError, InputError

COMMANDS = {
    "init": "write an engine for a HIP or CUDA file",
    "verify": "check an engine as far as the time allows, and say what was not reached",
    "run": "check engines on problems",
    "bench": "check each case, then time and rank those that passed",
    "list": "expand sources without running them",
    "fuzz": "search for failing problems and shrink them",
    "compile": "build kernels with AMD's compiler and no GPU, and show their registers",
    "sample": "run one problem from hipDNN's sample flags",
    "repro": "write a stand-alone script that shows a failure",
    "report": "turn result files into a page",
    "known-failures": "write a known-failure file from result files",
    "audit": "score the suite itself against faulty and correct kernels",
    "engines": "show the engines, and why some cannot run here",
    "devices": "show the devices, and why some are absent",
}
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # imports leave a great many, and little garbage


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # the process is ours; CI cancels a job with SIGTERM
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except (InputError, DeviceError, KeyboardInterrupt, BrokenPipeError) as error:
        from conformance.report.gates import exit_status_after

        if isinstance(error, BrokenPipeError):  # as into `head`; Python would complain again as it flushes at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            print("interrupted" if isinstance(error, KeyboardInterrupt) else f"error: {error}", file=sys.stderr)
        return exit_status_after(error)


def _dispatch(argv: Sequence[str]) -> int:
    top = argparse.ArgumentParser(prog="conformance", description="Checks convolution kernels against float64.")
    top.add_argument("--version", action="version", version=f"conformance {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose, add_help=False)
    return _run(top.parse_args(argv[:1]).command, argv[1:])


def _run(name: str, words: Sequence[str]) -> int:
    from conformance.cli.options import StoreOnce, guard_outputs

    command = import_module(f"conformance.cli.{name.replace('-', '_')}")
    parser = argparse.ArgumentParser(prog=f"conformance {name}", description=command.__doc__, allow_abbrev=False)
    parser.register("action", None, StoreOnce)
    command.add_arguments(parser)
    if name in ("run", "bench", "list", "compile"):
        words = import_module("conformance.sources").join_pasted(words)
    arguments = parser.parse_intermixed_args(words)
    guard_outputs(arguments)
    return int(command.run(arguments))
