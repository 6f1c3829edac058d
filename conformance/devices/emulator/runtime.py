"""The emulator's runtime library, and the structures of kernels/emulator/runtime/launch.h."""

import ctypes
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Self

from conformance.devices.cache import cached, digest
from conformance.devices.emulator.toolchain import Compiler, ToolFailed
from conformance.devices.includes import reachable
from conformance.devices.protocol import Region
from conformance.errors import DeviceError
from conformance.resources import KERNELS

FOLDER = KERNELS / "emulator"


class Span(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("begin", ctypes.c_void_p), ("nbytes", ctypes.c_size_t))


class Spans(ctypes.Structure):
    _fields_ = (("items", ctypes.POINTER(Span)), ("count", ctypes.c_size_t))

    @classmethod
    def of(cls, regions: Sequence[Region]) -> Self:
        items = [Span(region.name.encode(), region.ptr, region.nbytes) for region in regions]
        return cls((Span * len(items))(*items), len(items))


class Report(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_char * 16), ("message", ctypes.c_char * 2032))


class Launch(ctypes.Structure):
    _fields_ = (
        ("kernel", ctypes.c_void_p),
        ("arguments", Span),
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("wave_size", ctypes.c_uint),
        ("shared_fill", ctypes.c_uint),
        ("sanitize", ctypes.c_bool),
        ("backwards", ctypes.c_bool),
        ("module", Span),
        ("shared_slots", Span),
        ("shared", Spans),
        ("watched", Spans),
        ("fault", Report),
        ("stale_read", Report),
        ("racing_read", Report),
        ("threads_communicate", ctypes.c_bool),
    )


class Runtime:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._library = ctypes.CDLL(str(path))
        self._lock = threading.Lock()  # the state of a launch is in globals

    def run(self, launch: Launch) -> None:
        with self._lock:
            self._library.emulator_launch(ctypes.byref(launch))

    def has(self, symbol: str) -> bool:
        """Itself, or in the C libraries that it is linked against."""
        return hasattr(self._library, symbol)


@cache
def load_runtime(compiler: Compiler) -> Runtime:
    source = FOLDER / "runtime" / "runtime.cpp"
    text = source.read_bytes()
    headers = reachable(text, [source.parent]).values()
    key: list[str | bytes] = [*compiler.command, compiler.version, *compiler.flags, text, *headers]

    def build(path: Path) -> None:
        # Kernels find it by this name among the loaded libraries, wherever the cache is by then.
        name = f"-Wl,-soname,libconformance-emulator-{digest(key)}.so"
        libraries = ["-nodefaultlibs", "-Wl,--no-as-needed", "-lm", "-lc", "-lgcc"]
        compiler.run(*compiler.flags, "-O2", "-ffp-contract=fast", "-shared", name, source, "-o", path, *libraries)

    try:
        return Runtime(cached(key, ".so", build))
    except ToolFailed as failure:
        raise DeviceError(f"{compiler.command[0]} cannot build the emulator's runtime:\n{failure}") from None
    except OSError as error:
        raise DeviceError(f"cannot load the emulator's runtime; CONFORMANCE_CACHE moves the cache: {error}") from None
