"""The chain rule at one op, with its numbers: the arriving gradient, the slope and each share.

A large tensor stands for itself by one element, the one with the largest gradient. That is the
same element in each of the tensor's shares, so the reader can add them up.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Array
from autograd_mini.viz.formatting import Figure, figure, is_small, number, printable
from autograd_mini.viz.page.formulas import Formulas
from autograd_mini.viz.page.names import Names
from autograd_mini.viz.reading import Edge, Vertex, constant_text
from autograd_mini.viz.shares import is_whole, receivers, shares_of, slope_of

Index = tuple[int, ...]
MOST_SUMMED = 2**24  # elements in all of one tensor's shares, beyond which none is computed


def element(array: Array, index: Index | None) -> Figure:
    """One element, or without an index all of a small array and the norm of a large one."""
    if index is None:
        return figure("", array)._replace(caption="" if is_small(array) else "norm")
    return Figure(f"at {list(index)}", [[number(array[index].item())]])


class ChainRule:
    def __init__(self, names: Names) -> None:
        self.names, self.formulas = names, Formulas()
        self.foci: dict[Vertex, Index | None] = {}

    def focus(self, vertex: Vertex) -> Index | None:
        if vertex not in self.foci:
            self.foci[vertex] = None
            grad: Any = vertex.grad
            if is_whole(grad) and grad.size and not is_small(grad):
                place = np.unravel_index(np.abs(grad).argmax(), grad.shape)
                self.foci[vertex] = tuple(map(int, place))
        return self.foci[vertex]

    def total(self, vertex: Vertex) -> Figure | None:
        """What the shares of a tensor that is used more than once add up to."""
        grad: Any = vertex.grad
        return element(grad, self.focus(vertex)) if is_whole(grad) else None

    def symbols(self, op: Vertex) -> dict[str, str]:
        """A name for the result and each operand. Primes tell apart two tensors of one name."""
        owners: dict[str, Vertex] = {}

        def symbol(vertex: Vertex) -> str:
            name = printable(self.names.of(vertex, "out" if vertex is op else ""))
            while owners.setdefault(name, vertex) is not vertex and len(owners) < 8:
                name += "′"
            return name

        symbols = {
            str(index): symbol(operand.source) + ".T" * (operand.axes is not None)
            if isinstance(operand, Edge)
            else constant_text(operand)
            for index, operand in enumerate(op.operands)
        }
        return symbols | {"out": symbol(op), "g": "grad"}

    def rules(self, op: Vertex) -> list[tuple[Vertex, dict[str, Any]]]:
        """For each operand that has a gradient, its vertex and what the page says of its share."""
        assert op.node
        edges, symbols = receivers(op), self.symbols(op)
        ranks = [len(x.source.value.shape) if isinstance(x, Edge) else 0 for x in op.operands]
        affordable = [
            index
            for index, edge in edges.items()
            if is_whole(edge.source.grad)
            and math.prod(edge.source.value.shape) * len(edge.source.users) <= MOST_SUMMED
        ]
        shares, found = shares_of(op, affordable), []
        for index, edge in edges.items():
            text, is_slope = self.formulas.of(op.node, index, symbols, ranks)
            record = {"name": symbols[str(index)], "formula": text, "isSlope": is_slope}
            if is_slope and edge.source.value.shape != op.value.shape and edge.axes is None:
                record["summed"] = True
            if index in shares:
                record |= self.numbers(op, index, edge, shares[index], is_slope)
            elif len(edge.source.users) == 1 and edge.source.size is not None:
                record["share"] = Figure("norm", [[number(edge.source.size)]])
            found.append((edge.source, record))
        return found

    def numbers(
        self, op: Vertex, index: int, edge: Edge, share: Array, is_slope: bool
    ) -> dict[str, Figure]:
        grad, focus = np.asarray(op.grad), self.focus(edge.source)
        is_aligned = is_slope and share.shape == grad.shape and edge.axes is None
        figures = {"share": element(share, focus if is_aligned else None)}
        if focus is not None and not is_aligned:
            figures["part"] = element(share, focus)
        if is_aligned or (is_slope and is_small(grad)):
            place = focus if is_aligned else None
            figures["arriving"] = element(grad, place)
            figures["slope"] = element(slope_of(op, index), place)
        return figures
