"""Overrides: text such as `direction=fwd,dgrad post_ops=none`, which sets a matrix's keys on every problem."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from conformance.errors import InputError
from conformance.problem import Problem
from conformance.problem.keys import describe, parse_value
from conformance.sources.source import Note, Place

Overrides = Mapping[str, Sequence[str]]


def parse_overrides(text: str) -> dict[str, list[str]]:
    overrides = {}
    for term in re.sub(r"\s*([=,])\s*", r"\1", text).split():
        key, _, values = term.partition("=")
        key = key.lower().replace("-", "_")
        try:
            for value in values.split(","):
                parse_value(key, value)
        except InputError as error:
            raise InputError(f"bad override {term!r}: {error}") from None
        overrides[key] = values.split(",")
    return overrides


def override(problem: Problem, overrides: Overrides) -> Iterator[Problem | Note]:
    """The problem under each combination of the values."""
    for values in product(*overrides.values()):
        changes = dict(zip(overrides, values, strict=True))
        keys = describe(problem) | {"name": problem.name} | changes
        if changes.get("post_ops", "").lower() == "none":
            keys.pop("graph", None)
        if "pad" in changes and "pad_after" not in changes:  # as in a matrix, it is then both sides
            keys.pop("pad_after", None)
        try:
            yield Problem.of(**keys)
        except InputError as error:
            spelled = " ".join(f"{key}={value}" for key, value in changes.items())
            yield Note(Place(problem.id), f"left out: with {spelled}, {error}")
