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
_rerunning = threading.Lock()  # held while a child runs the file of an engine that could not be pickled


@dataclass(frozen=True)
class Parcel:
    """One that `--engine` found travels by that name. Any other goes by value, or failing that by its file."""

    name: str
    spec: str
    needs_device: bool
    pickled: bytes | None = None
    search_path: tuple[str, ...] = ()
    home: str | None = None  # `file.py:variable`, if that holds this very engine
    edition: int = 0  # changes when the file is edited and loaded again

    @staticmethod
    def of(engine: Engine | str) -> "Parcel":
        engine = find_engine(engine) if isinstance(engine, str) else engine
        if not isinstance(engine, Engine):
            raise InputError(f"{engine!r} is no engine; decorate it with hip_engine, device_engine or array_engine")
        if _rerunning.locked():  # each child would start another, without end
            raise EngineError('put the calls that check it under `if __name__ == "__main__":`')
        if engine.spec:
            return Parcel(engine.name, engine.spec, engine.needs_device, edition=id(engine.function))
        home = _home(engine)
        spec = home or f"{engine.file}:{engine.name}"
        with _pickling:
            return Parcel(engine.name, spec, engine.needs_device, _pickle(engine), tuple(sys.path), home)

    @lru_cache(maxsize=64)  # noqa: B019 (kept on purpose: an engine's state must last from problem to problem)
    def open(self) -> Engine:
        if not self.search_path:
            return find_engine(self.spec)
        sys.path += [folder for folder in self.search_path if folder not in sys.path]
        if self.pickled:
            with suppress(ImportError, AttributeError):
                return pickle.loads(self.pickled)
        trouble = f"cannot send {self.name} to the process that runs it: it holds something that cannot be pickled"
        if not self.home:
            raise EngineError(f"{trouble}, so it has to stand at the top level of a file")
        try:
            with _rerunning:
                return find_engine(self.home)
        except InputError as error:
            raise EngineError(f"{trouble}, so its file is run again there, and {error}") from None


def _home(engine: Engine) -> str | None:
    """A name will not do: the engines that one factory makes all have the same."""
    variables = getattr(engine.definition, "__globals__", {})
    variable = next((key for key, value in list(variables.items()) if value is engine), None)
    return f"{engine.file}:{variable}" if variable and engine.file.suffix == ".py" else None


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
