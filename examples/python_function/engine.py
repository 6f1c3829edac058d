"""A Python function. From this folder:

conformance run smoke --engine engine.py:my_function
"""

import numpy as np

import conformance


@conformance.array_engine(signature=["fp32", "bf16"], layout=["nchw", "nhwc"], only={"groups": 1, "dilation": 1})
def my_function(p, x, w):
    """The arrays have the logical shapes, N,C,H,W and K,C,R,S, whatever their layout."""
    padded = np.pad(x.astype(np.float32), [(0, 0), (0, 0), *zip(p.pad_before, p.pad_after, strict=True)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, p.filter, axis=(2, 3))
    strided = windows[:, :, :: p.stride[0], :: p.stride[1]]
    return np.einsum("nchwrs,kcrs->nkhw", strided, w.astype(np.float32)).astype(p.y.dtype)
