"""A script's judge. It shares no code with the oracle, so a script that fails confirms the oracle's finding."""

from dataclasses import dataclass
from typing import Any

import numpy as np


def convolve(wanted: str, x: Any, w: Any, y: Any, groups: int, stride: Any, dilation: Any, pad: Any) -> Any:
    """y[n, k, o] = sum of x[n, c, o * stride + t * dilation - pad] * w[k, c, t], or a gradient. `wanted` is zeros."""
    result = {"x": x, "w": w, "y": y}[wanted]
    x, y = (array.reshape(len(array), groups, -1, *array.shape[2:]) for array in (x, y))
    w, axes = w.reshape(groups, -1, *w.shape[1:]), "dhw"[: len(stride)]
    for tap in np.ndindex(w.shape[3:]):
        reads = [np.arange(o) * stride[i] + tap[i] * dilation[i] - pad[i] for i, o in enumerate(y.shape[3:])]
        inside = [np.flatnonzero((at >= 0) & (at < size)) for at, size in zip(reads, x.shape[3:], strict=True)]
        xs, ys = (..., *np.ix_(*map(np.take, reads, inside))), (..., *np.ix_(*inside))
        if wanted == "y":
            y[ys] += np.einsum(f"ngc{axes},gkc->ngk{axes}", x[xs], w[..., *tap], optimize=True)
        elif wanted == "x":
            x[xs] += np.einsum(f"ngk{axes},gkc->ngc{axes}", y[ys], w[..., *tap], optimize=True)
        else:
            w[..., *tap] = np.einsum(f"ngc{axes},ngk{axes}->gkc", x[xs], y[ys], optimize=True)
    return result


@dataclass
class Judge:
    """Sums of small integers must be exact. Others may err by the accumulator's rounding, in any order."""

    operands: tuple
    total: Any  # the float64 sum, from the operands
    terms: int  # the most in one sum
    bits: int  # the accumulator's precision
    finish: Any = None  # the post-ops
    liberty: float = 0.0  # error that a contract allows, as a share of the largest sum
    tf32: bool = False  # whether operands may be cut to 11 bits

    def fault(self, t: dict, got: Any, fill: str, arrays: Any, type: str) -> str | None:
        operands = [t[name] for name in self.operands]
        y, n = self.total(*operands), self.total(*(np.sign(a) ** 2 for a in operands)) + 1
        scale = np.abs(y) + np.sqrt(self.total(*(a * a for a in operands))) + np.abs(t.get("bias", 0))
        largest_product = {"integers": 4, "ties": 2048}.get(fill, np.inf)  # in units of the smallest
        is_exact = "int" in type or largest_product * self.terms < 2**self.bits
        rounding = 2.0**-self.bits * (16 + 8 * n**0.5 + n) + self.tf32 * 2.0**-7
        error = self.liberty * scale.max() + (not is_exact) * rounding * scale
        ends = np.array([y - error, y, y + error])
        if self.finish:
            ends = self.finish(ends, t)
            y, slack = ends[1].copy(), 2.0 ** (6 - min(self.bits, 24)) * (np.abs(ends[1]) + scale + 1)
            ends = np.array([ends.min(0) - slack, ends.max(0) + slack])
        if "int" in type:
            ends = np.rint(ends).clip(np.iinfo(type).min, np.iinfo(type).max)
        low, high = arrays.download(arrays.upload(ends[[0, -1]], type))  # rounded to the output's type
        wrong = np.argwhere(~((low <= got) & (got <= high)) & np.isfinite(low + high))
        if not len(wrong):
            return None
        at = tuple(wrong[0].tolist())
        return f"{len(wrong)} of {got.size} elements are wrong; {list(at)} is {got[at]}, not {y[at]}"
