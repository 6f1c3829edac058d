"""The compile cache on disk, shared by parallel workers and by later runs."""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from filelock import FileLock


def cached(key: Iterable[str | bytes], suffix: str, build: Callable[[Path], object]) -> Path:
    """The file or folder that `build` makes at the path that it is given. One process builds; the others wait."""
    entry = folder() / (digest(key) + suffix)
    if not entry.exists():
        with FileLock(f"{entry}.lock"):
            if not entry.exists():
                with tempfile.TemporaryDirectory(dir=entry.parent, prefix="building-") as scratch:
                    draft = Path(scratch, entry.name)
                    build(draft)
                    draft.rename(entry)
    return entry


def digest(parts: Iterable[str | bytes]) -> str:
    state = hashlib.blake2b(digest_size=16)
    for part in parts:
        data = os.fsencode(part)
        state.update(len(data).to_bytes(8) + data)
    return state.hexdigest()


def folder() -> Path:
    """Where the cache is. One that cannot be written, as in a read-only container, gives way to a temporary one."""
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    chosen = os.environ.get("CONFORMANCE_CACHE") or f"{home}/conv-conformance"
    try:
        path = Path(chosen).expanduser().absolute()
        path.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return _temporary_folder()
    return path if os.access(path, os.W_OK) else _temporary_folder()


@cache
def _temporary_folder() -> Path:
    path = tempfile.mkdtemp(prefix="conv-conformance-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Path(path)
