"""The engine: the thing under test, whatever its kind."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from conformance.devices.buffer import DeviceBuffer
from conformance.devices.protocol import DeviceInfo, Memory
from conformance.problem import Problem, Scope

Buffers = Mapping[str, DeviceBuffer]


@dataclass(frozen=True)
class Execution:
    """An engine made ready for one problem. `run(buffers, sanitize)` returns once the outputs are written."""

    run: Callable[[Buffers, bool], None]
    workspace: int = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Engine(ABC):
    needs_device: ClassVar[bool] = True

    name: str
    function: Callable[..., Any]
    scope: Scope
    devices: tuple[str, ...] | None = None
    variants: Iterable[Any] | Callable[..., Iterable[Any]] = (None,)
    contracts: Iterable[str] | Callable[..., Iterable[str]] = ()
    version: str | Callable[[], str] | None = None  # of the library; a function may raise Skipped if that is absent

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    @abstractmethod
    def prepare(self, p: Problem, device: Memory, variant: Any) -> Execution:
        """Plans and compiles. Raises Unsupported, Skipped or EngineError."""

    def variants_for(self, p: Problem, device: DeviceInfo) -> list[Any]:
        return list(call(self.variants, p, device=device) if callable(self.variants) else self.variants)

    def contracts_for(self, p: Problem, variant: Any, device: DeviceInfo) -> frozenset[str]:
        names = call(self.contracts, p, variant=variant, device=device) if callable(self.contracts) else self.contracts
        return frozenset([names] if isinstance(names, str) else names or ())

    def library_version(self) -> str | None:
        return self.version() if callable(self.version) else self.version


def call(function: Callable[..., Any], *arguments: Any, **offered: Any) -> Any:
    """Calls a user's function with those of the offered keywords that it names."""
    names = _parameter_names(function)
    return function(*arguments, **{name: value for name, value in offered.items() if name in names})


@cache
def _parameter_names(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)
