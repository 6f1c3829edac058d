"""Probes: the data of one run, and the bound of each output.

No single tolerance can judge a convolution, so each problem gets several probes. A recipe (recipes.py) says what kind
of values go into the two operands. It is sized and scaled to the problem (fitting.py), carried through the post-ops
(post_ops.py), and here given the keys from which its values are hashed.
"""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from conformance.oracle.bounds import Arithmetic, Bound
from conformance.oracle.fills import Fill
from conformance.oracle.probes.fitting import Fitter, UnseededProbe
from conformance.oracle.probes.footprints import partner
from conformance.oracle.probes.recipes import Recipe, recipes
from conformance.oracle.protocol import JudgeOptions
from conformance.problem import Problem

_FEWEST_FOR_A_ZERO = 8  # elements; with fewer, a zero would blind too much of the probe
_FITTED: dict[Hashable, list[UnseededProbe]] = {}
_SEEDED: dict[Hashable, tuple[list[UnseededProbe], list["Probe"]]] = {}

Item = TypeVar("Item")


@dataclass(frozen=True)
class Probe:
    name: str
    fills: Mapping[str, Fill]  # by input
    bounds: Mapping[str, Bound]  # by output
    exact: bool = False  # whether every run must give the same bits
    certain: bool = True  # False when a correct engine only probably passes, so that a failure must be bisected
    recipe: Recipe | None = field(default=None, compare=False)


def geometry(problem: Problem) -> str:
    """Everything that the sum depends on, which leaves out the layout."""
    p = problem
    window = (p.size, p.filter, p.stride, p.dilation, p.pad_before, p.pad_after, p.output_pad)
    mode = "" if p.pad_mode == "zeros" else p.pad_mode
    return f"{p.direction} {p.signature} {p.n, p.c, p.k, p.groups, *window, p.transposed, p.flipped}{mode}"


def key(*words: object) -> int:
    return int.from_bytes(hashlib.blake2b(" ".join(map(str, words)).encode(), digest_size=8).digest())


def _cached(cache: dict[Hashable, Item], key: Hashable, most: int, make: Callable[[], Item]) -> Item:
    """Drops what was used the longest ago."""
    item = cache[key] = cache.pop(key, None) or make()
    if len(cache) > most:
        del cache[next(iter(cache))]
    return item


class Probes:
    """The probes of one problem under some options."""

    def __init__(self, problem: Problem, options: JudgeOptions) -> None:
        self._problem, self._options = problem, options
        self._arithmetic = Arithmetic.of(problem, options.contracts)
        self._key = key(options.seed, geometry(problem))

    def __iter__(self) -> Iterator[tuple[Recipe, Probe]]:
        """Each is seeded when it is first asked for, and kept for the layouts, variants and engines that follow."""
        p = self._problem
        alike = (self._key, p.post_ops, p.link, p.scales, p.zero_points, self._arithmetic, self._options.extra_probes)
        unseeded, seeded = _cached(_SEEDED, alike, 16, lambda: (self._unseeded(), []))
        for index, each in enumerate(unseeded):
            if index == len(seeded):
                seeded.append(self._seeded(each))
            yield each.recipe, seeded[index]

    @cached_property
    def _fitter(self) -> Fitter:
        return Fitter(self._problem, self._arithmetic)

    def of(self, recipe: Recipe) -> Probe | None:
        unseeded = self._fitter.fit(recipe)
        return self._seeded(unseeded) if unseeded else None

    def _unseeded(self) -> list[UnseededProbe]:
        """Fitting takes longer than a small problem's runs on a GPU, and many problems share its outcome."""
        extra = self._options.extra_probes
        fitted = map(self._fitter.fit, recipes(self._problem, self._arithmetic, extra))
        return _cached(_FITTED, (self._fitter.cache_key(), extra), 2048, lambda: [each for each in fitted if each])

    def _seeded(self, unseeded: UnseededProbe) -> Probe:
        recipe = unseeded.recipe
        shared = key(self._key, recipe.name, recipe.round, recipe.shift_bits < 0)
        planted = dict(zip(unseeded.fills, recipe.planted, strict=False))
        fills: dict[str, Fill] = {}
        for name, fill in unseeded.fills.items():
            own = key(shared, name)
            plant = self._plant(name, planted[name], own) if name in planted else ()
            if unseeded.special and not fills:
                at = self._fitter.sites[: len(recipe.special)]
                if len(unseeded.special) > len(at):
                    at += (partner(self._problem, at[-1]),)
                plant = tuple(zip(at, unseeded.special, strict=False))
            elif recipe.second_special and len(fills) == 1:
                pairs = zip(self._fitter.second_sites.indices, recipe.second_special, strict=False)
                plant = tuple((index, value) for indices, value in pairs for index in indices)
            fills[name] = fill.replace(key=own, shared_key=shared, planted=plant)
        exact = recipe.exact and self._arithmetic.is_exact
        return Probe(recipe.name, fills, unseeded.bounds, exact, unseeded.certain, recipe)

    def _plant(self, name: str, value: float, own_key: int) -> tuple[tuple[int, float], ...]:
        elements = self._problem.inputs[name].elements
        return ((own_key % elements, value),) if value or elements >= _FEWEST_FOR_A_ZERO else ()
