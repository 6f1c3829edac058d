"""What both stand-ins compute, from nothing but what the adapter told them."""

from typing import NamedTuple

import numpy as np

from conformance.devices.buffer import host_bytes
from conformance.oracle import reference
from conformance.problem import Problem
from conformance.problem.types import TYPES


class Described(NamedTuple):
    type: str
    shape: list
    strides: list

    def at(self, ptr):
        dtype = TYPES[self.type].dtype
        span = 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        memory = host_bytes(ptr, span * dtype.itemsize)
        return np.ndarray(self.shape, dtype, memory, strides=[stride * dtype.itemsize for stride in self.strides])

    def store(self, ptr, values):
        assert list(values.shape) == self.shape
        self.at(ptr)[...] = TYPES[self.type].round(values)


def convolve(direction, shapes, operands, **window):
    """`shapes` and `operands` are by role; `window` has a matrix's keys, with lists for values."""
    (n, c, *size), (_, _, *filter), k = shapes["x"], shapes["w"], shapes["y"][1]
    keys = {"size": size, "filter": filter, **window}
    spelled = {key: "x".join(map(str, value)) if isinstance(value, list) else value for key, value in keys.items()}
    p = Problem.of(direction=direction, n=n, c=c, k=k, **spelled)
    return reference(p, **{name: operands[name[-1]].astype(np.float64) for name in p.inputs})
