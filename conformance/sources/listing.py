"""The distinct problems of several sources, made afresh on each pass so that none need be kept."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from conformance.problem import Problem
from conformance.sources.override import Overrides, override
from conformance.sources.selector import Selector
from conformance.sources.source import Note, Source
from conformance.words import counted


@dataclass
class _Tally:
    kept: int = 0
    repeats: int = 0
    deselected: int = 0
    lines: defaultdict[tuple[str, str], set[int]] = field(default_factory=lambda: defaultdict(set))

    def add(self, note: Note) -> None:
        self.lines[note.place.origin, note.text].add(note.place.line)

    def notes(self) -> list[str]:
        notes = [f"{origin}{_spell_lines(lines - {0})}: {text}" for (origin, text), lines in self.lines.items()]
        if self.repeats:
            notes.append(f"merged {counted(self.repeats, 'repeat')}")
        if self.deselected:
            notes.append(f"the selector left out {self.deselected:,} of {self.kept + self.deselected:,} problems")
        return notes


class Listing:
    """Iterates in the same order every time. `len()` and `notes` cost a pass, unless one has been completed."""

    def __init__(self, sources: Sequence[Source], overrides: Overrides, selector: Selector | None) -> None:
        self._sources = sources
        self._overrides = overrides
        self._selector = selector
        self._tally: _Tally | None = None

    def __iter__(self) -> Iterator[Problem]:
        tally = _Tally()
        seen: set[int] = set()  # 64-bit hashes: among a million ids, two collide once in 37 million runs
        for item in self._items():
            if isinstance(item, Note):
                tally.add(item)
            elif (digest := hash(item.id)) in seen:
                tally.repeats += 1
            else:
                seen.add(digest)
                if self._selector is None or self._selector(item):
                    tally.kept += 1
                    yield item
                else:
                    tally.deselected += 1
        self._tally = tally

    def __len__(self) -> int:
        return self._counted().kept

    @property
    def notes(self) -> list[str]:
        """Lines to show: dropped combinations, input that is not supported, merged repeats."""
        return self._counted().notes()

    def _counted(self) -> _Tally:
        while self._tally is None:
            for _ in self:
                pass
        return self._tally

    def _items(self) -> Iterator[Problem | Note]:
        for item in chain.from_iterable(self._sources):
            if self._overrides and isinstance(item, Problem):
                yield from override(item, self._overrides)
            else:
                yield item


def _spell_lines(lines: set[int]) -> str:
    """`:3,7-9` for the lines 3, 7, 8 and 9."""
    firsts = sorted(line for line in lines if line - 1 not in lines)
    lasts = sorted(line for line in lines if line + 1 not in lines)
    runs = (f"{first}-{last}" if first < last else str(first) for first, last in zip(firsts, lasts, strict=True))
    return f":{','.join(runs)}" if lines else ""
