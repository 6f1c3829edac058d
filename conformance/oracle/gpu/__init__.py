"""The oracle's work on the device itself: fill, convolve in float64, and screen."""

from conformance.oracle.gpu.backend import GpuBackend

__all__ = ["GpuBackend"]
