"""The text in a picture, as Graphviz's HTML-like labels. A user's words pass through `text`."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Iterable, Sequence

from autograd_mini.viz.culprit import accusation
from autograd_mini.viz.formatting import (
    Figure,
    counted,
    figure,
    heading,
    is_alarming,
    number,
    printable,
    shape_text,
)
from autograd_mini.viz.reading import Vertex
from autograd_mini.viz.style import ALARM, GRADIENT_INK, INK, LOOKS, MUTED, Scale

LONGEST_TEXT = 60
LISTED = 6  # leaves in a box of them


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


def block(width: int, height: int, colour: str) -> str:
    """A coloured rectangle."""
    return table([[cell("", width=width, height=height, fixedsize="TRUE", bgcolor=colour)]])


def numbers(shown: Figure, colour: str) -> list[list[str]]:
    """Rows of cells."""

    def element(x: str) -> str:
        return cell(text(f"  {x}", 11, ALARM if is_alarming(x) else colour), align="RIGHT")

    return [
        [cell("" if index else text(shown.caption, 11, colour), align="LEFT"), *map(element, row)]
        for index, row in enumerate(shown.rows)
    ] or [[cell(text(shown.caption, 11, MUTED))]]


def chart(vertex: Vertex, scale: Scale) -> str:
    """The gradient's norm along a box, as bars on a log scale."""
    sizes = vertex.profile
    width = max(5, min(14, 130 // len(sizes)))
    bars = [
        cell(block(width, 2 + round(54 * scale.level(size)), scale.colour(size))) for size in sizes
    ]
    first, last = (text(number(size), 11, GRADIENT_INK) for size in (sizes[0], sizes[-1]))
    ends = [
        cell(first, align="LEFT"),
        cell(text(" |grad| ", 11, GRADIENT_INK)),
        cell(last, align="RIGHT"),
    ]
    rows = [[cell(table([bars], spacing=1), colspan=3)], ends]
    if vertex.rate is not None:
        rate = text(f"×{number(vertex.rate)} each time, going back", 11, GRADIENT_INK, bold=True)
        rows.append([cell(rate, colspan=3)])
    return table(rows)


def listing(leaves: Sequence[Vertex]) -> str:
    """A row for each of the first few leaves."""
    rows = [
        [
            cell(text(heading(leaf)), align="LEFT"),
            cell(text(f"  {shape_text(leaf.value.shape)}", 11, MUTED), align="LEFT"),
            cell(text(gradient_text(leaf), 11, GRADIENT_INK), align="LEFT"),
        ]
        for leaf in leaves[:LISTED]
    ]
    return table(rows + [[cell(text("…"), colspan=3)]] * (len(leaves) > LISTED), spacing=1)


def gradient_text(vertex: Vertex) -> str:
    return "" if vertex.size is None else f"  |grad| {number(vertex.size)}"


def vertex_label(vertex: Vertex, scale: Scale, *, flat: bool) -> str:
    """The words above the numbers, or beside them in a `flat` label."""
    words, figures = [text(heading(vertex), 13, bold=True)], []
    words += [text(line, 11, MUTED) for note in vertex.notes for line in textwrap.wrap(note, 32)]
    if vertex.members and vertex.is_leaf:
        words.append(listing(vertex.members))
    elif vertex.role == "fold":
        words.append(text(counted(vertex.count, "node"), 11, MUTED))
        if len(vertex.profile) > 1:
            figures.append(chart(vertex, scale))
    else:
        if vertex.value.shape:
            words.append(text(shape_text(vertex.value.shape), 11, MUTED))
        rows = numbers(figure("value", vertex.value), INK)
        if vertex.grad is not None:
            rows += numbers(figure("grad", vertex.grad), GRADIENT_INK)
        figures.append(table(rows, spacing=1))
    if vertex.broken and vertex.members and not vertex.culprit:
        words.append(text("NaN or inf inside", 11, ALARM, bold=True))
    if flat and figures:
        label = table([[cell(column(words, 0)), cell("", width=10), cell(figures[0])]])
    else:
        label = column(words + figures, 0)
    return f"<{column([label, blame(vertex)]) if vertex.culprit else label}>"


def blame(vertex: Vertex) -> str:
    """What the culprit did, and where it was written."""
    verdict, *place = accusation(vertex)
    lines = [text(line, 12, "white", bold=True) for line in textwrap.wrap(verdict, 50)]
    lines += [text(line, 10, "white") for each in place for line in textwrap.wrap(each, 56)[:3]]
    return table([[cell(column(lines), bgcolor=ALARM)]], padding=4)


def frame_label(frame: Vertex, *, narrow: bool) -> str:
    parts = [text(f"{heading(frame)}  ", 12, MUTED, bold=True)]
    parts += [text(note, 11, MUTED) for note in frame.notes if frame.call]
    cells = [cell(part, align="LEFT") for part in parts]
    return f"<{table([[one] for one in cells] if narrow else [cells])}>"


def legend(roles: Iterable[str], scale: Scale | None, remarks: list[str]) -> str:
    keys = []
    for role in roles:
        look = LOOKS[role]
        corners = {"style": "rounded"} if "rounded" in look.style else {}
        frame = {"border": 1, "color": look.color, "bgcolor": look.fillcolor, **corners}
        keys.append(cell(text(f" {role} "), **frame))
    if scale:
        keys.append(cell(text("    backward arrows, by |grad|:", 11, GRADIENT_INK)))
        for size in scale.ticks():
            sample = block(26, max(1, round(scale.width(size))), scale.colour(size))
            rows = [[cell(sample, height=7)], [cell(text(f" {number(size)} ", 10, MUTED))]]
            keys.append(cell(table(rows), cellpadding=0))
    lines = [text(" ", 4), table([keys], spacing=5, padding=2)]
    if remarks:
        lines.append(text("  ·  ", 11, MUTED).join(text(line, 11, MUTED) for line in remarks))
    return f"<{column(lines, 0)}>"
