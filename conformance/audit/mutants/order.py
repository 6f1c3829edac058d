"""The problems of the bundled matrices that a mutant meets, in order. They are chosen blind to every mutant."""

import random
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from conformance.audit.course import cost, course_of
from conformance.audit.mutants.hosts import Host, bundled
from conformance.problem import Problem, Signature

_MATRICES = ("standard", "types", "fused")
_SMALL = 300_000  # the cost of a problem that takes the emulator up to a tenth of a second
_MODERATE = 2_000_000  # up to a second
_DRAWN = 1000


def short_course(host: Host) -> list[Problem]:
    return [p for p in varied_course(host) if cost(p) <= _SMALL]


@cache
def long_course(host: Host) -> list[Problem]:
    """It ends with small problems at random, for what needs several traits at once."""
    varied = [p for p in varied_course(host) if cost(p) <= _MODERATE]
    small = [p for p in _problems(replace(host, signatures=host.signatures[:1])) if cost(p) <= _SMALL]
    drawn = random.Random(0).sample(small, min(_DRAWN, len(small)))
    return list(dict.fromkeys([*varied, *drawn]))


@cache
def varied_course(host: Host) -> list[Problem]:
    """Cheapest first, each problem that has a trait which no cheaper one has."""
    course, seen = [], set[Hashable]()
    for p in _problems(host):
        if new := set(_traits(p)) - seen:
            seen |= new
            course.append(p)
    return course


def _problems(host: Host) -> list[Problem]:
    scope = bundled(host.engines[0]).scope
    wanted = {Signature.parse(word, "fwd") for word in host.signatures}
    return course_of(replace(scope, signatures=tuple(s for s in scope.signatures if s[1] in wanted)), *_MATRICES)


def _traits(p: Problem) -> Iterator[Hashable]:
    counts = (p.n, p.c // p.groups, p.k // p.groups, p.groups)
    keys: list[Sequence[int]] = [counts, p.size, p.filter, p.stride, p.dilation, p.pad_before, p.pad_after]
    for key, values in enumerate(keys):
        yield from ((p.direction, key, axis, _magnitude(value)) for axis, value in enumerate(reversed(values)))
    yield p.direction, p.signature, _magnitude(p.plain.reduction)
    yield p.direction, p.stride, p.dilation
    yield from ((bool(p.post_ops), p.link is None, key, _magnitude(count)) for key, count in enumerate(counts))
    yield p.layout
    yield p.transposed, p.flipped, bool(p.x_strides), bool(p.w_strides), bool(p.y_strides), any(p.offsets)
    yield from ((p.signature, op.kind, p.link is None) for op in p.post_ops)


def _magnitude(value: int) -> int:
    """Tells apart 0, 1, 2 to 7, 8 to 31, and so on."""
    return value and 1 + value.bit_length() // 2
