"""Strides from a framework, as layouts where they are packed."""

from collections.abc import Sequence
from typing import Any

from conformance.problem import Problem, Tensor


def memory_keys(geometry: Problem, strides: Sequence[Sequence[int]]) -> dict[str, Any]:
    """`strides` are those of x, w and y. Where a tensor fits both layouts, it takes that of the others."""
    fits = [_layouts(getattr(geometry, role), own) for role, own in zip("xwy", strides, strict=True)]
    shared = next((layouts[0] for layouts in fits if len(layouts) == 1), "nchw")
    keys = {f"{role}_strides": own for role, own, layouts in zip("xwy", strides, fits, strict=True) if not layouts}
    return {**keys, "layout": "/".join(layouts[0] if len(layouts) == 1 else shared for layouts in fits)}


def _layouts(tensor: Tensor, strides: Sequence[int]) -> list[str]:
    return [name for name in ("nchw", "nhwc") if Tensor.of(tensor.type, tensor.shape, name).strides == tuple(strides)]
