# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""An SVG chart of how many times better than stock each row is."""

from html import escape

from .model import Results, Row

WIDTH, LABELS, BARS = 920, 280, 360  # pixels: in all, left of the bars, and of the longest bar
TOP, PITCH = 56, 28
INK, FAINT, BAR = "#1f2328", "#59636e", "#2f6fba"


def _text(x: float, y: float, words: str, attributes: str = f'fill="{INK}"') -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def svg(results: Results, rows: list[Row], title: str) -> str:
    gains = {row: gain for row in rows if (gain := results.gain(row))}
    scale = BARS / max([1, *gains.values()])
    bottom = TOP + PITCH * len(gains)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 30}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(16, 30, title, f'fill="{INK}" font-size="16" font-weight="bold"'),
    ]
    for line, (row, gain) in enumerate(gains.items()):
        y, end = TOP + PITCH * line, LABELS + gain * scale
        figures = "; ".join([f"{results.median(row):,.0f} {row.unit}", *(
            f"{peer} {results.median(row, peer):,.0f}"
            for peer in ("stock", "siw") if peer in results.samples[row])])
        parts += [
            _text(LABELS - 10, y + 15, row.name, f'fill="{INK}" text-anchor="end"'),
            f'<rect x="{LABELS}" y="{y}" width="{end - LABELS:.1f}" height="20" fill="{BAR}"/>',
            _text(end + 8, y + 15, f"{gain:.1f}×", f'fill="{INK}" font-weight="bold"'),
            _text(end + 54, y + 15, figures, f'fill="{FAINT}" font-size="11"'),
        ]
    parts += [
        f'<path d="M{LABELS + scale:.1f} {TOP - 6}V{bottom}" stroke="{INK}" '
        'stroke-dasharray="3"/>',
        _text(LABELS + scale, bottom + 16, "stock", f'fill="{FAINT}" text-anchor="middle"'),
        "</svg>\n",
    ]
    return "\n".join(parts)
