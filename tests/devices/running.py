"""Runs one kernel on arrays."""

from pathlib import Path

import numpy as np

from conformance.devices import Program

KERNELS = Path(__file__).with_name("kernels")


def program(file, kernel, **rest):
    return Program((KERNELS / file).read_text(), kernel, KERNELS / file, **rest)


def run(device, source, *arguments, grid=1, block=1, shared=0):
    """Arrays are passed as pointers, and returned as the kernel left them; NumPy scalars are passed by value."""
    arrays = [each for each in arguments if isinstance(each, np.ndarray)]
    ptrs = {id(array): device.allocate(array.nbytes) for array in arrays}
    try:
        for array in arrays:
            device.write(ptrs[id(array)], array.view(np.uint8))
        values = [np.uint64(ptrs[id(each)]).tobytes() if id(each) in ptrs else each.tobytes() for each in arguments]
        device.launch(device.compile(source), (grid, 1, 1), (block, 1, 1), shared, values)
        device.wait()
        return [device.read(ptrs[id(array)], array.nbytes).view(array.dtype).reshape(array.shape) for array in arrays]
    finally:
        for ptr in ptrs.values():
            device.free(ptr)
