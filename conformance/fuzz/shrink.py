"""Shrinks a failing problem, or a failing sequence of them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, count

from conformance.fuzz.edits import Changes, edited, with_axes
from conformance.fuzz.simpler import complexity, moves
from conformance.fuzz.workers import Problems
from conformance.problem import Problem, Scope

# Runs candidates in order, and returns the first that fails, cut off after the problem that failed.
FirstFailing = Callable[[Iterable[Problems]], Problems | None]


def shrink(start: Problems, scope: Scope, first_failing: FirstFailing) -> Problems:
    """Makes each move for as long as it helps, and sweeps over them all until none does."""
    best, tried = start, {start}

    def is_worth_trying(candidate: Problems) -> bool:
        is_worth = candidate not in tried and _size(candidate, scope) < _size(best, scope)
        tried.update([candidate] if is_worth else [])
        return is_worth

    while True:
        before = best
        for index in count():
            while index < len(steps := _steps(best, scope)):
                if not (smaller := first_failing(filter(is_worth_trying, steps[index]))):
                    break
                best = smaller
            else:
                break
        if best == before:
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
