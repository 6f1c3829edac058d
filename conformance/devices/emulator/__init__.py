"""The device that needs no GPU: HIP source, compiled for the host and run one thread at a time."""

from conformance.devices.emulator.device import Emulator

__all__ = ["Emulator"]
