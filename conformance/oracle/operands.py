"""The two operands that a direction multiplies, a and b."""

import math
from typing import NamedTuple

from conformance.problem import ElementType, PlainConv, Problem
from conformance.problem.types import UINT8

OPERAND_ROLES = {"fwd": ("x", "w"), "dgrad": ("y", "w"), "wgrad": ("x", "y")}
_SUMMED_AXES = {"fwd": (2, 2), "dgrad": (2, 1), "wgrad": (1, 1)}


class Operand(NamedTuple):
    name: str | None  # None for the ones that the bias gradient multiplies by
    type: ElementType
    summed_axis: int  # of the grouped shape

    @property
    def signed(self) -> bool:
        return self.type.min < 0


def operands(conv: PlainConv) -> tuple[Operand, Operand]:
    """Every axis of b but its group and one channel is summed over."""

    def operand(role: str, summed_axis: int) -> Operand:
        name = getattr(conv, f"{role}_name")
        return Operand(name, getattr(conv, role).type if name else UINT8, summed_axis)

    a, b = map(operand, OPERAND_ROLES[conv.direction], _SUMMED_AXES[conv.direction])
    return a, b


def positions(problem: Problem) -> int:
    """The elements of b that share a group and a free channel."""
    _, b = operands(problem.plain)
    shape = problem.inputs[str(b.name)].grouped_shape
    return shape[b.summed_axis] * math.prod(shape[3:])
