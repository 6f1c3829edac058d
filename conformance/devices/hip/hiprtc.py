"""HIP source compiled for an AMD GPU."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from conformance.devices.compiler import Compiler
from conformance.devices.diagnostics import compile_error
from conformance.devices.hip import bindings
from conformance.devices.protocol import Program
from conformance.devices.source import PRELUDE
from conformance.errors import Skipped

_OTHER_GPU = re.compile(r"error: (.*needs target feature.*|instruction not supported on this GPU.*)")


class Hiprtc(Compiler):
    prefix = "hiprtc"
    image_name = "Code"
    prelude = PRELUDE / "hip.h"

    def __init__(self, architecture: str) -> None:
        """`architecture` may carry features, as in gfx942:xnack-."""
        self.api = bindings.compiler()
        self.architecture = architecture
        self.version = f"hipRTC {_release()}"

    def _options(self, given: Sequence[str]) -> list[str]:
        kept = [word for word in given if not word.startswith(("--offload-arch", "--gpu-architecture"))]
        return [f"--offload-arch={self.architecture}", "-std=c++17", "-DHIP_ENABLE_WARP_SYNC_BUILTINS", *kept]

    def _review(self, program: Program, log: str, failed: bool) -> None:
        if not failed:
            return
        if other := _OTHER_GPU.search(log):
            raise Skipped(f"the kernel is not for {self.architecture}: {other[1]}")
        raise compile_error(program, log)

    def _destroy(self, handle: Any) -> None:
        self._call("DestroyProgram", handle.createRef())


def _release() -> str:
    """Read from the name of the loaded library, because hiprtcVersion gives 9.0 whatever the release."""
    for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
        if match := re.search(r"/.*/libhiprtc(?:-[0-9a-f]+)?\.so(?:\.([\w.-]+))?$", line):
            return match[1] if "." in (match[1] or "") else f"build {Path(match[0]).stat().st_size}"
    return "of an unknown release"
