"""`draw`, and the drawing that it returns."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

import numpy as np

from autograd_mini.core.tensor import Tensor
from autograd_mini.viz.dot import Picture
from autograd_mini.viz.fold import counted, fold
from autograd_mini.viz.page import page
from autograd_mini.viz.reading import Graph, read_graph
from autograd_mini.viz.render import render

SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".gv", ".html")


def draw(
    tensor: Tensor,
    *,
    depth: int | None = None,
    direction: Literal["LR", "TB"] | None = None,
    max_nodes: int = 32,
) -> Drawing:
    """Picture the graph that made `tensor`, with its gradients if backward has run.

    `depth` levels of modules are open and deeper ones are single boxes; by default as many are
    open as fit. A graph of more than `max_nodes` nodes is folded. `direction` is left to right
    or top to bottom; by default a long graph runs downwards.
    """
    if not isinstance(tensor, Tensor):
        raise TypeError(f"draw takes a tensor, such as a loss, not {type(tensor).__name__}")
    if depth is not None and not (isinstance(depth, int) and depth >= 0):
        raise ValueError(f"depth must be None or an integer of at least 0, not {depth!r}")
    if direction not in (None, "LR", "TB"):
        raise ValueError(f"direction must be 'LR' or 'TB', not {direction!r}")
    if not (isinstance(max_nodes, int) and max_nodes >= 8):
        raise ValueError(f"max_nodes must be an integer of at least 8, not {max_nodes!r}")
    with np.errstate(all="ignore"):
        return Drawing(fold(read_graph(tensor), depth, max_nodes), direction)


class Drawing:
    """A picture of a graph. `digraph` is a `graphviz.Digraph`, and changes to it are saved."""

    def __init__(self, graph: Graph, direction: str | None) -> None:
        self._graph = graph
        self.digraph = Picture(graph, direction).digraph()

    @property
    def source(self) -> str:
        """The picture in the DOT language."""
        return str(self.digraph.source)

    def svg(self) -> str:
        """The picture as an `<svg>` element, to be saved or put into a page."""
        document = render(self.source, "svg").decode()
        return document[document.index("<svg") :]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .svg, .png, .pdf or .dot file, or an interactive .html page."""
        suffix = Path(path).suffix.lower()
        if suffix not in SUFFIXES:
            raise ValueError(f"cannot save {path}: its name must end in {', '.join(SUFFIXES)}")
        if suffix == ".html":
            content = page(self._graph, self.svg()).encode()
        elif suffix in (".png", ".pdf"):
            content = render(self.source, suffix[1:])
        else:
            content = (self.svg() if suffix == ".svg" else self.source).encode()
        Path(path).write_bytes(content)

    def _repr_svg_(self) -> str:
        return self.svg()

    def __repr__(self) -> str:
        return f"<Drawing of {counted(len(self._graph), 'node')}; use .save(path) to see it>"
