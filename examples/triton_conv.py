"""A Triton kernel under test: the forward pass as an implicit matrix product.

    conformance run smoke --engine examples/triton_conv.py:triton_conv

Needs a GPU, Triton and PyTorch. The kernel works on the guarded buffers themselves, through DLPack.
"""

import torch
import triton
import triton.language as tl

import conformance


@triton.jit(do_not_specialize=range(30))  # or most problems would need a compilation of their own
def forward(
    x, x_n, x_c, x_h, x_w,
    w, w_k, w_c, w_h, w_w,
    y, y_n, y_k, y_h, y_w,
    pixels, group_c, group_k,
    height, width, filter_h, filter_w, out_h, out_w,
    stride_h, stride_w, dilation_h, dilation_w, pad_h, pad_w,
    TILE: tl.constexpr,
):  # fmt: skip
    """One program computes TILE output pixels by TILE channels of one group."""
    k_tiles, pixel_tiles = tl.cdiv(group_k, TILE), tl.cdiv(pixels, TILE)
    program, lane = tl.program_id(0).to(tl.int64), tl.arange(0, TILE).to(tl.int64)
    group = program // k_tiles // pixel_tiles
    pixel = (program // k_tiles % pixel_tiles * TILE + lane)[:, None]
    k = (program % k_tiles * TILE + lane)[None, :]
    n, row, column = pixel // out_w // out_h, pixel // out_w % out_h, pixel % out_w
    x += n * x_n + group * group_c * x_c
    w += (group * group_k + k) * w_k

    total = tl.zeros((TILE, TILE), tl.float32)
    for first in range(0, group_c * filter_h * filter_w, TILE):
        term = first + lane
        c, tap_h, tap_w = term % group_c, term // group_c // filter_w, term // group_c % filter_w
        at_h = row * stride_h - pad_h + tap_h[None, :] * dilation_h
        at_w = column * stride_w - pad_w + tap_w[None, :] * dilation_w
        inside = (at_h >= 0) & (at_h < height) & (at_w >= 0) & (at_w < width)
        inside &= (pixel < pixels) & (tap_h < filter_h)[None, :]
        a = tl.load(x + c[None, :] * x_c + at_h * x_h + at_w * x_w, inside, other=0.0)
        taps = (c * w_c + tap_h * w_h + tap_w * w_w)[:, None]
        b = tl.load(w + taps, (tap_h < filter_h)[:, None] & (k < group_k), other=0.0)
        total = tl.dot(a, b, total, input_precision="ieee")  # Triton's default for fp32 is TF32

    y += n * y_n + (group * group_k + k) * y_k + row * y_h + column * y_w
    tl.store(y, total.to(y.dtype.element_ty), (pixel < pixels) & (k < group_k))


@conformance.device_engine(
    signature=["fp32", "fp16", "bf16"],
    layout="mixed",
    features=["strided", "offset"],
    devices="gpu",
    variants=[16, 32],
    version=triton.__version__,
)
def triton_conv(p, buffers, stream, variant):
    x, w, y = (torch.from_dlpack(buffers[name]) for name in ("x", "w", "y"))
    pixels, group_k = p.n * p.out[0] * p.out[1], p.k // p.groups
    programs = p.groups * triton.cdiv(pixels, variant) * triton.cdiv(group_k, variant)
    with torch.cuda.stream(torch.cuda.get_stream_from_external(stream, x.device)):
        forward[(programs,)](
            x, *x.stride(), w, *w.stride(), y, *y.stride(),
            pixels, p.c // p.groups, group_k,
            *p.size, *p.filter, *p.out, *p.stride, *p.dilation, *p.pad_before,
            TILE=variant,
        )  # fmt: skip
