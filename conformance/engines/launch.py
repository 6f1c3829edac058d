"""What a HIP engine returns: the steps that compute one problem."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from os import PathLike
from typing import Any


@dataclass(frozen=True)
class Source:
    """HIP source given as text. `name` stands for it in messages."""

    text: str
    name: str = "source.hip"


@dataclass(frozen=True)
class Buffer:
    """An argument that points `offset` bytes into a buffer."""

    name: str
    offset: int = 0


@dataclass(frozen=True)
class Launch:
    """One launch of a kernel. Paths are relative to the engine's file."""

    source: str | PathLike[str] | Source | bytes
    kernel: str
    _: KW_ONLY
    grid: int | Sequence[int]
    block: int | Sequence[int]
    args: Sequence[Any] = ()
    shared: int = 0
    defines: Mapping[str, Any] | Sequence[str] = field(default_factory=dict)
    include_dirs: Sequence[str | PathLike[str]] = ()
    options: Sequence[str] = ()


@dataclass(frozen=True)
class Zero:
    """A step that clears a tensor's elements, or the whole workspace."""

    buffer: str


@dataclass(frozen=True)
class Plan:
    steps: Sequence[Launch | Zero]
    workspace: int = 0
