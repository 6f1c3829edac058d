"""The commands as users run them: each in a process of its own, with one worker and a warm compile cache."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.measure import Row
from conformance import sources
from conformance.devices import gpu_count
from conformance.errors import Skipped


class Usage(NamedTuple):
    seconds: float
    megabytes: float  # the most that the command and its children held together


def _command(*words: str) -> Usage:
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "conformance", *words], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            process.wait(0.1)
        with suppress(psutil.Error):
            peak = max(peak, sum(member.memory_info().rss for member in (process, *process.children(recursive=True))))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Usage(time.perf_counter() - start, peak / 1e6)


def _run(device: str, engine: str, *words: str) -> Usage:
    return _command("run", *words, "--engine", engine, "--device", device, "--require-device", "-n", "1")


def _warm_run(device: str, engine: str, *words: str) -> Usage:
    _run(device, engine, *words)
    return _run(device, engine, *words)


def _need_a_gpu() -> None:
    if not gpu_count("gpu"):
        raise Skipped("no GPU was found")


def _small_matrix(folder: str, count: int) -> str:
    """Distinct small problems that share no reference: the sizes of the vendors' unit tests."""
    shapes = [
        f"  - {{n: {1 + i % 2}, c: {1 + i // 2 % 8}, k: {1 + i // 16 % 8}, size: {5 + i // 128 % 8}x{5 + i // 1024}}}"
        for i in range(count // 5)
    ]
    path = Path(folder, f"small-{count}.yaml")
    header = ["filter: 3", "pad: 1", "signature: bf16", "problems:"]
    kinds = ("direction: fwd", "direction: dgrad", "direction: wgrad", "stride: 2", "dilation: 2")
    path.write_text("\n".join(header + [shape.replace("}", f", {kind}}}") for shape in shapes for kind in kinds]))
    return str(path)


def resnet50() -> Iterator[Row]:
    _need_a_gpu()
    layers = [p.id for p in sources.load(["resnet50"], batch=256) if "-bf16-nhwc-" in p.id]
    seconds = _warm_run("gpu", "mma", *layers).seconds
    yield Row(f"ResNet-50 at batch 256, {len(layers)} problems, mma", f"{seconds:.1f} s", "under 20 s", seconds < 20)


def _small_problems(device: str, count: int, target: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        few = _warm_run(device, "naive", _small_matrix(folder, count // 10))
        many = _run(device, "naive", _small_matrix(folder, count))
    rate, ratio, growth = count / many.seconds, many.seconds / few.seconds, many.megabytes / few.megabytes
    yield Row(f"{count:,} small problems, {device}", f"{rate:.0f} a second", f"{target} a second", rate >= target)
    result = f"{ratio:.1f}x the time; {few.megabytes:.0f} MB, then {many.megabytes:.0f} MB"
    yield Row(f"ten times the problems, {device}", result, "at most 11x; flat", ratio <= 11 and growth < 1.1)


def small_on_gpu() -> Iterator[Row]:
    _need_a_gpu()
    return _small_problems("gpu", 2000, 200)


def small_on_emulator() -> Iterator[Row]:
    return _small_problems("emulator", 1000, 50)


def start_up() -> Iterator[Row]:
    seconds = min(_command("--help").seconds for _ in range(3))
    yield Row("conformance --help", f"{seconds:.2f} s", "0.3 s", seconds <= 0.3)
    axis = list(range(1, 11))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "many.yaml")
        path.write_text(f"problems: [{{n: {axis}, c: {axis}, k: {axis}, size: 12x12, filter: {axis}, pad: {axis}}}]")
        seconds = _command("list", str(path)).seconds
    yield Row("listing 100,000 problems", f"{seconds:.1f} s", "5 s", seconds <= 5)
