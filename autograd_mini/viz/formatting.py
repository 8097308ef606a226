"""Numbers, shapes and names as plain text, the same in a picture and on the page."""

from __future__ import annotations

import math
import unicodedata
from typing import NamedTuple

import numpy as np

from autograd_mini.core.arrays import Array, Shape
from autograd_mini.viz.reading import Vertex, norm_of
from autograd_mini.viz.summary import Summary

SHOWN_ROWS, SHOWN_COLUMNS = 3, 4  # a larger tensor shows its norm
JOINERS = "\u200c\u200d"  # cannot be seen, but belong to Persian words and to emoji


def printable(words: str) -> str:
    """Spell out the characters that XML cannot hold or that cannot be seen."""
    if words.isprintable():
        return words
    return "".join(
        c if c.isprintable() or c in JOINERS or unicodedata.category(c) == "Zs" else ascii(c)[1:-1]
        for c in words
    )


def number(value: complex) -> str:
    """An integer exactly, and any other number to three digits."""
    if isinstance(value, int):
        return str(value).replace("-", "−")
    if isinstance(value, complex):
        imaginary = number(value.imag)
        return f"{number(value.real)}{'' if imaginary[0] == '−' else '+'}{imaginary}j"
    if math.isnan(value):
        return "NaN"
    digits = f"{value + 0:.3g}" if not 999.5 <= abs(value) < 1e5 else f"{value:.0f}"
    if 0 < abs(value) < 1e-3 or "e" in digits:
        mantissa, power = f"{value:.1e}".split("e")
        digits = f"{mantissa.removesuffix('.0')}e{int(power)}"
    return digits.replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shape_text(shape: Shape) -> str:
    return f"({', '.join(map(str, shape))}{',' * (len(shape) == 1)})"


def heading(vertex: Vertex) -> str:
    if vertex.name:
        return f"{vertex.name}{':' if vertex.role == 'module' else ' ='} {vertex.title}"
    return vertex.title or vertex.role


def is_small(array: Array | Summary) -> bool:
    """Whether a node has room for all of the elements."""
    rows, columns = (1, 1, *array.shape)[-2:]
    return len(array.shape) <= 2 and 0 < rows <= SHOWN_ROWS and 0 < columns <= SHOWN_COLUMNS


class Figure(NamedTuple):
    """What a node says of an array. Without rows, the caption is all there is to say."""

    caption: str
    rows: list[list[str]]


def figure(caption: str, array: Array | Summary) -> Figure:
    """A small tensor's elements, or a large one's norm."""
    if not isinstance(array, Summary) and is_small(array):
        rows = np.atleast_2d(array).tolist()
        return Figure(caption, [list(map(number, row)) for row in rows])
    if array.dtype.kind in "iub":
        return Figure(str(array.dtype), [])
    if (size := norm_of(array)) is None:
        return Figure(f"{caption} not kept", [])
    return Figure(f"|{caption}|", [[number(size)]])


def is_alarming(written: str) -> bool:
    return "NaN" in written or "inf" in written
