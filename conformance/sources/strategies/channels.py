"""Groups and channels."""

import math
from collections.abc import Mapping
from typing import Any

from conformance.sources.strategies.choices import Choices, weighted
from conformance.sources.strategies.counts import CHANNELS, GROUPS, Room

_GROUPINGS: tuple[Any, ...] = weighted((11, 1), (4, "grouped"), (3, "depthwise"), (2, "multiplier"))


def draw_channels(choose: Choices, room: Room, pins: Mapping[str, Any]) -> dict[str, int]:
    """`groups`, `c` and `k`. A pin is a value that is already settled."""
    grouping = pins.get("groups") or choose.pick(_GROUPINGS)
    groups = grouping if isinstance(grouping, int) else _groups(choose, room, grouping, pins)
    per_group = {key: max(pins[key] // groups, 1) for key in "ck" if key in pins}
    if grouping == "depthwise":
        per_group = {"c": 1, "k": 1} | per_group
    elif grouping == "multiplier":
        per_group = {"c": 1} | per_group
    elif not per_group and choose.one_in(5):
        per_group = dict.fromkeys("ck", room.count(CHANNELS, times=2))
    for key in choose.shuffled("ck"):
        if key not in per_group:
            per_group[key] = room.count(CHANNELS)
    return {"groups": groups, "c": groups * per_group["c"], "k": groups * per_group["k"]}


def _groups(choose: Choices, room: Room, grouping: str, pins: Mapping[str, Any]) -> int:
    common = math.gcd(pins.get("c", 0), pins.get("k", 0))
    if not common:
        return room.count(GROUPS if grouping == "grouped" else CHANNELS)
    if grouping == "grouped" or (grouping == "multiplier" and "c" not in pins):
        return choose.pick([groups for groups in range(1, min(common, 64) + 1) if common % groups == 0])
    return common
