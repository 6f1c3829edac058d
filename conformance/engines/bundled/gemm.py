"""Launches of the implicit GEMM (implicit_gemm.h), with or without split-K."""

import math
from dataclasses import dataclass

from conformance.engines import Launch, Plan
from conformance.engines.bundled.convolution import Convolution
from conformance.engines.bundled.epilogue import Epilogue, pointwise
from conformance.engines.bundled.views import View, indices, square_grid
from conformance.integers import ceil_div
from conformance.problem.types import FP32, TF32
from conformance.resources import KERNELS

_LOADERS = 4
_ENOUGH_BLOCKS = 1024
_LEAST_STEPS_PER_SPLIT = 4


@dataclass(frozen=True)
class Tiling:
    """A kernel, and the constants of its `Patch`."""

    source: str
    kernel: str
    lanes: int  # the threads that hold a patch
    side: int
    rows: int
    columns: int
    depth: int

    def block(self, rows: int, columns: int) -> tuple[int, int, int]:
        """A tile shrinks to fit a small product, but keeps whole teams of loaders."""
        team = ceil_div(_LOADERS, self.lanes)
        down = ceil_div(min(rows, self.rows), self.side * team) * team
        return self.lanes, down, ceil_div(min(columns, self.columns), self.side)


def plan_gemm(conv: Convolution, tiling: Tiling, split_k: bool) -> Plan:
    """With `split_k`, a long sum with few outputs goes in parts to the workspace, and a second launch adds them."""
    pixels = tuple(ceil_div(axis.out, axis.spread) for axis in conv.axes)
    taps = tuple(ceil_div(axis.taps, axis.period) for axis in conv.axes)
    phases = tuple(min(axis.out, axis.spread) for axis in conv.axes)
    rows = conv.batch * math.prod(pixels)
    tiles = ceil_div(rows, tiling.rows), ceil_div(conv.features, tiling.columns)
    blocks = conv.groups * math.prod(phases) * math.prod(tiles)
    steps = ceil_div(conv.channels * math.prod(taps), tiling.depth)
    steps_per_split = min(steps, max(_LEAST_STEPS_PER_SPLIT, steps * blocks // _ENOUGH_BLOCKS)) if split_k else steps
    splits = ceil_div(steps, steps_per_split)
    counts = indices(*phases, *tiles, splits, steps_per_split * tiling.depth)

    def launch(epilogue: Epilogue) -> Launch:
        gemm = (conv.image.sites(1, pixels), conv.image.sites(2, taps), *counts)
        return Launch(
            KERNELS / tiling.source,
            tiling.kernel,
            grid=square_grid(blocks * splits),
            block=tiling.block(rows, conv.features),
            args=[conv.struct(), gemm, epilogue.struct()],
        )

    if splits == 1:
        return Plan([launch(conv.epilogue)])
    type = FP32 if conv.accumulator == TF32 else conv.accumulator
    slabs = View.in_workspace(type, (splits * conv.groups, *conv.epilogue.output.shape[1:]))
    return Plan([launch(Epilogue(slabs)), pointwise(slabs, type, conv.epilogue)], slabs.elements * type.nbytes)
