"""The audit's scores as an SVG picture: a panel for each part, and in it a bar for each judge."""

from collections.abc import Iterator, Sequence
from html import escape

from conformance.audit.score import OURS, Score

_PANELS = {"faults": "Named faults caught", "mutants": "Mutants caught", "controls": "Correct kernels accused"}
_LABELS, _BAR, _PANEL, _TOP, _ROW = 140, 170, 250, 68, 26  # pixels
_STYLE = (
    "text { font: 13px sans-serif; fill: #1f2328 } .title { font-weight: 600 } .note { fill: #59636e }"
    " .track { fill: #eff2f5 } .peer { fill: #8c959f } .ours { fill: #0969da } .alarm { fill: #cf222e }"
)


def plot(score: Score, rules: Sequence[str], caption: str) -> str:
    judges = [OURS, *rules]
    parts = [part for part in _PANELS if score.of(part).failed_by(OURS).total]
    width, height = _LABELS + _PANEL * max(len(parts), 2), _TOP + _ROW * len(judges) + 8
    shapes = [f'<rect width="{width}" height="{height}" fill="white"/>', _text(12, 22, caption, "note")]
    shapes += (_text(12, _TOP + _ROW * row + 13, judge) for row, judge in enumerate(judges))
    for column, part in enumerate(parts):
        shapes += _panel(score.of(part), part, judges, _LABELS + _PANEL * column)
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img">'
    return "\n".join([opening, f"<title>{escape(caption)}</title>", f"<style>{_STYLE}</style>", *shapes, "</svg>\n"])


def _panel(score: Score, part: str, judges: Sequence[str], left: int) -> Iterator[str]:
    yield _text(left, _TOP - 14, _PANELS[part], "title")
    for row, judge in enumerate(judges):
        share, top = score.failed_by(judge), _TOP + _ROW * row
        style = "alarm" if part == "controls" else "ours" if judge == OURS else "peer"
        yield _bar(left, top, 1, "track")
        yield _bar(left, top, share.fraction if share.total else 0, style)
        yield _text(left + _BAR + 6, top + 13, str(share))


def _bar(left: int, top: int, fraction: float, style: str) -> str:
    return f'<rect x="{left}" y="{top}" width="{_BAR * fraction:.1f}" height="18" class="{style}"/>'


def _text(left: int, baseline: int, words: str, style: str = "label") -> str:
    return f'<text x="{left}" y="{baseline}" class="{style}">{escape(words)}</text>'
