"""Format tags and --strides, as layouts and strides."""

import re
from typing import Any

from conformance.errors import InputError
from conformance.problem import Problem, Shape
from conformance.problem.layout import strides_in_order
from conformance.problem.shape import spell
from conformance.sources.formats.statement import whole_number


def memory_keys(geometry: Problem, has_groups: bool, tags: tuple[str, str, str], strides: str) -> dict[str, Any]:
    """`any` takes the layout of the first tensor that names one, or else channels first."""
    keys: dict[str, Any] = {}
    layouts = []
    written = strides.split(":") if strides else [""] * 3
    if len(written) != 3:
        raise InputError(f"--strides takes SRC:WEI:DST, not {strides!r}")
    for role, tag, own in zip("xwy", tags, written, strict=True):
        is_grouped = role == "w" and has_groups
        shape = geometry.w.grouped_shape if is_grouped else geometry.shape(role)
        layout, steps = None, tuple(whole_number("--strides", word) for word in own.split("x") if own)
        if not steps and tag.lower() != "any":
            order = _order(tag, role, len(shape), geometry.rank)
            layout = _layout(order, geometry.rank)
            steps = () if layout else strides_in_order(shape, order)
        if steps:
            keys[f"{role}_strides"] = _ungrouped(shape, steps) if is_grouped else steps
        layouts.append(layout)
    shared = layouts[0] or layouts[2] or "nchw"
    return keys | {"layout": "/".join(layout or shared for layout in layouts)}


def _order(tag: str, role: str, count: int, rank: int) -> list[int]:
    """The axes from slowest to fastest."""
    if re.search("[0-9]", tag):
        raise InputError(f"the blocked format {tag} is not supported")
    letters, word = "abcdef"[:count], tag.lower()
    names = ("goi"[rank - count :] if role == "w" else "nc") + "dhw"[-rank:]
    filled = word.replace("x", "".join(letter for letter in letters if letter not in word))
    for alphabet, spelled in ((letters, filled), (names, word)):
        if sorted(spelled) == sorted(alphabet):
            return [alphabet.index(letter) for letter in spelled]
    raise InputError(f"the format {tag} does not fit a tensor of {count} dimensions")


def _layout(order: list[int], rank: int) -> str | None:
    *outer, channel = range(len(order) - rank)
    spatial = range(channel + 1, len(order))
    return {(*outer, channel, *spatial): "nchw", (*outer, *spatial, channel): "nhwc"}.get(tuple(order))


def _ungrouped(shape: Shape, strides: Shape) -> Shape:
    if len(strides) != len(shape):
        raise InputError(f"grouped weights take {len(shape)} strides, not {len(strides)}")
    groups, per_group = shape[:2]
    if groups > 1 and per_group == 1:
        return (strides[0], *strides[2:])
    if groups > 1 and strides[0] != per_group * strides[1]:
        raise InputError("weights whose groups do not follow on from their output channels are not supported")
    return strides[1:]


def memory_options(p: Problem) -> list[str]:
    last = "go" + "dhw"[-p.rank :] + "i" if p.groups > 1 else "axb"
    tags = {"stag": "axb", "wtag": last, "dtag": "axb"}
    own = [p.x_strides, p.w_strides, p.y_strides]
    if p.w_strides and p.groups > 1:
        own[1] = p.w.grouped_strides
    options = [
        f"--{option}={'abx' if layout == 'nchw' else tag}"
        for (option, tag), layout, strides in zip(tags.items(), p.layout, own, strict=True)
        if not strides
    ]
    if any(own):
        options.append("--strides=" + ":".join(spell(strides or ()) for strides in own))
    return options
