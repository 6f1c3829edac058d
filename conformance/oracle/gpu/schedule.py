"""The launches that compute a box of a convolution's output: the cheapest by a model of the device."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from conformance.oracle.gpu.contraction import Box, Contraction, by_phase, leaves_gaps, whole, windows
from conformance.oracle.gpu.kernels import TYPE_CODES
from conformance.oracle.gpu.packing import pack
from conformance.oracle.gpu.shapings import TILE_DEPTH, Shaping, candidates, part_depth
from conformance.problem import PlainConv
from conformance.problem.types import OUTPUT_ROLE

# Costs count the multiply-adds that one compute unit could do in the time.
_LAUNCH_COST = 1 << 20
_STORE_COST = 4  # for each partial sum that is written and read again, shared among all units


class ScheduledLaunch(NamedTuple):
    """One launch, less its addresses."""

    file: str
    kernel: str
    blocks: int
    threads: int
    roles: tuple[str, str]
    contraction: bytes
    part_depth: int
    shaping: Sequence[bytes]


class Schedule(NamedTuple):
    steps: Sequence[ScheduledLaunch]
    parts: int  # planes of partial sums, to be added up
    has_gaps: bool  # whether the steps leave some of them unwritten


class Choice(NamedTuple):
    cost: float
    cuts: int
    jobs: Sequence[tuple[Contraction, Shaping]]


@lru_cache(maxsize=512)
def plan(conv: PlainConv, box: Box, squares: bool, finite: bool, units: int, parts_bytes: int) -> Schedule:
    views = {"x": Box.of(conv.x), "w": Box.of(conv.w), "y": Box.of(conv.y), OUTPUT_ROLE[conv.direction]: box}
    most_parts = parts_bytes // (math.prod(box.shape) * 8 * (1 + squares))
    phases = math.prod(len(window.phases) for window in windows(conv)) if conv.direction == "dgrad" else 1
    choices = []
    # Phases that share a contraction multiply by zeros, which would spread a NaN.
    if finite or phases == 1:
        choices.append(_choose([whole(conv, views)], squares, most_parts, units))
    if not choices or (phases > 1 and choices[0].cost > phases * _LAUNCH_COST):
        choices.append(_choose(list(by_phase(conv, views)), squares, most_parts, units))
    best = min(choices, key=lambda choice: choice.cost)
    steps = [_step(conv, *job, best.cuts, squares) for job in best.jobs]
    parts = {shaping.parts(best.cuts) for _, shaping in best.jobs}
    return Schedule(steps, max(parts, default=1), leaves_gaps(conv) or len(parts) != 1)


def _step(conv: PlainConv, c: Contraction, shaping: Shaping, cuts: int, squares: bool) -> ScheduledLaunch:
    file, name, shape = shaping.kernel()
    index_bits, packed = pack(c)
    types = (TYPE_CODES[getattr(conv, role).type.name] for role in (c.a, c.b))
    template = ", ".join(map(str, (*types, f"u{index_bits}", str(squares).lower(), *shape)))
    launch = (file, f"{name}<{template}>", shaping.blocks(c) * cuts, shaping.threads)
    return ScheduledLaunch(*launch, (c.a, c.b), packed, part_depth(c, cuts), shaping.arguments(c))


def _choose(contractions: Sequence[Contraction], squares: bool, most_parts: int, units: int) -> Choice:
    """The cheapest way to compute contractions that write the same parts, and so are cut alike."""
    options = [(c, candidates(c, squares, max(1, most_parts))) for c in contractions if c.columns]
    counts = {1}
    for c, shapings in options[:1]:
        for shaping in shapings:
            if (most := min(c.depth // (4 * TILE_DEPTH), most_parts) // shaping.parts(1)) > 1:
                blocks = shaping.blocks(c)
                counts |= {max(1, min(most, units * share // blocks)) for share in (2, 3, 4, 6, 8, 12)}

    def weigh(cuts: int) -> Choice:
        jobs = [(c, min(shapings, key=lambda shaping: shaping.cost(c, cuts, units))) for c, shapings in options]
        cost = 0.0
        for c, shaping in jobs:
            cost += _LAUNCH_COST + shaping.cost(c, cuts, units) * (1 + squares)
            if (parts := shaping.parts(cuts)) > 1:
                cost += _LAUNCH_COST + _STORE_COST * parts * c.groups * c.rows * c.columns * (1 + squares)
        return Choice(cost, cuts, jobs)

    return min(map(weigh, sorted(counts)), key=lambda choice: choice.cost)
