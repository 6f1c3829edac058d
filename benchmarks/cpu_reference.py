"""The float64 reference on the CPU, against PyTorch on the same cores."""

import timeit
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from benchmarks import measure
from benchmarks.measure import Row, problems
from benchmarks.pytorch import pytorch_float64
from conformance.oracle.convolve import convolve
from conformance.problem import Problem

BATCH = 4
_MEMORY_BATCH = 16


def _ours(p: Problem) -> Callable[[], NDArray[np.float64]]:
    rng = np.random.default_rng(0)
    return partial(convolve, p.plain, *(tensor.group(rng.random(tensor.shape)) for tensor in p.inputs.values()))


def _best(work: Callable[[], object]) -> float:
    """Other processes only ever add time."""
    return min(timeit.repeat(work, number=1, repeat=4))


def _megabytes_beyond_operands(p: Problem) -> float:
    work = _ours(p)
    tracemalloc.start()
    output = work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return (peak - output.nbytes) / 1e6


def cpu_reference() -> Iterator[Row]:
    others = (*measure.DEPTHWISE, *measure.GROUPED, *measure.VOLUMES)
    for kind, layers, target in (("ResNet-50", measure.RESNET, 1.2), ("depthwise, grouped and 3D", others, 1)):
        # One after the other: each side's idle threads spin for a while, and would slow the other down.
        own = {p: _best(_ours(p)) for p in problems(layers, BATCH)}
        peer = {p: _best(pytorch_float64(p, "cpu")) for p in own}
        for p in own:
            print(f"{p.id:60} ours {own[p] * 1e3:7.1f} ms  PyTorch {peer[p] * 1e3:7.1f} ms")
        ratio, work = sum(peer.values()) / sum(own.values()), 2e-9 * sum(p.plain.multiply_adds for p in own)
        result = f"{ratio:.2f}x ({work / sum(own.values()):.0f} GFLOP/s)"
        yield Row(f"CPU reference, {kind}, against PyTorch", result, f"{target}x", ratio >= target)
    peak = max(map(_megabytes_beyond_operands, problems((*measure.RESNET, *others), _MEMORY_BATCH)))
    yield Row("CPU reference, memory beyond its operands", f"{peak:.0f} MB", "under 512 MB", peak < 512)
