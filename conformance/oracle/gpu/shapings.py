"""The two kernels that compute a contraction, the shapes that they come in, and what each would cost."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from conformance.integers import ceil_div
from conformance.oracle.gpu.contraction import Contraction, Digit

TILE_DEPTH = 16
STRIP_THREADS = 256
_FAR = 16  # elements
SMALL = 1 << 22  # multiply-adds below which one shape of strips serves all, so that few kernels need compiling


class Tiles(NamedTuple):
    """The template arguments of `contract_tiles`."""

    rows: int
    columns: int
    threads: int
    team_columns: int
    resident: int  # blocks on each compute unit

    def blocks(self, c: Contraction) -> int:
        return c.groups * ceil_div(c.rows, self.rows) * ceil_div(c.columns, self.columns)

    def parts(self, cuts: int) -> int:
        return cuts

    def cost(self, c: Contraction, cuts: int, units: int) -> float:
        """In multiply-adds of one compute unit. Gathering an element costs about as much as 16 of them."""
        turns = ceil_div(self.blocks(c) * cuts, units * self.resident)
        depth = part_depth(c, cuts) + 2 * TILE_DEPTH
        return turns * self.resident * depth * (self.rows * self.columns + 16 * (self.rows + self.columns))

    def kernel(self) -> tuple[str, str, Sequence[int]]:
        return "tiles.hip", "contract_tiles", self

    def arguments(self, c: Contraction) -> list[bytes]:
        lines = ((c.a, c.row_digits), (c.b, c.column_digits))
        return [struct.pack("i", _gap(c.depth_digits, role) <= _gap(digits, role)) for role, digits in lines]


class Strips(NamedTuple):
    """The template arguments of `contract_strips`, and how its threads spread: fastest first, 2^bits lanes each."""

    rows: int
    columns: int
    resident: int
    lanes: tuple[tuple[str, int], ...]
    group_turns: int

    @property
    def threads(self) -> int:
        return STRIP_THREADS

    def _count(self, index: str) -> int:
        return 1 << dict(self.lanes)[index]

    def blocks(self, c: Contraction) -> int:
        groups, rows = self._count("groups") * self.group_turns, self._count("rows") * self.rows
        return ceil_div(c.groups, groups) * ceil_div(c.rows, rows) * ceil_div(c.columns, self.columns)

    def parts(self, cuts: int) -> int:
        return cuts * self._count("depth")

    def cost(self, c: Contraction, cuts: int, units: int) -> float:
        turns = ceil_div(self.blocks(c) * cuts, units * self.resident)
        depth = c.depth / self.parts(cuts) * self.group_turns + 16
        return turns * self.resident * depth * STRIP_THREADS * 16 * (self.rows + self.columns)

    def kernel(self) -> tuple[str, str, Sequence[int]]:
        return "strips.hip", "contract_strips", (self.rows, self.columns, self.resident)

    def arguments(self, c: Contraction) -> list[bytes]:
        fields, first_bit = {}, 0
        for index, bits in self.lanes:
            fields[index] = (bits, first_bit)
            first_bit += bits
        return [struct.pack("7I", *fields["groups"], *fields["rows"], *fields["depth"], self.group_turns)]


Shaping = Tiles | Strips

TILES = {
    False: (Tiles(64, 64, 128, 32, 3), Tiles(128, 32, 128, 32, 3), Tiles(128, 16, 128, 16, 4)),
    True: (Tiles(64, 64, 128, 32, 2), Tiles(128, 32, 128, 32, 2), Tiles(128, 16, 128, 16, 3)),
}


def _gap(digits: Sequence[Digit], role: str) -> float:
    """The mean distance in memory between neighbours along an index. Beyond a point, all are equally far."""
    if not digits:
        return _FAR
    radix, step = digits[0].radix, digits[0].moves[role][0]
    carry = digits[1].moves[role][0] - (radix - 1) * step if digits[1:] else _FAR
    return ((radix - 1) * min(abs(step), _FAR) + min(abs(carry), _FAR)) / radix


def _bits(count: int) -> int:
    return (count - 1).bit_length()


def _is_small(c: Contraction) -> bool:
    return c.groups * c.rows * c.columns * c.depth < SMALL


def _is_deep(c: Contraction) -> bool:
    return c.depth > 64 * c.rows


def _strip_shape(c: Contraction, squares: bool) -> tuple[int, int, int]:
    """Nine rows hold a 3x3 filter's gradient."""
    if _is_small(c):
        return 4, 4, 2
    if c.columns == 1:
        return 9, 1, 2 if squares else 4
    return (9, 4, 2) if _is_deep(c) and not squares else (4, 4, 2)


def _spread(c: Contraction, rows: int, most_parts: int) -> dict[str, int]:
    """Lanes go first to the index along which `a` lies closest, then to those that share work."""
    group_gap = min(c.views[c.a].strides[0], _FAR) if c.groups >= 8 else _FAR
    closest, digits = ("depth", c.depth_digits) if _is_deep(c) else ("rows", c.row_digits)
    if group_gap < _gap(digits, c.a):
        order = [("groups", 5), ("rows", 8), ("depth", 8), ("groups", 8)]
    else:
        order = [(closest, 5), ("rows", 8), ("groups", 8), ("depth", 8)]
    depth_bits = min(c.depth // 16, most_parts).bit_length() - 1 if c.depth >= 128 else 0
    most = {"groups": _bits(c.groups), "rows": _bits(ceil_div(c.rows, rows)), "depth": depth_bits}
    lanes = dict.fromkeys([index for index, _ in order], 0)
    for index, limit in order:
        lanes[index] = min(most[index], limit, lanes[index] + _bits(STRIP_THREADS) - sum(lanes.values()))
    lanes["rows"] += _bits(STRIP_THREADS) - sum(lanes.values())
    return lanes


def _strips(c: Contraction, squares: bool, most_parts: int) -> Strips:
    rows, columns, resident = _strip_shape(c, squares)
    lanes = _spread(c, rows, most_parts)
    # Several groups to a thread pay only where sums are short and there are threads to spare.
    outputs = c.groups * c.rows * c.columns
    turns = max(1, min(8, outputs >> 20, 128 // c.depth, ceil_div(c.groups, 1 << lanes["groups"])))
    return Strips(rows, columns, resident, tuple(lanes.items()), turns)


def candidates(c: Contraction, squares: bool, most_parts: int) -> Sequence[Shaping]:
    """The shapings that are worth weighing."""
    if c.columns <= 4 or _is_small(c):
        return [_strips(c, squares, most_parts)]
    return TILES[squares]


def part_depth(c: Contraction, cuts: int) -> int:
    return ceil_div(c.depth, cuts * TILE_DEPTH) * TILE_DEPTH
