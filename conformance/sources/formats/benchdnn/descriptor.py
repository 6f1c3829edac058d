"""A descriptor, such as `mb2ic16ih7oc16oh7kh3ph1n"name"`: the geometry of one convolution."""

import re
from typing import Any, NamedTuple

from conformance.errors import InputError
from conformance.problem import Problem
from conformance.problem.keys import parse_value
from conformance.problem.shape import spell

_PAIR = re.compile("(g|mb|ic|oc|[iokspd][dhw])([0-9]{1,18})_*")
# benchdnn works out the least padding after that gives the output. Where ours is more, the name keeps it.
_PAD_AFTER = "pad_after:"


class _Axis(NamedTuple):
    size: int
    filter: int
    stride: int
    dilation: int
    pad: int
    pad_after: int


def is_descriptor(word: str) -> bool:
    """Whether the word is meant as one, even if it is wrong."""
    return re.match("_*(?:(?:g|mb|ic|oc|[iokspd][dhw])-?[0-9]+_*){2}", word.lower()) is not None


def read_descriptor(word: str) -> dict[str, Any]:
    """A matrix's keys. `groups` is there only if it is written, since that gives the weights an axis."""
    values, name = _pairs(word)
    for key in ("ic", "oc"):
        if key not in values:
            raise InputError(f"the descriptor needs {key}")
    written = {letter: _axis(values, letter) for letter in "dhw" if _is_written(values, letter)}
    letters = "".join(written)
    if letters not in ("d", "h", "w", "hw", "dhw"):
        raise InputError("the descriptor needs sizes for w, for h, for d, for h and w, or for all three")
    axes = list(written.values()) * {"d": 3, "h": 2}.get(letters, 1)
    keys: dict[str, Any] = dict(zip(_Axis._fields, zip(*axes, strict=True), strict=True))
    keys |= {"n": values.get("mb", 2), "c": values["ic"], "k": values["oc"]}
    if "g" in values:
        keys["groups"] = values["g"]
    if not name.startswith(_PAD_AFTER):
        return keys | {"name": name}
    padded = keys | {"pad_after": parse_value("pad_after", name.removeprefix(_PAD_AFTER))}
    return padded if Problem.of(**padded).out == Problem.of(**keys).out else keys


def _pairs(word: str) -> tuple[dict[str, int], str]:
    values, at = {}, len(word) - len(word.lstrip("_"))
    while match := _PAIR.match(word.lower(), at):
        values[match[1]], at = int(match[2]), match.end()
    if word[at : at + 1].lower() not in ("", "n"):
        raise InputError(f"cannot read the descriptor from {word[at:]!r} on")
    return values, word[at + 1 :].strip("\"'")


def _is_written(values: dict[str, int], letter: str) -> bool:
    return any(values.get(key + letter) for key in "iokpd") or values.get("s" + letter, 1) != 1


def _axis(values: dict[str, int], letter: str) -> _Axis:
    size, out, taps, gaps = (values.get(key + letter, 0) for key in "iokd")
    stride, pad = values.get("s" + letter, 1), values.get("p" + letter)
    for key, value in (("i", size), ("k", taps), ("s", stride)):
        if not value:
            raise InputError(f"the descriptor needs {key}{letter} above 0")
    reach = (taps - 1) * (gaps + 1) + 1
    if not out:
        pad = pad or 0
        out = _divide(size - reach + 2 * pad, stride) + 1
    total = (out - 1) * stride + reach - size
    before = _divide(total, 2) if pad is None else pad
    if out < 1:
        raise InputError("the output is empty: the filter reaches past the padded input")
    # Less than a stride of negative padding after drops only elements that no window reaches.
    if before < 0 or total - before <= -stride:
        raise InputError("negative padding, which crops the input, is not supported")
    return _Axis(size, taps, stride, gaps + 1, before, max(total - before, 0))


def _divide(numerator: int, denominator: int) -> int:
    """Toward zero, as in C."""
    return numerator // denominator if numerator >= 0 else -(-numerator // denominator)


def write_descriptor(p: Problem) -> str:
    parts = [f"g{p.groups}mb{p.n}" if p.groups > 1 else f"mb{p.n}", f"ic{p.c}oc{p.k}"]
    axes = zip(p.size, p.out, p.filter, p.stride, [step - 1 for step in p.dilation], p.pad_before, strict=True)
    for letter, values in zip("dhw"[-p.rank :], axes, strict=True):
        parts.append("".join(f"{key}{letter}{value}" for key, value in zip("ioksdp", values, strict=True)))
    word = "_".join(parts)
    return word if read_descriptor(word)["pad_after"] == p.pad_after else f"{word}_n{_PAD_AFTER}{spell(p.pad_after)}"
