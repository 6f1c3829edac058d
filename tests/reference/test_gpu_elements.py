"""The device's fills and guard checks against NumPy's, bit for bit."""

import math
from dataclasses import replace

import numpy as np
import pytest

from conformance.oracle.backend import Corruption
from conformance.oracle.fills import Fill, Keep, generate
from conformance.oracle.gpu import GpuBackend
from conformance.problem import Tensor
from conformance.problem.types import BF16, FP16, FP32, TF32, TYPES
from tests.reference.buffers import BAND, SENTINEL, Buffers

STORED_TYPES = [type for type in TYPES.values() if type != TF32]
TENSORS = [
    Tensor.of(FP32, (3, 10, 4, 7), "nchw", groups=2),
    Tensor.of(FP16, (2, 6, 3, 2, 5), "nhwc", groups=3, offset=3),
    Tensor.of(BF16, (6, 5, 9), "nhwc", groups=2, group_axis=0),
    Tensor.of(FP32, (2, 4, 3, 3), (200, 1, 40, 8), groups=2),
]
KEY = 0xDEADBEEFCAFEF00D
FILLS = [
    Fill(KEY, 1.0, 1.0, 2),
    Fill(KEY, 2.0**-7, 2.0**-53, 2**53 - 2**46, signed=False),
    Fill(KEY, -0.3, 0.001, 777, signed=False),
    Fill(KEY, 0.5, pattern="signs", shared_key=5),
    Fill(KEY, 0.5, pattern="cycle", shared_key=5),
    Fill(KEY, 1.0, pattern="cycle", signed=False),
    Fill(KEY, 1.0, 1.0, 2, keep=Keep(3, 17, 4)),
    Fill(KEY, 1.0, pattern="cycle", keep=Keep(1, 9)),
    Fill(KEY, 1.0, 0.25, 3, odd_factor=2.0**-9),
    Fill(KEY, 1.0, 1.0, 2, planted=((0, math.nan),)),
    Fill(KEY, 1.0, 1.0, 2, planted=((0, -math.inf),)),
    Fill(KEY, 1.0, 1.0, 2, planted=((3, math.nan), (0, math.inf), (2, math.inf), (1, 64.0))),
]


@pytest.fixture
def backend(device):
    backend = GpuBackend(device)
    yield backend
    backend.close()


@pytest.fixture
def buffers(device):
    with Buffers(device) as buffers:
        yield buffers


def assert_fills_alike(backend, buffers, tensor, fill):
    placements = buffers.place(tensor, fill)
    backend.fill(placements.buffer, fill)
    bits = f"u{tensor.type.nbytes}"
    with np.errstate(over="ignore"):
        expected = generate(fill, tensor)
    np.testing.assert_array_equal(
        buffers.download(placements.buffer).view(bits), expected.view(bits), f"{fill} {tensor}"
    )
    assert backend.check([placements]) == [Corruption()]


@pytest.mark.parametrize("summed_axis", [1, 2])
def test_every_pattern_in_every_layout(backend, buffers, summed_axis):
    for tensor in TENSORS:
        for fill in FILLS:
            assert_fills_alike(backend, buffers, tensor, replace(fill, summed_axis=summed_axis))


def test_a_single_element(backend, buffers):
    assert_fills_alike(backend, buffers, Tensor.of(FP16, (1, 1, 1), "nchw"), FILLS[1])


@pytest.mark.parametrize("type", STORED_TYPES, ids=str)
def test_every_type_from_its_subnormals_to_past_its_range(backend, buffers, type):
    tensor = Tensor.of(type, (4, 8, 100), "nhwc")
    if type.is_integer:
        assert_fills_alike(backend, buffers, tensor, Fill(KEY, type.min, 1.0, int(type.max - type.min) + 1, False))
        return
    for top in (4 * type.smallest_normal, 3.0, min(1.5 * type.max, 1e308)):
        assert_fills_alike(backend, buffers, tensor, Fill(KEY, 0.0, top / 1024, 1024))
    assert_fills_alike(backend, buffers, tensor, Fill(KEY, 1.0, planted=((7, math.nan),)))


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_tensors_large_enough_for_long_runs(backend, buffers, layout):
    tensor = Tensor.of(BF16, (3, 67, 75, 71), layout)
    for fill in (FILLS[1], FILLS[4], FILLS[6], FILLS[8]):
        assert_fills_alike(backend, buffers, tensor, fill)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("summed_axis", [1, 2])
def test_values_are_planted_anywhere_along_a_long_run(backend, buffers, layout, summed_axis):
    tensor = Tensor.of(BF16, (9, 7, 129, 131), layout)
    planted = ((0, math.inf), (tensor.elements // 2, math.nan), (777_777, 0.0), (tensor.elements - 1, 64.0))
    assert_fills_alike(backend, buffers, tensor, replace(FILLS[8], planted=planted, summed_axis=summed_axis))


def test_one_changed_byte_is_seen_wherever_it_is(device, backend, buffers):
    tensor = Tensor.of(FP16, (2, 3, 4), (40, 1, 5), offset=1)
    placements = buffers.place(tensor, FILLS[0])
    backend.fill(placements.buffer, placements.fill)
    offsets = np.ravel(np.indices(tensor.shape).T.dot(tensor.strides).T).tolist()
    for address in range(placements.start, placements.stop, 7):
        before = device.read(address, 1)
        device.write(address, before ^ 1)
        offset = address - placements.buffer.ptr
        expected = Corruption(0, 0, 1, offsets.index(offset // 2)) if offset // 2 in offsets else Corruption(1, offset)
        assert backend.check([placements]) == [expected]
        device.write(address, before)


def test_a_change_to_a_large_input_is_seen_wherever_it_is(device, backend, buffers):
    tensor = Tensor.of(FP32, (1, 3, 350_001), "nchw", offset=1)
    placements = buffers.place(tensor, FILLS[0])
    for index in (0, 1, 4095 * 2, 777_777, tensor.elements - 1):
        backend.fill(placements.buffer, placements.fill)
        device.fill(placements.buffer.ptr + 4 * index, 1, 1)
        assert backend.check([placements]) == [Corruption(0, 0, 1, index)]


def test_corruption_is_counted_for_each_of_many_buffers(device, backend, buffers):
    placements = [buffers.place(TENSORS[0]) for _ in range(20)]
    for count, one in enumerate(placements):
        device.fill(one.stop - count, SENTINEL - 1, count)
    end = TENSORS[0].nbytes + BAND
    assert backend.check(placements) == [Corruption(count, count and end - count) for count in range(20)]
