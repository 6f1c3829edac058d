"""A contraction as the `Contraction<Index>` of kernels/oracle/contraction.h."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

from conformance.errors import Skipped
from conformance.oracle.gpu.contraction import Contraction, Digit, Place

_DIGITS = 4
_END_BITS = 2  # the lowest field, which counts the indices that are past their ends
_WORDS = {32: 1, 64: 3}  # that hold the coordinates


class BitField(NamedTuple):
    """Where one coordinate lies among a place's bits."""

    axis: int  # of a Place
    shift: int
    bits: int
    last: int


def pack(c: Contraction) -> tuple[int, bytes]:
    """The bits that an Index needs, and the struct for such an Index."""
    digits = {
        c.a: (*c.row_digits, *c.depth_digits),
        c.b: (*c.column_digits, *c.depth_digits),
        c.out: (*c.row_digits, *c.column_digits),
    }
    fields = {role: _fields(c, role, digits[role], 32) for role in digits}
    bits = 32 if _fits_32_bits(c, fields) else 64
    if bits == 64:
        fields = {role: _fields(c, role, digits[role], 64) for role in digits}
    return bits, _struct(c, fields, bits)


def _fields(c: Contraction, role: str, digits: Sequence[Digit], word_bits: int) -> list[BitField]:
    """Only for the axes along which a place can leave the tensor. With wide words, each has one to itself."""
    fields, shift = [], _END_BITS
    for axis, size in enumerate(c.views[role].shape[3:], 1):
        low = high = c.origins[role][axis]
        for radix, moves in digits:
            if (reach := (radix - 1) * moves[role][axis]) < 0:
                low += reach
            else:
                high += reach
        if low < 0 or high >= size:
            bits = max(high, size - low).bit_length() + 1
            if bits > 64 - _END_BITS:
                raise Skipped("the reference cannot follow a window that reaches 2^61 elements past its tensor")
            fields.append(BitField(axis, shift, bits, size - 1))
            shift = shift + bits if word_bits == 32 else word_bits * len(fields)
    return fields


def _fits_32_bits(c: Contraction, fields: dict[str, list[BitField]]) -> bool:
    return (
        all(field.shift + field.bits <= 32 for role in fields for field in fields[role])
        and all(view.span <= 2**32 for view in c.views.values())
        and max(c.groups, c.rows, c.columns, c.depth) < 2**31
    )


def _struct(c: Contraction, fields: dict[str, list[BitField]], bits: int) -> bytes:
    mask, count = (1 << bits) - 1, _WORDS[bits]

    def place(role: str, offset_and_coordinates: Place) -> list[int]:
        words = [offset_and_coordinates[0]] + [0] * count
        for axis, shift, _, _ in fields[role]:
            words[1 + shift // bits] += offset_and_coordinates[axis] << shift % bits
        return words

    nowhere, words = [0] * (1 + count), []
    for first, second, origins, digits, length in (
        (c.a, c.out, place(c.a, c.origins[c.a]) + place(c.out, c.origins[c.out]), c.row_digits, c.rows),
        (c.b, c.out, place(c.b, c.origins[c.b]) + nowhere, c.column_digits, c.columns),
        (c.a, c.b, nowhere * 2, c.depth_digits, c.depth),
    ):
        words += origins
        for _, moves in digits:
            words += place(first, moves[first]) + place(second, moves[second])
        words += nowhere * 2 * (_DIGITS - len(digits))
        words += [*(digit.radix for digit in digits), *[1] * _DIGITS][: _DIGITS - 1]
        words.append(length)
    for role in (c.a, c.b, c.out):
        lasts, signs = [0] * count, [1 << _END_BITS - 1] + [0] * (count - 1)
        for _, shift, width, last in fields[role]:
            lasts[shift // bits] += last << shift % bits
            signs[shift // bits] += 1 << shift % bits + width - 1
        words += [c.views[role].strides[0], *lasts, *signs]
    words.append(c.groups)
    return array("I" if bits == 32 else "Q", [word & mask for word in words]).tobytes()
