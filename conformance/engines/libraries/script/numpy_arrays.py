"""A script's memory, as NumPy's arrays."""

from typing import Any

import numpy as np


class NumpyArrays:
    def upload(self, values: Any, type: str) -> Any:
        return values.astype(type)

    def view(self, memory: Any, shape: Any, strides: Any) -> Any:
        return np.lib.stride_tricks.as_strided(memory, shape, [stride * memory.itemsize for stride in strides])

    def download(self, memory: Any) -> Any:
        return memory.astype(np.float64)
