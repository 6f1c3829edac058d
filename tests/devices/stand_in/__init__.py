"""A stand-in for AMD's runtime library, under which the real hip-python and hipRTC run the hip device.

Kernels really execute, on the emulator. Put `environment(...)` into a new process, or run `python -m
tests.devices.stand_in` for the same as shell commands.
"""

import os
import subprocess
from pathlib import Path

import pytest

from conformance.devices.cache import cached

HERE = Path(__file__).parent


def rocm():
    """The folder of a real ROCm, which has hipRTC."""
    if not (folder := os.environ.get("CONFORMANCE_TEST_ROCM")):
        pytest.skip("CONFORMANCE_TEST_ROCM does not name a ROCm with hipRTC")
    return Path(folder)


def bindings(release):
    """The variables that choose the installed hip-python, or the old one."""
    pytest.importorskip("hip")
    if release == "installed":
        return {}
    if not (folder := os.environ.get("CONFORMANCE_TEST_OLD_HIP")):
        pytest.skip("CONFORMANCE_TEST_OLD_HIP does not name a folder with an older hip-python")
    return {"PYTHONPATH": folder}


def real_environment(release="installed"):
    return {"ROCM_PATH": str(rocm()), "LD_LIBRARY_PATH": str(rocm() / "lib"), **bindings(release)}


def environment(gpus=("gfx942",), release="installed", failing=None, log=None):
    """`failing` maps functions to the status that they return. Each process notes in `log` the GPUs that it uses."""
    source = HERE / "library.c"

    def build(folder):
        (folder / "lib").mkdir(parents=True)
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / "lib/libamdhip64.so"], check=True)
        (folder / "lib/libhiprtc.so").symlink_to(rocm() / "lib/libhiprtc.so")

    folder = cached([source.read_bytes(), str(rocm())], ".rocm", build)
    return {
        "ROCM_PATH": str(folder),
        "LD_LIBRARY_PATH": f"{folder}/lib:{rocm()}/lib",
        "PYTHONPATH": ":".join([*bindings(release).values(), str(HERE.parents[2])]),
        "STAND_IN_GPUS": " ".join(gpus),
        "STAND_IN_FAILING": " ".join(f"{name}={status}" for name, status in (failing or {}).items()),
        "STAND_IN_LOG": str(log or os.devnull),
    }
