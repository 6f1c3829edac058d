"""An engine, packed for another process."""

import pickle
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import cloudpickle

from conformance.engines.engine import Engine
from conformance.engines.registry import find_engine
from conformance.errors import EngineError, InputError

_pickling = threading.Lock()  # cloudpickle's list of modules to take along is shared by all threads


@dataclass(frozen=True)
class Parcel:
    """One that `--engine` found travels by that name. Any other goes by value, or failing that by its file."""

    name: str
    spec: str
    needs_device: bool
    pickled: bytes | None = None
    search_path: tuple[str, ...] = ()

    @staticmethod
    def of(engine: Engine | str) -> "Parcel":
        engine = find_engine(engine) if isinstance(engine, str) else engine
        if not isinstance(engine, Engine):
            raise InputError(f"{engine!r} is no engine; decorate it with hip_engine, device_engine or array_engine")
        if engine.spec:
            return Parcel(engine.name, engine.spec, engine.needs_device)
        spec = f"{engine.file}:{engine.name}"
        with _pickling:
            return Parcel(engine.name, spec, engine.needs_device, _pickle(engine), tuple(sys.path))

    @lru_cache(maxsize=64)  # noqa: B019 (kept on purpose: an engine's state must last from problem to problem)
    def open(self) -> Engine:
        sys.path += [folder for folder in self.search_path if folder not in sys.path]
        if self.pickled:
            with suppress(ImportError, AttributeError):
                return pickle.loads(self.pickled)
        try:
            return find_engine(self.spec)
        except InputError as error:
            if not self.search_path:
                raise
            advice = "it holds something that cannot be pickled, so it has to stand at the top level of a file"
            raise EngineError(f"cannot send {self.name} to the process that runs it: {advice} ({error})") from None


def _pickle(engine: Engine) -> bytes | None:
    """Takes along what it uses from its own module, which may be a script or a test file that no one can import."""
    name = getattr(engine.definition, "__module__", None) or ""
    module = None if name.startswith("conformance.") else sys.modules.get(name)
    if module:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(engine)
    except (pickle.PicklingError, TypeError, ValueError, AttributeError):  # a ctypes library, say
        return None
    finally:
        if module:
            cloudpickle.unregister_pickle_by_value(module)
