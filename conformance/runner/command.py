"""The command that runs a case again."""

import shlex

from conformance.runner.result import Result
from conformance.runner.settings import Settings


def repro_command(result: Result, engine_spec: str, settings: Settings) -> str:
    options = [
        ("engine", engine_spec),
        ("variant", result.variant),
        ("device", None if result.device == "host" else result.device),
        ("arch", settings.arch if result.device == "emulator" and settings.arch != Settings.arch else None),
        ("seed", settings.seed),
        ("timeout", settings.timeout and f"{settings.timeout:g}"),
        ("threads", settings.threads),
        ("rule", settings.rule),
        *(("allow", contract) for contract in settings.allow),
        *(("probe", probe) for probe in settings.probes),
        *(("after", id) for id in result.after),
    ]
    words = [_option(name, str(value)) for name, value in options if value is not None]
    return " ".join(["conformance run", result.id, *words, *([] if settings.sanitize else ["--no-sanitize"])])


def _option(name: str, value: str) -> str:
    return f"--{name}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"
