"""Shrinks a failing problem, or a failing sequence of them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, takewhile

from conformance.fuzz.edits import Changes, edited, with_axes
from conformance.fuzz.simpler import complexity, moves
from conformance.fuzz.workers import Problems
from conformance.problem import Problem, Scope

# Runs candidates in order, and returns the first that fails, cut off after the problem that failed.
FirstFailing = Callable[[Iterable[Problems]], Problems | None]


def shrink(start: Problems, scope: Scope, first_failing: FirstFailing) -> Problems:
    """Takes each step for as long as it helps, and goes round the steps until none does."""
    best, tried = start, {start}

    def untried(candidates: Iterable[Problems]) -> Iterator[Problems]:
        return (each for each in candidates if each not in tried and _size(each, scope) < _size(best, scope))

    def is_not_best(candidate: Problems) -> bool:
        return candidate[: len(best)] != best

    index = in_vain = 0
    while in_vain < len(steps := _steps(best, scope)):
        candidates = list(dict.fromkeys(untried(steps[index % len(steps)])))
        if smaller := first_failing(candidates):
            best, in_vain = smaller, 0
            tried.update(takewhile(is_not_best, candidates))
        else:
            tried.update(candidates)
            index, in_vain = index + 1, in_vain + 1
    return best


def _size(problems: Problems, scope: Scope) -> tuple[object, ...]:
    return (len(problems), *(complexity(p, scope) for p in reversed(problems)))


def _steps(problems: Problems, scope: Scope) -> list[Iterable[Problems]]:
    steps: list[Iterable[Problems]] = [_shorter(problems), _other_axes(problems, scope)]
    for leader in reversed(problems[-3:]):
        steps += [_together(problems, leader, move, scope) for move in moves(leader, scope)]
    return steps


def _shorter(problems: Problems) -> Iterator[Problems]:
    """Leaves out runs of the earlier problems, the longest first."""
    earlier = run = len(problems) - 1
    while run:
        yield from (problems[:start] + problems[min(start + run, earlier) :] for start in range(0, earlier, run))
        run //= 2


def _other_axes(problems: Problems, scope: Scope) -> Iterator[Problems]:
    """Fewer spatial axes, or the same in reverse."""
    rank = problems[-1].rank
    orders = [kept for fewer in range(1, rank) for kept in combinations(reversed(range(rank)), fewer)]
    for order in (*map(sorted, orders), list(reversed(range(rank)))):
        yield from _whole(edited(p, with_axes(p, order), scope) if p.rank == rank else p for p in problems)


def _together(problems: Problems, leader: Problem, move: Iterable[Changes], scope: Scope) -> Iterator[Problems]:
    """A field changes in every problem that agrees with the leader on it, so that they stay alike."""
    for changes in move:
        shares = (
            {key: value for key, value in changes.items() if getattr(p, key) == getattr(leader, key)} for p in problems
        )
        yield from _whole(
            edited(p, share, scope) if p.rank == leader.rank else p for p, share in zip(problems, shares, strict=True)
        )


def _whole(problems: Iterable[Problem | None]) -> list[Problems]:
    """The sequence, unless one of its problems could not be changed."""
    members = list(problems)
    return [tuple(filter(None, members))] if all(members) else []
