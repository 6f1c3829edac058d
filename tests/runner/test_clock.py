import conformance
from conformance.runner.evaluator import Evaluator
from conformance.runner.settings import Settings

IDLE = conformance.Source("__global__ void idle() {}")


def longest_limit(blocks, **settings):
    @conformance.hip_engine
    def engine(p):
        return conformance.Launch(IDLE, "idle", grid=blocks, block=100)

    stretches = []
    evaluator = Evaluator(Settings(device="emulator", sanitize=False, **settings), stretches.append)
    evaluator.evaluate(engine, conformance.Problem.parse("fwd-fp32-nchw-n1c1k1-i1x1-f1x1"))
    return max(stretch.limit for stretch in stretches if stretch and stretch.probe)


def test_idle_threads_earn_time_on_the_emulator():
    assert round(longest_limit(blocks=1)) == 60
    assert round(longest_limit(blocks=2000)) == 62
    assert longest_limit(blocks=2000, timeout=5) == 5
