"""How many workers suit this machine, and which GPU and how many threads each one gets."""

import os
import tempfile
import zlib
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

_WORKERS_PER_GPU = 4  # enough to keep it busy while the others are in Python
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_VISIBILITY_VARIABLES = ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_held: list[BaseFileLock] = []


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def suitable_workers(gpus: int) -> int:
    """A worker for each core; with GPUs, the same number on each, and at least one."""
    return gpus * max(1, min(_WORKERS_PER_GPU, cores() // gpus)) if gpus else cores()


def thread_caps(workers: int, threads: int | None = None) -> dict[str, str]:
    """Left alone, each worker's BLAS would take every core. What the user has set stands, `threads` first."""
    if threads:
        return dict.fromkeys(_THREAD_VARIABLES, str(threads))
    share = str(max(1, cores() // workers))
    return {name: os.environ.get(name, share) for name in _THREAD_VARIABLES}


def claim_gpu(gpus: int) -> int:
    """The GPU for this process. It holds the lowest free seat until it ends, so its replacement takes that seat."""
    if gpus < 2:
        return 0
    visible = repr([os.environ.get(name) for name in _VISIBILITY_VARIABLES])
    folder = Path(tempfile.gettempdir(), f"conformance-seats-{os.getuid()}-{zlib.crc32(visible.encode()):x}")
    folder.mkdir(mode=0o700, exist_ok=True)
    seat = next(seat for seat in count() if _take(folder / str(seat)))
    return seat % gpus


def _take(seat: Path) -> bool:
    lock = FileLock(seat, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    _held.append(lock)
    return True
