"""A problem as plain data, for `conformance list --json`."""

from functools import lru_cache
from typing import Any

from conformance.problem import Problem, Shape, Tensor
from conformance.problem.types import FP32


def record(p: Problem) -> dict[str, Any]:
    """A tensor whose groups lie outermost has only grouped strides, so its `strides` are None."""
    layouts = (p.x_strides or p.layout.x, p.w_strides or p.layout.w, p.y_strides or p.layout.y)
    x, w, y = (_strides(p.shape(role), layout, p.groups, role) for role, layout in zip("xwy", layouts, strict=True))
    return {
        "id": p.id,
        "name": p.name,
        "direction": p.direction,
        "signature": [type.name for type in p.signature],
        "layout": p.layout,
        "n": p.n,
        "c": p.c,
        "k": p.k,
        "groups": p.groups,
        "size": p.size,
        "filter": p.filter,
        "stride": p.stride,
        "dilation": p.dilation,
        "pad_before": p.pad_before,
        "pad_after": p.pad_after,
        "out": p.out,
        "strides": {"x": x[0], "w": w[0], "y": y[0]},
        "grouped_strides": {"x": x[1], "w": w[1], "y": y[1]},
        "offsets": dict(zip("xwy", p.offsets, strict=True)),
        "features": sorted(p.features),
        "transposed": p.transposed,
        "output_pad": p.output_pad,
        "flipped": p.flipped,
        "post_ops": [str(op) for op in p.post_ops],
        "graph": "fused" if p.link is None else str(p.link),
    }


@lru_cache(1024)  # neighbours in a matrix share most of their tensors
def _strides(shape: Shape, layout: str | Shape, groups: int, role: str) -> tuple[Shape | None, Shape]:
    tensor = Tensor.of(FP32, shape, layout, groups, group_axis=int(role != "w"))
    return tensor.strides if tensor.has_strides else None, tensor.grouped_strides
