"""What the bundled engines declare."""

from typing import Any

from conformance.problem.problem import DIRECTIONS, FEATURES

HALF_SIGNATURES = ("fp16", "bf16", "fp16/fp32", "bf16/fp32")
_FP8 = ("fp8e4m3", "fp8e5m2", "fp8e4m3fnuz", "fp8e5m2fnuz")
_INTEGER_OUTPUTS = ("int32", "int8", "uint8", "fp32")
SIGNATURES = (
    *("fp32", *HALF_SIGNATURES, "fp64", "tf32"),
    *(f"{operands}/{output}" for operands in ("int8", "uint8") for output in _INTEGER_OUTPUTS),
    *(f"uint8/int8/{output}/int32" for output in _INTEGER_OUTPUTS),
    *(f"{operands}/{output}" for operands in _FP8 for output in (operands, "fp16", "bf16", "fp32")),
)

EVERY_GEOMETRY: dict[str, Any] = {"direction": DIRECTIONS, "layout": "any", "rank": (1, 2, 3), "features": FEATURES}
