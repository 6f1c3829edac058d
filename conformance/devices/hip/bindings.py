"""Loads hip-python and, behind it, ROCm."""

import importlib
from types import ModuleType

from conformance.errors import Skipped


def runtime() -> ModuleType:
    return _load("hip", "hipRuntimeGetVersion", "libamdhip64.so")


def compiler() -> ModuleType:
    return _load("hiprtc", "hiprtcVersion", "libhiprtc.so")


def _load(name: str, probe: str, library: str) -> ModuleType:
    try:
        module: ModuleType = getattr(importlib.import_module("hip"), name)
    except (ImportError, AttributeError):
        raise Skipped("hip-python is not installed") from None
    try:
        getattr(module, probe)()  # only a call loads the library
    except RuntimeError:
        raise Skipped(f"no ROCm was found ({library} does not load)") from None
    return module
