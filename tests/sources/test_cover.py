from itertools import combinations

import pytest

from conformance import sources
from tests.sources.reading import ids, refusal

CONSTRAINED = """
direction: [fwd, wgrad]
post_ops: [none, relu]
n: 1
c: [2, 3, 4]
k: [2, 6]
groups: [1, 2, 3]
problems:
  - {size: [2, 5, 4x4], filter: [1, 3, 5, 2x3], dilation: [1, 2], pad: [0, 1]}
"""
STRIDED = "n: [1, 2]\nc: [2, 4]\nk: [1, 3]\nsize: [3, 5]\nfilter: [1, 4]\nx_strides: [packed, 6x3x1, 20x1x4]"


def tuples(problems, strength):
    rows = (
        (p.direction, p.post_ops, p.n, p.c, p.k, p.groups, p.size, p.filter[-1], p.dilation[0], p.pad_before[0])
        for p in problems
    )
    return {chosen for row in rows for chosen in combinations(enumerate(row), strength)}


@pytest.mark.parametrize("strength", [1, 2, 3])
@pytest.mark.parametrize("text", [CONSTRAINED.replace("2x3", "2x2"), STRIDED], ids=["constrained", "strided"])
def test_every_valid_tuple_is_present(save, text, strength):
    everything = list(sources.load([save(text)]))
    listing = sources.load([save(f"cover: {strength}\n{text}")])
    assert tuples(listing, strength) == tuples(everything, strength)
    assert set(listing) < set(everything)
    assert not any("dropped" in note for note in listing.notes)


def test_a_product_far_past_the_limit(save):
    ten = list(range(1, 11))
    text = "".join(f"{key}: {ten}\n" for key in ("n", "c", "k", "filter", "stride", "dilation", "pad", "pad_after"))
    file = save(f"{text}size: {[100 + each for each in ten]}\ncover: 2")
    problems = list(sources.load([file]))
    assert len(problems) < 200
    assert len({(p.size, p.pad_after) for p in problems}) == len({(p.n, p.dilation) for p in problems}) == 100
    assert ids(file) == [p.id for p in problems]


def test_full_keys_are_multiplied_out(save):
    problems = list(sources.load([save(f"cover: 1\nfull: layout\nlayout: [nchw, nhwc]\n{CONSTRAINED}")]))
    assert [p.replace(layout=problems[0].layout) for p in problems[1::2]] == problems[::2]


def test_a_cover_of_nothing_valid_is_an_error(save):
    assert "yields no valid problem" in refusal(save("cover: 1\nn: [1, 2]\nc: 1\nk: 1\nsize: [1, 2]\nfilter: [3, 4]"))
