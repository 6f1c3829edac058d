"""PyTorch allocates its own results, so each is copied to the output."""

import warnings
from typing import Any

import torch


def version() -> str:
    return str(torch.__version__)


def set_precision(precision: str) -> None:
    backends = torch.backends
    for backend in (backends.mkldnn.conv, backends.mkldnn.matmul, backends.cudnn.conv, backends.cuda.matmul):
        backend.fp32_precision = precision
    backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    backends.cudnn.benchmark = False


def store(output: Any, result: Any) -> None:
    if (result.shape, result.dtype) != (output.shape, output.dtype):
        raise ValueError(f"got {result.dtype} of {result.shape} in place of {output.dtype} of {output.shape}")
    output.copy_(result)


def forward(t: dict[str, Any], precision: str, **window: Any) -> None:
    set_precision(precision)
    bias = t["bias"].view(-1) if "bias" in t else None
    store(t["y"], torch.convolution(t["x"], t["w"], bias, **window))


def forward_same(t: dict[str, Any], precision: str, **window: Any) -> None:
    set_precision(precision)
    bias = t["bias"].view(-1) if "bias" in t else None
    convolve = getattr(torch.nn.functional, f"conv{t['x'].ndim - 2}d")
    with warnings.catch_warnings(action="ignore"):  # that uneven padding costs a copy
        store(t["y"], convolve(t["x"], t["w"], bias, padding="same", **window))


def input_gradient(t: dict[str, Any], precision: str, **window: Any) -> None:
    set_precision(precision)
    # Of the input, only the shape and the strides are read.
    dx, _, _ = torch.ops.aten.convolution_backward(t["dy"], t["dx"], t["w"], None, **window, output_mask=[1, 0, 0])
    store(t["dx"], dx)


def weight_gradient(t: dict[str, Any], precision: str, **window: Any) -> None:
    set_precision(precision)
    # Of the weight, only the shape and the strides are read.
    _, dw, _ = torch.ops.aten.convolution_backward(t["dy"], t["x"], t["dw"], None, **window, output_mask=[0, 1, 0])
    store(t["dw"], dw)


def bias_gradient(t: dict[str, Any], precision: str, x: Any, w: Any, **window: Any) -> None:
    set_precision(precision)
    dy, db = t["dy"], t["db"].view(-1)
    x, w = (dy.new_empty_strided(shape, strides).zero_() for shape, strides in (x, w))
    store(db, torch.ops.aten.convolution_backward(dy, x, w, db.shape, **window, output_mask=[0, 0, 1])[2])
