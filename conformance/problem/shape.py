"""A number for each axis."""

from functools import lru_cache

Shape = tuple[int, ...]


@lru_cache(4096)
def spell(values: Shape) -> str:
    return "x".join(map(str, values))


def per_axis(values: Shape, rank: int) -> Shape:
    """A lone number serves every axis."""
    return values * rank if len(values) == 1 else values
