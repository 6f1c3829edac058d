"""A watched run, and the replays that tell a harmful read from one whose value is thrown away."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.devices.buffer import host_bytes
from conformance.devices.emulator.kernel import Call, EmulatedKernel
from conformance.errors import KernelFault, Skipped

# What to vary for each kind of doubt. Shared memory is NaN by default, which fmaxf and its kin drop: so also zero,
# and a large number of each sign.
_CHANGES: dict[str, list[dict[str, Any]]] = {
    "stale-memory": [{"shared_fill": byte} for byte in (0x00, 0x7B, 0xFB)],
    "race": [{"backwards": True}],
}


def run_watched(kernel: EmulatedKernel, call: Call) -> None:
    before = _contents(call)
    doubts, threads_communicate = kernel.run(call, sanitize=True)
    if not (doubts or threads_communicate):
        return
    after = _contents(call)

    def replay(change: dict[str, Any]) -> list[bytes]:
        _restore(call, before)
        kernel.run(call, **change)
        return _contents(call)

    def alters_results(change: dict[str, Any]) -> bool:
        try:
            return replay(change) != expected
        except Skipped:  # blocks that wait for earlier ones cannot run backwards
            return False
        except KernelFault:
            return True

    expected = replay({}) if doubts else None  # not `after`: the instrumented build may round differently
    for doubt in doubts:
        if any(map(alters_results, _CHANGES[doubt.kind])):
            raise doubt
    if threads_communicate:
        # A correct kernel may give other bits in another order, so the oracle judges them. Later runs go forwards.
        with suppress(Skipped):
            after = replay({"backwards": True})
    _restore(call, after)


def _contents(call: Call) -> list[bytes]:
    return [host_bytes(region.ptr, region.nbytes).tobytes() for region in call.regions]


def _restore(call: Call, contents: Sequence[bytes]) -> None:
    for region, data in zip(call.regions, contents, strict=True):
        host_bytes(region.ptr, region.nbytes)[:] = np.frombuffer(data, np.uint8)
