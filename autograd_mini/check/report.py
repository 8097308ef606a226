"""What `gradcheck` returns, and what it raises."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from autograd_mini.core.graph import Node
from autograd_mini.core.tensor import Tensor


class Evidence(NamedTuple):
    """The graph on which a check failed."""

    output: Tensor
    variables: dict[str, Tensor]


class GradcheckError(AssertionError):
    """A gradient is wrong, or there is none to check. `am.draw(error)` shows where."""

    def __init__(self, *args: object, culprit: Node | None = None) -> None:
        super().__init__(*args)
        self.culprit = culprit  # the call of an op whose rule is wrong
        self.evidence: Evidence | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A graph cannot be sent to another process, but the message can."""
        return type(self), self.args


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
