"""The text in a picture, as Graphviz's HTML-like labels. A user's words pass through `text`."""

from __future__ import annotations

import html
import math
import textwrap
from collections.abc import Iterable

import numpy as np

from autograd_mini.core.graph import Array, Summary
from autograd_mini.viz.fold import counted
from autograd_mini.viz.style import ALARM, GRADIENT_INK, INK, LOOKS, MUTED, Scale
from autograd_mini.viz.trace import Call, Vertex, norm_of

LONGEST_TEXT = 60
SHOWN_ROWS, SHOWN_COLUMNS = 3, 4  # a larger tensor shows its norm


def printable(words: str) -> str:
    """Spell out the characters that XML cannot hold or that cannot be seen."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in words)


def text(words: str, size: float = 11, colour: str = INK, bold: bool = False) -> str:
    if len(words) > LONGEST_TEXT:
        words = f"{words[: LONGEST_TEXT // 2]}…{words[-LONGEST_TEXT // 2 :]}"
    # Graphviz expands \N and its kin, even here.
    safe = html.escape(printable(words)).replace("\\", "\\\\").replace("]", "&#93;") or " "
    return f'<FONT POINT-SIZE="{size}" COLOR="{colour}">{f"<B>{safe}</B>" if bold else safe}</FONT>'


def cell(content: str, **attributes: object) -> str:
    written = "".join(f' {key.upper()}="{value}"' for key, value in attributes.items())
    return f"<TD{written}>{content}</TD>"


def table(rows: Iterable[Iterable[str]], spacing: int = 0, padding: int = 0) -> str:
    body = "".join(f"<TR>{''.join(row)}</TR>" for row in rows)
    return f'<TABLE BORDER="0" CELLSPACING="{spacing}" CELLPADDING="{padding}">{body}</TABLE>'


def column(parts: Iterable[str], padding: int = 1) -> str:
    return table(([cell(part)] for part in parts), padding=padding)


def block(width: int, height: int, colour: str, **attributes: object) -> str:
    """A coloured rectangle."""
    inner = cell("", width=width, height=height, fixedsize="TRUE", bgcolor=colour, **attributes)
    return table([[inner]])


def number(value: float) -> str:
    if math.isnan(value):
        return "NaN"
    digits = f"{value + 0:.3g}" if not 1e3 <= abs(value) < 1e5 else f"{value:.0f}"
    if 0 < abs(value) < 1e-3 or "e" in digits:
        mantissa, power = f"{value:.1e}".split("e")
        digits = f"{mantissa.removesuffix('.0')}e{int(power)}"
    return digits.replace("-", "−")


def shape_text(shape: tuple[int, ...]) -> str:
    return f"({', '.join(map(str, shape))}{',' * (len(shape) == 1)})"


def numbers(caption: str, array: Array | Summary, colour: str) -> list[list[str]]:
    """Rows of cells: a small tensor's elements, or a large one's norm."""
    rows = [[norm_of(array)]]
    grid = None if isinstance(array, Summary) else np.atleast_2d(array)
    if grid is not None and grid.ndim == 2 and grid.size and fits(grid.shape):
        rows = grid.tolist()
    elif caption == "value" and dtype_of(array).kind != "f":
        return [[cell(text(str(dtype_of(array)), 11, MUTED), colspan=2)]]
    else:
        caption = f"|{caption}|"
    return [
        [cell(text(f"{'' if index else caption} ", 11, colour), align="LEFT")]
        + [
            cell(text(number(x), 11, colour if math.isfinite(x) else ALARM), align="RIGHT")
            for x in row
        ]
        for index, row in enumerate(rows)
    ]


def fits(shape: tuple[int, ...]) -> bool:
    return shape[0] <= SHOWN_ROWS and shape[1] <= SHOWN_COLUMNS


def dtype_of(array: Array | Summary) -> np.dtype[np.generic]:
    return (array.corner if isinstance(array, Summary) else array).dtype


def chart(sizes: tuple[float, ...], scale: Scale) -> str:
    """Gradient norms as bars on a log scale."""
    width = max(5, min(14, 130 // len(sizes)))
    bars = [
        cell(block(width, 2 + round(54 * scale.level(size)), scale.colour(size)), valign="BOTTOM")
        for size in sizes
    ]
    first, last = (text(number(size), 11, GRADIENT_INK) for size in (sizes[0], sizes[-1]))
    ends = [
        cell(first, align="LEFT"),
        cell(text(" |grad| ", 11, GRADIENT_INK)),
        cell(last, align="RIGHT"),
    ]
    return table([[cell(table([bars], spacing=1), colspan=3)], ends])


def heading(vertex: Vertex) -> str:
    if vertex.name:
        return f"{vertex.name}{':' if vertex.role == 'module' else ' ='} {vertex.title}"
    return vertex.title or vertex.role


def vertex_label(vertex: Vertex, scale: Scale) -> str:
    parts = [text(heading(vertex), 13, bold=True)]
    parts += [text(line, 11, MUTED) for note in vertex.notes for line in textwrap.wrap(note, 26)]
    if vertex.role == "fold" or (vertex.is_leaf and vertex.count > 1):
        parts.append(text(f"{counted(vertex.count, 'node')} folded", 11, MUTED))
        if len(vertex.profile) > 1:
            parts.append(chart(vertex.profile, scale))
    else:
        if vertex.value.shape:
            parts.append(text(shape_text(vertex.value.shape), 11, MUTED))
        rows = numbers("value", vertex.value, INK)
        if vertex.grad is not None:
            rows += numbers("grad", vertex.grad, GRADIENT_INK)
        parts.append(table(rows, spacing=1))
    if vertex.broken and vertex.count > 1:
        parts.append(text("NaN or inf inside", 11, ALARM, bold=True))
    return f"<{column(parts, 0)}>"


def call_label(call: Call) -> str:
    title = text(f"{call.name}: {call.kind}" if call.name else call.kind, 12, MUTED, bold=True)
    size = text(f"  {counted(call.parameters, 'parameter')}", 11, MUTED)
    return f"<{table([[cell(title), cell(size)] if call.parameters else [cell(title)]])}>"


def legend(roles: Iterable[str], scale: Scale | None, remarks: list[str]) -> str:
    def key(picture: str, words: str) -> list[str]:
        return [cell(picture), cell(text(f"{words}  ", 11, MUTED))]

    keys = []
    for role in roles:
        look = LOOKS[role]
        keys += key(block(16, 11, look.fillcolor, border=1, color=look.color), role)
    rows = [keys]
    if scale:
        rows.append([cell(text("backward arrows: |grad| ", 11, GRADIENT_INK))])
        for size in scale.ticks():
            sample = block(20, max(1, round(scale.width(size))), scale.colour(size))
            rows[1] += key(sample, number(size))
        if len(rows[0]) + len(rows[1]) <= 17:
            rows = [rows[0] + rows[1]]
    lines = [table([row], padding=2) for row in rows]
    return f"<{column([text(' ', 4), *lines, *(text(line, 11, MUTED) for line in remarks)])}>"
