"""PyTorch's float64 convolution, the peer of both references."""

from collections.abc import Callable
from typing import Any

from conformance.errors import Skipped
from conformance.problem import Problem


def load_torch(device: str) -> Any:
    try:
        import torch
    except ImportError:
        raise Skipped("PyTorch is not installed") from None
    if device == "cuda" and not torch.cuda.is_available():
        raise Skipped("this PyTorch cannot use the GPU")
    return torch


def pytorch_float64(p: Problem, device: str) -> Callable[[], object]:
    torch = load_torch(device)
    x, w, y = (torch.rand(p.shape(role), dtype=torch.float64, device=device) for role in "xwy")
    window = (p.stride, p.pad_before, p.dilation, False, (0,) * p.rank, p.groups)
    if p.direction == "fwd":
        return lambda: torch.ops.aten.convolution(x, w, None, *window)
    wanted = (p.direction == "dgrad", p.direction == "wgrad", False)
    return lambda: torch.ops.aten.convolution_backward(y, x, w, None, *window, wanted)
