"""One source that holds every mutant of a file, so that one compile serves them all.

`a < b` becomes `(is_mutant(7) ? a <= b : a < b)`, and each kernel takes the mutant's number as its first argument.
"""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from conformance.audit.mutants.operators import Mutation, mutations_of
from conformance.audit.mutants.source import Span
from conformance.devices.cache import cached
from conformance.resources import KERNELS

UNMUTATED = -1

_SUPPORT = Path(__file__).with_name("mutant.h")
_KERNEL_HEAD = re.compile(r"(__global__ void (?:__launch_bounds__\(.*?\) )?\w+\()(.*\{)")


def schema_of(text: str, mutations: Sequence[Mutation]) -> str:
    """A mutant's number is its index."""
    numbered = sorted(enumerate(mutations), key=lambda each: (each[1].expression.start, -each[1].expression.end))

    def woven(span: Span) -> str:
        """Takes from `numbered` the mutations within the span. Those of outer expressions come first."""
        pieces, done = [], span.start
        while numbered and numbered[0][1].expression.start < span.end:
            expression, choices = numbered[0][1].expression, ""
            while numbered and numbered[0][1].expression == expression:
                number, mutation = numbered.pop(0)
                choices += f"is_mutant({number}) ? ({' '.join(mutation.applied(text, expression).split())}) : "
            pieces += [text[done : expression.start], f"({choices}({woven(expression)}))"]
            done = expression.end
        return "".join([*pieces, text[done : span.end]])

    return woven(Span(0, len(text)))


@cache
def folder_with_mutants(file: str) -> Path:
    """A copy of the bundled kernels, in the compile cache."""
    texts = {path.name: path.read_text() for path in sorted([*KERNELS.glob("*.h"), *KERNELS.glob("*.hip")])}
    texts[file] = schema_of(texts[file], mutations_of(texts[file]))
    texts = {name: _selecting(text) if name.endswith(".hip") else text for name, text in texts.items()}
    texts[_SUPPORT.name] = _SUPPORT.read_text()

    def write(folder: Path) -> None:
        folder.mkdir()
        for name, text in texts.items():
            (folder / name).write_text(text)

    return cached([*texts, *texts.values()], ".mutants", write)


def _selecting(source: str) -> str:
    source = _KERNEL_HEAD.sub(r"\1int mutant, \2 chosen_mutant = mutant;", source)
    return f'#include "{_SUPPORT.name}"\n#line 1\n{source}'
