"""What a run will stand on: its engines, its device and its number of workers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from conformance.devices.protocol import DeviceInfo
from conformance.engines.engine import Engine, variant_name
from conformance.engines.registry import DEFAULT_ENGINES, find_engine
from conformance.errors import InputError, Skipped, unknown
from conformance.runner.runner import Runner
from conformance.runner.settings import Settings
from conformance.runner.workers import suitable_workers


@dataclass(frozen=True)
class Survey:
    device: DeviceInfo | None = None
    absence: str | None = None  # why there is none, if one was needed
    gpus: int = 0

    @staticmethod
    def take(engines: Sequence[Engine], settings: Settings) -> "Survey":
        """Asks a child, so that this process never opens a device."""
        if not any(engine.needs_device for engine in engines):
            return Survey()
        with Runner(settings) as runner:
            try:
                return Survey(runner.device(), gpus=runner.gpu_count())
            except Skipped as absence:
                return Survey(absence=str(absence))

    @property
    def workers(self) -> int:
        return 1 if self.absence else suitable_workers(self.gpus)

    def __str__(self) -> str:
        if not self.device:
            return f"no device: {self.absence}" if self.absence else "host"
        count = f"{self.gpus} x " if self.gpus > 1 else ""
        return ", ".join(filter(None, [str(self.device), count + self.device.model, self.device.version]))


def choose_engines(specs: Sequence[str], settings: Settings) -> list[Engine]:
    engines = [find_engine(spec) for spec in dict.fromkeys(specs or DEFAULT_ENGINES)]
    if repeated := [name for name, count in Counter(engine.name for engine in engines).items() if count > 1]:
        raise InputError(f"two engines are called {repeated[0]}; give one of them name=... in its decorator")
    listed = [static_variants(engine) for engine in engines]
    if None not in listed:
        names = [name for variants in listed for name in variants or () if name]
        for word in sorted(set(settings.variants) - set(names)):
            raise (
                unknown("variant", word, names) if names else InputError(f"there is no variant {word!r}, nor any other")
            )
    return engines


def static_variants(engine: Engine) -> list[str | None] | None:
    """The names of its variants, or None if only a device and a problem can tell."""
    return None if callable(engine.variants) else [variant_name(variant) for variant in engine.variants]
