"""HIP source compiled for an NVIDIA GPU."""

import re
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from conformance.devices.compiler import Compiler
from conformance.devices.diagnostics import compile_error, errors_in
from conformance.devices.protocol import Program
from conformance.devices.source import PRELUDE
from conformance.errors import DeviceError, Skipped
from conformance.words import install_hint

INSTALL = install_hint("cuda")

# The options of clang that change a result, in NVRTC's words. Its others tune AMD's back end, or are warnings.
_TRANSLATED = {
    "-ffast-math": "--use_fast_math",
    "-ffp-contract=off": "--fmad=false",
    "-fgpu-flush-denormals-to-zero": "--ftz=true",
}
_CLANG_ONLY = re.compile(r"-(O\w*|W.*|f(?!mad|tz).*|m(?!axrreg|inimal).*|g|amdgpu-.*|-offload-arch=.*)")
_AMD_NAME = re.compile(
    r"\b(__builtin_\w+|__o[cm][km]l_\w+"
    r"|__hip_(atomic|ds|move)_\w+|amd_mixed_dot|__AMDGCN_\w+|__fp16|(rocwmma|hip)/[\w/]+\.hp*)\b"
)
_AMD_INSTRUCTION = re.compile(r"[\"'\s]([vs]|ds|buffer|global|flat)_[a-z]\w+|\"[=+&]*[vsa]\"\s*\(")


def load() -> ModuleType:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError, OSError):
        raise Skipped(f"NVRTC is not installed: {INSTALL}") from None
    return nvrtc


class Nvrtc(Compiler):
    prefix = "nvrtc"
    image_name = "CUBIN"
    prelude = PRELUDE / "cuda.h"

    def __init__(self, architecture: str) -> None:
        self.api = load()
        self.architecture = architecture
        _, self.major, minor = self.api.nvrtcVersion()
        self.version = f"NVRTC {self.major}.{minor}"
        if int(architecture.removeprefix("sm_")) not in self._call("GetSupportedArchs"):
            raise DeviceError(f"{self.version} cannot compile for {architecture}; install a release that can")

    def _options(self, given: Sequence[str]) -> list[str]:
        kept = [_TRANSLATED.get(word, word) for word in given if word in _TRANSLATED or not _CLANG_ONLY.fullmatch(word)]
        if not any(word.startswith(("-arch", "--gpu-architecture")) for word in kept):
            kept.append(f"--gpu-architecture={self.architecture}")
        # As in HIP, a constexpr function needs no __device__.
        return [*kept, "--device-as-default-execution-space", "--device-int128"]

    def _review(self, program: Program, log: str, failed: bool) -> None:
        # NVRTC only warns about this attribute, and would compile the vector as a scalar.
        if 'attribute "ext_vector_type"' in log:
            raise Skipped("the kernel uses ext_vector_type, which NVIDIA's compiler does not have")
        if not failed:
            return
        if construct := _amd_only(program, log):
            raise Skipped(f"the kernel uses {construct}, which NVIDIA's compiler does not have")
        if "uses too much shared data" in log:
            raise Skipped("the kernel has more static shared memory than the 48 KiB that NVIDIA's GPUs allow")
        raise compile_error(program, log)

    def _destroy(self, handle: Any) -> None:
        self._call("DestroyProgram", handle)


def _amd_only(program: Program, log: str) -> str | None:
    for error in errors_in(program, log):
        if name := _AMD_NAME.search(error.message):
            return name[0]
        if "Builtin16" in error.message or re.search(r"\b(_Float16|__bf16)\b", error.code):
            return "an operation on _Float16 or __bf16"
        if "asm" in error.message.split() or ("asm" in error.code and _AMD_INSTRUCTION.search(error.code)):
            return "AMD's inline assembly"
        if "vector_size" in error.code or "is a vector" in error.message:
            return "clang's vector types"
    is_assembly = "ptx input" in log and _AMD_INSTRUCTION.search(f"{log} {program.text!s}")
    return "AMD's inline assembly" if is_assembly else None
