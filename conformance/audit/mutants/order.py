"""The order in which mutants meet the bundled matrices. It knows nothing of any mutant."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from conformance.audit.course import cost, course_of
from conformance.audit.mutants.hosts import Host, bundled
from conformance.problem import Problem, Signature

_MATRICES = ("standard", "types", "fused")
_SMALL = 300_000  # the cost of a problem that the emulator runs in a tenth of a second


@cache
def course_for(host: Host, with_large: bool) -> list[Problem]:
    """Cheapest first, the problems that show a trait which no cheaper one has."""
    scope = bundled(host.engines[0]).scope
    wanted = {Signature.parse(word, "fwd") for word in host.signatures}
    scope = replace(scope, signatures=tuple(each for each in scope.signatures if each[1] in wanted))
    course, seen = [], set[Hashable]()
    for p in course_of(scope, *_MATRICES):
        if cost(p) > _SMALL and not with_large:
            break
        if new := set(_traits(p)) - seen:
            seen |= new
            course.append(p)
    return course


def _traits(p: Problem) -> Iterator[Hashable]:
    """The magnitude of each number, by direction; the layouts; and each post-op, by signature."""
    counts = (p.n, p.c // p.groups, p.k // p.groups, p.groups)
    numbers: list[Sequence[int]] = [counts, p.size, p.filter, p.stride, p.dilation, p.pad_before, p.pad_after]
    for key, values in enumerate(numbers):
        yield from ((p.direction, key, axis, _magnitude(value)) for axis, value in enumerate(reversed(values)))
    yield p.direction, p.signature
    yield p.layout
    yield p.transposed, p.flipped, bool(p.x_strides), bool(p.w_strides), bool(p.y_strides), any(p.offsets)
    yield from ((p.signature, op.kind, p.link is None) for op in p.post_ops)


def _magnitude(value: int) -> int:
    """0, 1, 2 to 7, 8 to 31, and so on."""
    return value and 1 + value.bit_length() // 2
