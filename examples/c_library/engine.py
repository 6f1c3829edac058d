"""A compiled library, called through ctypes. From this folder:

cc -O2 -shared -fPIC wgrad.c -o libwgrad.so
conformance run matrix.yaml --engine engine.py:my_library --device emulator
"""

import ctypes
from pathlib import Path

import conformance

library = ctypes.CDLL(str(Path(__file__).resolve().with_name("libwgrad.so")))


# On the emulator, buffers are host memory. A GPU library would name "hip" instead, and launch on `stream`.
@conformance.device_engine(
    direction="wgrad",
    layout="nhwc",
    rank=1,
    only={"groups": 1},
    devices=["emulator"],
    workspace=lambda p: p.n * p.w.nbytes,
)
def my_library(p, buffers, stream):
    conv = (ctypes.c_int * 9)(p.n, p.c, p.k, *p.size, *p.filter, *p.stride, *p.dilation, *p.pad_before, *p.out)
    library.wgrad(conv, *(ctypes.c_void_p(buffers[name].ptr) for name in ("x", "dy", "dw", "workspace")))
