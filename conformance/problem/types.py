"""Element types, and the signature that gives one to each tensor and to the accumulator."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from conformance.errors import InputError, unknown

OUTPUT_ROLE = {"fwd": "y", "dgrad": "x", "wgrad": "w", "bgrad": "w"}
DIRECTIONS = tuple(OUTPUT_ROLE)


@dataclass(frozen=True)
class ElementType:
    name: str
    dtype: np.dtype[Any] = field(compare=False, repr=False)
    ctype: str = field(compare=False, repr=False)
    precision: int = field(compare=False, repr=False)  # bits of the significand, or of an integer's magnitude
    min: float = field(compare=False, repr=False)
    max: float = field(compare=False, repr=False)
    smallest_normal: float = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return parse_type, (self.name,)

    @property
    def nbytes(self) -> int:
        return self.dtype.itemsize

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "iu"

    @property
    def unit_roundoff(self) -> float:
        return 0.0 if self.is_integer else 2.0**-self.precision

    def round(self, values: ArrayLike) -> NDArray[np.float64]:
        """Rounds once, to nearest even. Integers saturate; past their range, floats become infinite."""
        values = np.asarray(values, np.float64)
        if self.is_integer:
            return np.clip(np.rint(values), self.min, self.max)
        with np.errstate(over="ignore", invalid="ignore"):
            if self.dtype.type in (np.float64, np.float32):
                return values.astype(self.dtype).astype(np.float64)
            # ml_dtypes narrows through fp32, which would round twice.
            _, exponent = np.frexp(np.maximum(np.abs(values), self.smallest_normal))
            spacing = np.ldexp(1.0, exponent - self.precision)
            rounded = np.rint(values / spacing) * spacing
            return np.where(np.abs(rounded) > self.max, rounded * np.inf, rounded)


def _floating(name: str, scalar: Any, ctype: str) -> ElementType:
    info = ml_dtypes.finfo(scalar)
    largest = float(info.max)
    return ElementType(name, np.dtype(scalar), ctype, info.nmant + 1, -largest, largest, float(info.smallest_normal))


def _integer(name: str, ctype: str) -> ElementType:
    info = np.iinfo(name)
    return ElementType(name, np.dtype(name), ctype, info.max.bit_length(), info.min, info.max, 1)


FP64 = _floating("fp64", np.float64, "double")
FP32 = _floating("fp32", np.float32, "float")
FP16 = _floating("fp16", np.float16, "__half")
BF16 = _floating("bf16", ml_dtypes.bfloat16, "__hip_bfloat16")
E4M3 = _floating("fp8e4m3", ml_dtypes.float8_e4m3fn, "__hip_fp8_e4m3")
E5M2 = _floating("fp8e5m2", ml_dtypes.float8_e5m2, "__hip_fp8_e5m2")
E4M3_FNUZ = _floating("fp8e4m3fnuz", ml_dtypes.float8_e4m3fnuz, "__hip_fp8_e4m3_fnuz")
E5M2_FNUZ = _floating("fp8e5m2fnuz", ml_dtypes.float8_e5m2fnuz, "__hip_fp8_e5m2_fnuz")
INT32 = _integer("int32", "int")
INT8 = _integer("int8", "signed char")
UINT8 = _integer("uint8", "unsigned char")
# An accumulator only: it sums in fp32, and may first cut both operands to 11 bits.
TF32 = _floating("tf32", np.float32, "float")

TYPES = {t.name: t for t in (FP64, FP32, TF32, FP16, BF16, E4M3, E5M2, E4M3_FNUZ, E5M2_FNUZ, INT32, INT8, UINT8)}
_SPELLINGS = {
    FP64: "f64 float64 double",
    FP32: "f32 float32 float single",
    TF32: "xf32",
    FP16: "f16 float16 half",
    BF16: "bfp16 bfloat16",
    E4M3: "e4m3 fp8_e4m3 f8_e4m3 float8_e4m3fn",
    E5M2: "e5m2 fp8_e5m2 f8_e5m2 float8_e5m2",
    E4M3_FNUZ: "e4m3fnuz fp8_e4m3_fnuz float8_e4m3fnuz",
    E5M2_FNUZ: "e5m2fnuz fp8_e5m2_fnuz float8_e5m2fnuz",
    INT32: "s32 i32",
    INT8: "s8 i8",
    UINT8: "u8",
}
TYPE_WORDS = TYPES | {word: t for t, words in _SPELLINGS.items() for word in words.split()}


def parse_type(text: str) -> ElementType:
    try:
        return TYPE_WORDS[text.strip().lower()]
    except KeyError:
        raise unknown("type", text, TYPES) from None


class Signature(NamedTuple):
    x: ElementType
    w: ElementType
    y: ElementType
    accumulator: ElementType

    def __str__(self) -> str:
        return _spell(self)

    @staticmethod
    def parse(text: str, direction: str = "fwd") -> "Signature":
        """Reads four types; or two, for the direction's inputs and its output; or one, for all three tensors."""
        return _parse_signature(text, direction)


def default_accumulator(operand: ElementType) -> ElementType:
    if operand.is_integer:
        return INT32
    return operand if operand in (FP64, TF32) else FP32


@cache
def _parse_signature(text: str, direction: str) -> Signature:
    types = [parse_type(word) for word in re.split("[/.]", text)]
    if len(types) == 4:
        if TF32 in types[:3]:
            raise InputError(f"tf32 is no tensor type, in {text!r}; write tf32 alone, or fp32/fp32/fp32/tf32")
        return Signature(*types)
    if len(types) > 2:
        raise InputError(f"a signature has one, two or four types, not {len(types)}: {text!r}")
    operand, output = (FP32 if t == TF32 else t for t in (types[0], types[-1]))
    x, w, y = (output if role == OUTPUT_ROLE[direction] else operand for role in "xwy")
    return Signature(x, w, y, default_accumulator(types[0]))


@cache
def _spell(signature: Signature) -> str:
    for word in (signature.x.name, TF32.name):
        if signature == Signature.parse(word):
            return word
    return "/".join(t.name for t in signature)
