"""The devices that this process has opened, each with its oracle."""

from dataclasses import dataclass
from functools import cache

from conformance import devices
from conformance.devices.host import HostMemory
from conformance.devices.protocol import Memory
from conformance.errors import Skipped
from conformance.oracle import Oracle
from conformance.runner.workers import claim_gpu


@dataclass(frozen=True)
class Bench:
    device: Memory
    oracle: Oracle


def bench_for(name: str, arch: str) -> Bench:
    """`name` is a device, or `host`. Raises Skipped with the reason when it is absent."""
    opened = _open(name, arch)
    if isinstance(opened, str):
        raise Skipped(opened)
    return opened


@cache
def _open(name: str, arch: str) -> Bench | str:
    try:
        device = HostMemory() if name == "host" else devices.open_device(name, arch, claim_gpu(devices.gpu_count(name)))
    except Skipped as absence:
        return str(absence)
    return Bench(device, Oracle(device))
