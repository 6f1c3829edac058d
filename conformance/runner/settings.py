"""The options that the commands, pytest and `evaluate` have in common."""

from dataclasses import dataclass
from pathlib import Path

DEVICES = ("auto", "gpu", "hip", "cuda", "emulator")


@dataclass(frozen=True, kw_only=True)
class Settings:
    device: str = "auto"
    arch: str = "gfx942"
    require_device: bool = False
    variants: tuple[str, ...] = ()  # empty for all
    seed: int = 0
    timeout: float | None = None  # seconds of the engine's own time on a problem; None scales with the problem
    allow: tuple[str, ...] = ()  # contracts
    probes: tuple[str, ...] = ()  # optional probes to switch on
    rule: str | None = None
    sanitize: bool = True
    save_failures: Path | None = None  # a folder for .npz files
    confirm: bool = True  # whether a failure is run again in a fresh process
