"""A buffer as an engine gets it."""

import ctypes
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conformance.devices.protocol import DeviceInfo
from conformance.problem import Tensor


@dataclass(frozen=True)
class DeviceBuffer:
    ptr: int  # of the first element, the problem's offset included
    nbytes: int
    tensor: Tensor | None  # None for the workspace
    device: DeviceInfo


def host_bytes(ptr: int, nbytes: int) -> NDArray[np.uint8]:
    """The bytes at a host address, not copied."""
    return np.frombuffer((ctypes.c_uint8 * nbytes).from_address(ptr), np.uint8)
