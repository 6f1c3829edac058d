"""YAML as a tree of text that remembers its lines. Merge keys are resolved; repeated keys and blow-ups are refused."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from conformance.sources.source import Place

DEEPEST = 32
MOST_ALIASED_VALUES = 1_000_000

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass(frozen=True, slots=True)
class Node:
    value: "str | list[Node] | dict[str, Field]"
    place: Place
    weight: int = 1  # the number of nodes below, with aliases written out
    height: int = 1


@dataclass(frozen=True, slots=True)
class Field:
    place: Place  # the key's
    node: Node


def parse_tree(text: str, origin: str) -> list[Node]:
    """The root of each document."""
    try:
        return _Composer(yaml.parse(text, _Loader), origin).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        context = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        hint = "; indent with spaces, not tabs" if re.search(r"^ *\t", text, re.MULTILINE) else ""
        raise Place(origin, line).error(f"not valid YAML: {error.problem}{context}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Place(origin, line).error(f"not valid YAML: {error.reason}") from None


class _Composer:
    """PyYAML's own composer recurses without limit, and in C that is a crash."""

    def __init__(self, events: Iterator[yaml.Event], origin: str) -> None:
        self.events = events
        self.origin = origin
        self.anchors: dict[str, Node] = {}
        self.aliased = 0

    def documents(self) -> list[Node]:
        roots = (event for event in self.events if isinstance(event, yaml.NodeEvent))
        return [self._node(event, 1) for event in roots]

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        place = Place(self.origin, event.start_mark.line + 1 if event.start_mark else 0)
        if isinstance(event, yaml.AliasEvent):
            node = self._alias(str(event.anchor), place)
            _check_depth(depth + node.height - 1, place)
            return node
        _check_depth(depth, place)
        node = (
            Node(event.value, place) if isinstance(event, yaml.ScalarEvent) else self._collection(event, place, depth)
        )
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _alias(self, anchor: str, place: Place) -> Node:
        if anchor not in self.anchors:
            raise place.error(f"*{anchor} refers to no anchor that is complete by this point")
        self.aliased += self.anchors[anchor].weight
        if self.aliased > MOST_ALIASED_VALUES:
            raise place.error(f"aliases expand to more than the limit of {MOST_ALIASED_VALUES:,} values")
        return self.anchors[anchor]

    def _collection(self, start: yaml.NodeEvent, place: Place, depth: int) -> Node:
        children = []
        while isinstance(event := next(self.events), yaml.NodeEvent):
            children.append(self._node(event, depth + 1))
        value = children if isinstance(start, yaml.SequenceStartEvent) else _mapping(children)
        weight = 1 + sum(child.weight for child in children)
        return Node(value, place, weight, 1 + max((child.height for child in children), default=0))


def _check_depth(depth: int, place: Place) -> None:
    if depth > DEEPEST:
        raise place.error(f"nested deeper than the limit of {DEEPEST} levels")


def _mapping(children: list[Node]) -> dict[str, Field]:
    fields: dict[str, Field] = {}
    for key_node, node in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key_node.value, str):
            raise key_node.place.error("a key must be a plain word")
        key = key_node.value.strip().lower().replace("-", "_")
        if key in fields:
            raise key_node.place.error(f"the key {key!r} is repeated; it first stands on line {fields[key].place.line}")
        fields[key] = Field(key_node.place, node)
    if merge := fields.pop("<<", None):
        for node in merge.node.value if isinstance(merge.node.value, list) else [merge.node]:
            if not isinstance(node.value, dict):
                raise merge.place.error("<< takes a mapping, or a list of mappings")
            fields = node.value | fields
    return fields
