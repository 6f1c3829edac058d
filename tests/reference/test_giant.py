import math
from pathlib import Path

import pytest

import conformance
from conformance import sources

GIANT = list(sources.load(["giant"]))
SIZES = {
    "elements": lambda p: max(tensor.elements for tensor in (p.x, p.w, p.y)),
    "bytes": lambda p: max(tensor.nbytes for tensor in (p.x, p.w, p.y)),
    "unfolded": lambda p: p.n * p.c * math.prod(p.out) * math.prod(p.filter),
}


@pytest.mark.parametrize("bits", [31, 32])
@pytest.mark.parametrize("size", SIZES)
def test_each_limit_is_just_crossed_in_each_direction(size, bits):
    crossing = [p for p in GIANT if 2**bits < SIZES[size](p) < 1.1 * 2**bits]
    kinds = {(p.direction, p.layout.x, p.n > 1) for p in crossing}
    assert len(kinds) == 3 * 2 * 2


def with_offsets_of(type):
    @conformance.hip_engine(signature="bf16")
    def scale_planes(p):
        pixels = math.prod(p.size)
        source, grid = Path(__file__).with_name("offsets.hip"), (-(-pixels // 256), p.k)
        return conformance.Launch(source, f"scale_planes<{type}>", grid=grid, block=256, args=["x", "w", "y", pixels])

    return scale_planes


@pytest.mark.parametrize(("type", "status"), [("long long", "passed"), ("unsigned", "failed"), ("int", "failed")])
def test_32_bit_offsets_are_caught(gpu, type, status):
    p = next(p for p in GIANT if (p.name, p.direction, p.layout.x) == ("elements-2^32-image", "fwd", "nchw"))
    result = conformance.evaluate(with_offsets_of(type), p, device="gpu")
    if result.status == "skipped":
        pytest.skip(result.reason)
    print(result.findings)
    assert result.status == status
