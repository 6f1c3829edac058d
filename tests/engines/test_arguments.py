import ctypes
import struct

import ml_dtypes
import numpy as np
import pytest

from conformance import Buffer, EngineError
from conformance.devices.protocol import Parameter
from conformance.engines.arguments import check_arguments, pack
from conformance.errors import KernelFault


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (-3, struct.pack("i", -3)),
        (0.5, struct.pack("f", 0.5)),
        (np.float64(0.5), struct.pack("d", 0.5)),
        (np.int64(2**40), struct.pack("q", 2**40)),
        (ml_dtypes.bfloat16(1), b"\x80\x3f"),
        (ctypes.c_uint16(7), struct.pack("H", 7)),
        (None, bytes(8)),
        ("x", struct.pack("P", 4096)),
        (Buffer("x", 16), struct.pack("P", 4112)),
        ((np.int8(1), "x", (2, np.int16(3)), 4.0), struct.pack("bPih0if0P", 1, 4096, 2, 3, 4.0)),
    ],
)
def test_values_are_packed_as_c_would(value, expected):
    assert pack(value).bind({"x": 4096}) == expected


def test_an_int_must_fit():
    with pytest.raises(KernelFault, match="2147483648 does not fit a C int"):
        pack(2**31)


def test_a_list_is_no_argument():
    with pytest.raises(EngineError, match="cannot pass a list"):
        pack([1, 2])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["x"], "takes 2 arguments, and 1 were given"),
        (["x", 1], r"args\[1\] is an integer of 4 bytes, but the kernel takes a float of 4 bytes"),
        ([1, 1.0], r"args\[0\] is an integer of 4 bytes, but the kernel takes a pointer of 8 bytes"),
    ],
)
def test_a_mismatch_says_which_argument(values, message):
    with pytest.raises(EngineError, match=message):
        check_arguments("k", [pack(value) for value in values], [Parameter(8, "pointer"), Parameter(4, "float")])
