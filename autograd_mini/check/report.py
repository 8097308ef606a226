"""What `gradcheck` returns, and what it raises."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class GradcheckError(AssertionError):
    """A gradient is wrong, or there is none to check."""


class Row(NamedTuple):
    """The check of one input or parameter."""

    name: str
    shape: tuple[int, ...]
    method: str
    error: float  # the largest relative difference that could be measured, over all orders


@dataclass(frozen=True)
class Report:
    """A check that passed."""

    rows: list[Row]
    order: int

    def __str__(self) -> str:
        table = [("input", "shape", "method", "error")]
        table += [(row.name, str(row.shape), row.method, f"{row.error:.1e}") for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
        return "\n".join([f"gradcheck passed to order {self.order}, in float64", *lines])

    __repr__ = __str__


def element(name: str, shape: tuple[int, ...], flat_index: int) -> str:
    """`name[row, column]`."""
    return f"{name}{[int(i) for i in np.unravel_index(flat_index, shape)] or ''}"
