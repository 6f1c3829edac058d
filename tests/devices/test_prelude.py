"""The same source means the same on every device."""

import ml_dtypes
import numpy as np
import pytest

from conformance.problem.types import BF16, E4M3, E4M3_FNUZ, E5M2, E5M2_FNUZ, FP16
from tests.devices.running import program, run

TYPES = (FP16, BF16, BF16, E4M3, E5M2, E4M3_FNUZ, E5M2_FNUZ)
MACROS = (("N", "3"), ("T", "double"))


def every_value(type):
    return np.arange(2 ** (8 * type.nbytes)).astype(f"u{type.nbytes}").view(type.dtype).astype(np.float32)


def ties_and_their_neighbours(type):
    values = every_value(type)
    values = np.unique(values[np.isfinite(values)]).astype(np.float64)
    beyond = 2 * values[-1] - values[-2]
    values = np.concatenate([[-beyond], values, [beyond]])
    ties = ((values[1:] + values[:-1]) / 2).astype(np.float32)
    return np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_narrow_types_convert_as_ml_dtypes_does(device):
    values = np.concatenate([f(type) for type in set(TYPES) for f in (every_value, ties_and_their_neighbours)])
    planes = np.zeros((len(TYPES), values.size), np.float32)
    source = program("conversions.hip", "conversions")
    grid = -(-values.size // 256)
    decoded, rounded, _ = run(
        device, source, planes, planes.copy(), values, np.int32(values.size), grid=grid, block=256
    )
    for index, type in enumerate(TYPES):
        codes = every_value(type)
        np.testing.assert_array_equal(decoded[index, : codes.size], codes, type.name)
        saturated = np.where(np.isfinite(values) & (type.nbytes == 1), values.clip(type.min, type.max), values)
        expected = saturated.astype(type.dtype).astype(np.float32)
        np.testing.assert_array_equal(rounded[index], expected, type.name)
        assert (np.signbit(rounded[index]) == np.signbit(expected))[expected == 0].all(), type.name


@pytest.mark.parametrize("defines", [MACROS, (*MACROS, ("WITH_INCLUDES", "1"))], ids=["bare", "with includes"])
def test_the_dialect(device, defines):
    (failed_line,) = run(device, program("dialect.hip", "dialect", defines=defines), np.int32([-1]), np.float32(1))
    assert failed_line == 0


def test_lanes_exchange_values_without_a_mask(device):
    wave, thread = device.info.wave_size, np.arange(128)
    (out,) = run(device, program("cooperation.hip", "lanes"), np.zeros((6, 128), np.float32), block=128)
    assert out.tolist() == [
        thread.reshape(-1, wave).sum(axis=1).repeat(wave).tolist(),
        (thread ^ 1).tolist(),
        (thread - (thread % 8 > 0)).tolist(),
        (thread ^ 2).tolist(),
        (wave // 4 + 100 * (thread < wave) + 1000).tolist(),
        (thread % wave).tolist(),
    ]


def test_atomics_on_16_bit_types_leave_their_neighbours_alone(device):
    outputs = np.zeros(4, np.float16), np.zeros(4, ml_dtypes.bfloat16), np.zeros(2, np.float32)
    halves, bfloats, floats = run(device, program("cooperation.hip", "atomics"), *outputs, grid=2, block=100)
    assert halves.tolist() == bfloats.tolist() == [68, 66, 66, 0]
    assert floats.tolist() == [200, 99]


def test_a_kernel_may_have_all_the_shared_memory(device):
    nbytes = device.info.limits.shared_bytes
    source = program("cooperation.hip", "share")
    (total,) = run(device, source, np.int32([0]), np.int32(nbytes // 4), block=64, shared=nbytes)
    assert total == (np.arange(nbytes // 4) % 7).sum()
