"""The headers that a source can reach: its own, and the ones that the prelude stands for."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from conformance.devices.cache import cached

# The prelude has already declared what these would, so they only need to be found.
_COVERED = """
    algorithm assert.h cassert cfloat climits cmath cstddef cstdint cstdio cstdlib cstring float.h limits.h math.h
    stddef.h stdint.h stdio.h stdlib.h string.h type_traits utility
    hip/device_functions.h hip/hip_bf16.h hip/hip_bfloat16.h hip/hip_common.h hip/hip_fp16.h hip/hip_fp8.h
    hip/hip_runtime.h hip/hip_runtime_api.h hip/hip_vector_types.h hip/hip_version.h hip/math_functions.h
    hip/amd_detail/amd_hip_bf16.h hip/amd_detail/amd_hip_bfloat16.h hip/amd_detail/amd_hip_fp16.h
    hip/amd_detail/amd_hip_fp8.h hip/amd_detail/amd_hip_runtime.h
    hip_bf16.h hip_bfloat16.h hip_fp16.h hip_fp8.h
"""
# Including <limits> also lets a source specialise std::numeric_limits for a type of its own.
_LIMITS = """#pragma once
namespace std { template <class _T> struct open_numeric_limits : conformance_std::numeric_limits<_T> {}; }
#define numeric_limits open_numeric_limits
"""
STUBS = dict.fromkeys(_COVERED.split(), "") | {"limits": _LIMITS}

_NAMED = re.compile(rb'(?:include(?:_next)?|embed)\s*\(?\s*["<]([^">\n]+)[">]')
_COMPUTED = re.compile(rb"^[ \t]*#[ \t]*include(?:_next)?[ \t]+[^\s\"<]", re.MULTILINE)


def stub_folder() -> Path:
    """Searched first, so that ROCm's own headers, if on the path, do not declare the same things again."""

    def write(folder: Path) -> None:
        for name, text in STUBS.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    return cached([repr(STUBS)], ".include", write)


def reachable(text: bytes, folders: Sequence[Path]) -> dict[Path, bytes]:
    """Every file that `text` may include, directly or not and under any condition, with its contents."""
    found: dict[Path, bytes] = {}
    pending = [(text, folders)]
    while pending:
        text, search = pending.pop()
        for name in _NAMED.findall(text):
            for path in _candidates(name.decode(errors="replace"), search):
                if path not in found:
                    found[path] = path.read_bytes()
                    pending.append((found[path], [path.parent, *folders]))
    return found


def has_computed_include(text: bytes) -> bool:
    """Whether a macro names a header, which only the compiler can follow."""
    return _COMPUTED.search(text) is not None


def _candidates(name: str, folders: Sequence[Path]) -> Iterable[Path]:
    for folder in folders:
        try:
            if (folder / name).is_file():
                yield (folder / name).resolve()
        except OSError:  # text in a comment that only looks like an include
            continue
