"""Ids: one shell-safe string that spells a problem in full. Stored ids must mean the same in every release."""

from __future__ import annotations

import re
from operator import attrgetter
from typing import TYPE_CHECKING

from conformance.errors import InputError
from conformance.problem.keys import describe

if TYPE_CHECKING:
    from conformance.problem.problem import Problem

_CHANNELS = re.compile(r"n(?P<n>\d+)c(?P<c>\d+)k(?P<k>\d+)(?:g(?P<groups>\d+))?")
# The parts after the channels, in their order, by key. A flag's prefix is the whole part.
_PREFIXES = {
    "size": "i",
    "filter": "f",
    "stride": "s",
    "dilation": "d",
    "pad": "p",
    "pad_after": "q",
    "transposed": "transposed",
    "output_pad": "o",
    "flipped": "flipped",
    "x_strides": "xs",
    "w_strides": "ws",
    "y_strides": "ys",
    "offset": "off",
    "post_ops": "post.",
    "graph": "",
}
_FLAGS = ("transposed", "flipped")
_VALUES = {"post_ops": ".+", "graph": "linked.*"} | dict.fromkeys(_FLAGS, "")
_EXAMPLE = "fwd-fp32-nchw-n1c3k6-i8x8-f3x3-p1x1"

# A matrix meets each tail under many heads, so tails are kept, by the fields that they spell.
_FIELD_OF_KEY = {"pad": "pad_before", "offset": "offsets", "graph": "link"}
_tail_fields = attrgetter(*(_FIELD_OF_KEY.get(key, key) for key in _PREFIXES))
_tails: dict[object, str] = {}
_MOST_TAILS = 4096


def spell_id(p: Problem) -> str:
    channels = f"n{p.n}c{p.c}k{p.k}" + (f"g{p.groups}" if p.groups > 1 else "")
    head = f"{p.direction}-{p.signature}-{p.layout}-{channels}".replace("/", ".")
    if not (tail := _tails.get(key := _tail_fields(p))):
        if len(_tails) >= _MOST_TAILS:
            _tails.clear()
        tail = _tails[key] = _spell_tail(p)
    return f"{head}-{tail}"


def _spell_tail(p: Problem) -> str:
    keys = describe(p)
    return "-".join(prefix + ("" if key in _FLAGS else keys[key]) for key, prefix in _PREFIXES.items() if key in keys)


def keys_of_id(id: str) -> dict[str, str]:
    parts = id.strip().lower().split("-")
    if len(parts) < 4 or not (channels := _CHANNELS.fullmatch(parts[3])):
        raise InputError(f"an id looks like {_EXAMPLE}")
    keys = dict(zip(("direction", "signature", "layout"), parts, strict=False)) | channels.groupdict("1")
    for part in parts[4:]:
        key, value = _read_part(part)
        if key in keys:
            raise InputError(f"{key} is given twice")
        keys[key] = value
    return keys


def _read_part(part: str) -> tuple[str, str]:
    for key, prefix in _PREFIXES.items():
        if match := re.fullmatch(f"{re.escape(prefix)}({_VALUES.get(key, '[0-9][0-9x]*')})", part):
            return key, match[1] or "true"
    raise InputError(f"cannot read the part {part!r}")
