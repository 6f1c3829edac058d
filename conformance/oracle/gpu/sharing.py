"""How workers that share a GPU keep from running each other out of memory.

A worker allocates only while it holds the GPU's file lock. What it keeps between problems is small. For a large problem
it holds the lock until it has freed the memory again, so that the others wait where they would have been refused.
"""

import os
import tempfile
from pathlib import Path

from filelock import FileLock

from conformance.devices.protocol import DeviceInfo

_VISIBILITY = {"hip": ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"), "cuda": ("CUDA_VISIBLE_DEVICES",)}


def gpu_lock(info: DeviceInfo) -> FileLock:
    """The system releases it when its holder dies."""
    return FileLock(Path(tempfile.gettempdir()) / f"conformance-{os.getuid()}-{info.name}-{_number(info)}.lock")


def _number(info: DeviceInfo) -> str:
    """The GPU's number on this machine, whichever of them this process can see."""
    number = str(info.index)
    for variable in _VISIBILITY.get(info.name, ()):
        visible = [word.strip() for word in os.environ.get(variable, "").split(",")]
        if number.isdigit() and int(number) < len(visible) and visible[int(number)]:
            number = visible[int(number)]
    return number.replace("/", "-")


def most_kept(info: DeviceInfo) -> int:
    """The bytes of buffers and scratch that a worker may hold while it is idle."""
    return info.memory_bytes // 32


def cache_room(info: DeviceInfo, free_bytes: int) -> int:
    """The bytes that a worker may take for sums. All caches together leave three quarters of the GPU free."""
    return min(info.memory_bytes // 8, free_bytes - info.memory_bytes * 3 // 4)
