"""For libraries whose 1D convolution is a 2D one of height 1. The memory stays as it is."""

from conformance.problem import Tensor


def planar_view(tensor: Tensor) -> tuple[list[int], list[int]]:
    """The shape and strides."""
    shape, strides = list(tensor.shape), list(tensor.strides)
    if len(shape) == 3:
        strides.insert(2, shape[2] * strides[2])
        shape.insert(2, 1)
    return shape, strides


def planar_axes(values: tuple[int, ...], along_height: int) -> list[int]:
    return [along_height, *values] if len(values) == 1 else list(values)
