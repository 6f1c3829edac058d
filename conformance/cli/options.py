"""The options that the commands and pytest share. Under pytest each carries the prefix `--conv-`.

Every pytest run in the environment imports this module, so it imports the rest of the package only when called.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from conformance.report.ledger import Gates, Outputs
    from conformance.runner import Settings
    from conformance.sources import Listing

Options = Mapping[str, Mapping[str, Any]]


def positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text[:19]) < 10**18):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def _one(metavar: str, help: str, type: Callable[[str], Any] = str) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, "type": type}


def _many(metavar: str, help: str, type: Callable[[str], Any] = str) -> dict[str, Any]:
    return _one(metavar, f"{help}; may repeat", type) | {"action": "append"}


def _flag(help: str) -> dict[str, Any]:
    return {"action": "store_true", "help": help}


CHECKING: Options = {
    "engine": _many("ENGINE", "a registered name, or path/to/file.py:name (default: naive and tiled)"),
    "variant": _many("NAME", "check only this variant"),
    "max-variants": _one("N", "check only the first N variants that take each problem", positive),
    "device": _one("DEVICE", "hip, cuda, emulator, gpu or auto (default: auto; under pytest, gpu)", str.lower),
    "arch": _one("GFX", "the GPU that the emulator imitates (default: gfx942)", str.lower),
    "require-device": _flag("fail if the device is absent or no case is checked; auto then means gpu"),
    "seed": _one("SEED", "the seed of all data (default: 0)", int),
    "timeout": _one("SECONDS", "the engine's own time on a problem, each run (default: 60, more if large)", float),
    "threads": _one("N", "the CPU threads of each worker, by which a library may choose its kernels", positive),
    "allow": _many("CONTRACT", "tf32, narrow-partials, transform, flush-subnormals or truncate-output"),
    "probe": _many("PROBE", "switch on a probe that demands more than a correct sum: subnormals or nonfinite"),
    "rule": _one(
        "PEER", "judge as a peer does: hipdnn, hipdnn-statistical, ck, miopen, benchdnn or pytorch", str.lower
    ),
    "no-sanitize": _flag("leave out the emulator's checks of memory accesses and barriers"),
    "save-failures": _one("FOLDER", "save each failure's inputs, output and bounds there, as .npz", Path),
    "fail-fast": _flag("stop at the first failure"),
    "json": _one("FILE", "write the results as JSON Lines", Path),
}
SELECTING: Options = {
    "batch": _one("N", "give every problem this batch size", positive),
    "select": _many("TERMS", "keep only the problems that fit, such as 'direction=fwd type=bf16 macs<1e9'"),
    "set": _many("KEYS", "set a matrix's keys on every problem, such as 'post_ops=none direction=fwd,dgrad'"),
}
GATING: Options = {
    "shard": _one("I/N", "run the Ith of N parts of equal estimated cost"),
    "known-failures": _many("FILE", "failures to expect", Path),
    "strict": _flag("fail if a known failure passes"),
    "baseline": _many("FILE", "fail on any case that passed in this result file and does not now", Path),
    "junit": _one("FILE", "write JUnit XML", Path),
    "markdown": _one("FILE", "write a summary for a pull request", Path),
}


def add_options(parser: argparse.ArgumentParser, *groups: Options) -> None:
    for group in groups:
        for name, keywords in group.items():
            parser.add_argument(f"--{name}", **keywords)


def add_workers_option(parser: argparse.ArgumentParser) -> None:
    """Leaves `workers` as None for auto."""
    parser.add_argument(
        "-n",
        dest="workers",
        metavar="N",
        type=lambda text: None if text == "auto" else positive(text),
        help="the number of workers (default: auto, to suit the cores and GPUs)",
    )


def settings_from(arguments: argparse.Namespace, default_device: str = "auto") -> Settings:
    from conformance.runner import Settings

    given = {
        "device": default_device if arguments.device is None else arguments.device,
        "arch": arguments.arch,
        "require_device": arguments.require_device,
        "variants": arguments.variant,
        "max_variants": arguments.max_variants,
        "seed": arguments.seed,
        "timeout": arguments.timeout,
        "threads": arguments.threads,
        "allow": _words(arguments.allow),
        "probes": _words(arguments.probe),
        "rule": arguments.rule,
        "sanitize": not arguments.no_sanitize,
        "save_failures": arguments.save_failures,
    }
    return Settings.of(**{key: value for key, value in given.items() if value is not None})


def listing_from(words: Sequence[str], arguments: argparse.Namespace) -> Listing:
    from conformance import sources

    select, override = (" ".join(texts) if texts else None for texts in (arguments.select, arguments.set))
    return sources.load(words, batch=arguments.batch, select=select, override=override)


def gates_from(arguments: argparse.Namespace) -> Gates:
    from conformance.report.ledger import Gates

    known_failures, baseline = tuple(arguments.known_failures or ()), tuple(arguments.baseline or ())
    return Gates(known_failures=known_failures, strict=arguments.strict, baseline=baseline)


def outputs_from(arguments: argparse.Namespace) -> Outputs:
    from conformance.report.ledger import Outputs

    return Outputs(json=arguments.json, junit=arguments.junit, markdown=arguments.markdown)


def _words(values: list[str] | None) -> list[str]:
    return [word.strip().lower() for value in values or () for word in value.split(",")]
