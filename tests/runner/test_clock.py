from unittest.mock import patch

import pytest

import conformance
from conformance.engines.registry import find_engine
from conformance.oracle import Oracle, oracle
from conformance.oracle.gpu import GpuBackend
from conformance.runner import evaluator
from conformance.runner.benches import Bench, bench_for
from conformance.runner.evaluator import Evaluator
from conformance.runner.settings import Settings

IDLE = conformance.Source("__global__ void idle() {}")


def longest_limit(blocks, **settings):
    @conformance.hip_engine
    def engine(p):
        return conformance.Launch(IDLE, "idle", grid=blocks, block=100)

    stretches = []
    Evaluator(Settings(device="emulator", sanitize=False, **settings), stretches.append).evaluate(
        engine, conformance.Problem.parse("fwd-fp32-nchw-n1c1k1-i1x1-f1x1")
    )
    return max(stretch.limit for stretch in stretches if stretch and stretch.probe)


def test_idle_threads_earn_time_on_the_emulator():
    assert round(longest_limit(blocks=1)) == 60
    assert round(longest_limit(blocks=2000)) == 62
    assert longest_limit(blocks=2000, timeout=5) == 5


@pytest.mark.parametrize(("in_stream", "queue", "limit"), [(False, True, 200), (True, False, 200), (True, True, 260)])
def test_no_run_on_a_gpu_is_off_the_clock_even_when_queued(in_stream, queue, limit):
    device, stretches, seen = bench_for("emulator", "gfx1100").device, [], []
    p = conformance.Problem.parse("fwd-fp32-nchw-n2c2k3-i5x5-f3x3")
    naive = find_engine("naive").prepare(p, device, None)

    @conformance.device_engine(in_stream=in_stream)
    def engine(p, buffers, stream):
        seen.append(stretches[-1])
        naive.run(buffers, False)

    with patch.object(oracle, "_backend_for", GpuBackend):
        bench = Bench(device, Oracle(device))
    with patch.object(evaluator, "bench_for", return_value=bench):
        [result] = Evaluator(Settings(timeout=200, queue=queue), stretches.append).evaluate(engine, p)
    assert result.passed
    assert (seen[0].probe, seen[0].limit, stretches[-1]) == ("exact", 200, None)
    assert {stretch.limit for stretch in seen[1:]} == {limit}
