"""Division that rounds up, exact at any size."""


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def even_step(count: int, longest: int) -> int:
    """The shortest step that covers `count` in as few steps as `longest` does."""
    return ceil_div(count, ceil_div(count, longest))
