"""Shows the devices, and why some are absent."""

import argparse

from conformance.engines.registry import find_engine
from conformance.errors import DeviceError
from conformance.report.terminal import table
from conformance.runner import Settings
from conformance.runner.survey import Survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> int:
    print("\n".join(table([[name, *_state(name)] for name in ("hip", "cuda", "emulator")])))
    return 0


def _state(name: str) -> tuple[str, str]:
    try:
        survey = Survey.take([find_engine("naive")], Settings(device=name))
    except DeviceError as error:
        return "broken", str(error)
    if not survey.device:
        return "absent", survey.absence or ""
    return "available", f"{survey}, waves of {survey.device.wave_size}"
