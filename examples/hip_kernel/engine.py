"""A HIP kernel. From this folder:

conformance run matrix.yaml --engine engine.py:my_kernel
"""

import conformance


@conformance.hip_engine(direction="fwd", signature=["fp32", "fp16"], layout="nchw", rank=2, only={"groups": 1})
def my_kernel(p):
    return conformance.Launch(
        "my_conv.hip",
        f"my_conv<{p.x.ctype}>",
        grid=(p.n, p.k),
        block=64,
        # A string names a buffer, and a tuple is passed as a struct.
        args=["x", "w", "y", p.c, p.size, p.filter, p.stride, p.dilation, p.pad_before, p.out],
    )
