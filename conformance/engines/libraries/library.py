"""A library that may be absent, and a call into it."""

import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from conformance.errors import Skipped
from conformance.words import install_hint


@dataclass(frozen=True)
class Library:
    title: str
    calls: str  # the name of its module in `calls`
    extra: str  # of our distribution, which installs it

    @property
    def module_name(self) -> str:
        return f"{__package__}.calls.{self.calls}"

    def load(self) -> ModuleType:
        try:
            return importlib.import_module(self.module_name)
        except (ImportError, OSError) as error:
            raise Skipped(f"{self.title} does not load ({error}); {install_hint(self.extra)}") from error

    def version(self) -> str:
        return self.load().version()


@dataclass(frozen=True)
class Call:
    """`function(tensors, **settings)`, with the tensors by buffer name. A script can spell out the settings."""

    library: Library
    function: str
    settings: dict[str, Any]

    def __call__(self, tensors: dict[str, Any]) -> None:
        getattr(self.library.load(), self.function)(tensors, **self.settings)
