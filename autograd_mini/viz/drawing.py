"""`draw`, and the drawing that it returns."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from autograd_mini.core.backward import backpropagate
from autograd_mini.core.graph import Leaf, ancestors, is_live
from autograd_mini.core.hooks import observers, setting
from autograd_mini.core.tensor import Tensor, array_of, source_of, wrap
from autograd_mini.viz.culprit import mark_culprit
from autograd_mini.viz.dot import Picture
from autograd_mini.viz.fold import Folding
from autograd_mini.viz.formatting import counted
from autograd_mini.viz.notes import begin
from autograd_mini.viz.page import page
from autograd_mini.viz.reading import Culprit, Given, Graph, read_graph
from autograd_mini.viz.render import render

if TYPE_CHECKING:
    from autograd_mini.check import GradcheckError

SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".gv", ".html")


def draw(
    tensor: Tensor | GradcheckError,
    *,
    depth: int | None = None,
    direction: Literal["LR", "TB"] | None = None,
    max_nodes: int | None = None,
) -> Drawing:
    """Picture the graph that made `tensor`, with its gradients if backward has run.

    `depth` levels of modules are open and deeper ones are single boxes; by default as many are
    open as fit. A graph of more than `max_nodes` nodes is folded; by default that is 32, and up
    to 96 to show `depth` or a loop's whole body. `direction` is left to right or top to bottom;
    by default a long graph runs downwards.

    Given the error of a failed `gradcheck`, it pictures the checked graph and marks the faulty op.
    """
    if not (isinstance(tensor, Tensor) or hasattr(tensor, "evidence")):
        raise TypeError(f"draw takes a tensor, such as a loss, not {type(tensor).__name__}")
    if depth is not None and not (isinstance(depth, int) and depth >= 0):
        raise ValueError(f"depth must be None or an integer of at least 0, not {depth!r}")
    if direction not in (None, "LR", "TB"):
        raise ValueError(f"direction must be 'LR' or 'TB', not {direction!r}")
    if max_nodes is not None and not (isinstance(max_nodes, int) and max_nodes >= 8):
        raise ValueError(f"max_nodes must be an integer of at least 8, not {max_nodes!r}")
    with np.errstate(all="ignore"):
        graph = read_tensor(tensor) if isinstance(tensor, Tensor) else read_failure(tensor)
        return Drawing(Folding(graph, depth, max_nodes), direction)


def read_tensor(tensor: Tensor) -> Graph:
    mark_culprit(graph := read_graph(tensor))
    return graph


def read_failure(error: GradcheckError) -> Graph:
    """The graph that was checked, with the gradients of the sum of its outputs."""
    if error.evidence is None:
        raise ValueError(f"this check failed before there was a graph to draw: {error}")
    output, variables = error.evidence
    order = list(filter(is_live, ancestors(root := source_of(output))))
    leaves, seed = {x for x in order if type(x) is Leaf}, wrap(np.ones(output.shape, output.dtype))
    with setting(observers, ()):
        visitors = [visit] if (visit := begin(order, array_of(seed), False)) else []
        grads = backpropagate(order, {root: seed}, leaves, visitors=visitors)
    graph = read_graph(output, Given({x: name for name, x in variables.items()}, grads))
    faulty = next((x for x in graph if x.node and x.node is error.culprit), None)
    if faulty:
        faulty.culprit = Culprit(faulty, str(error).partition("\n")[0], in_backward=True)
    else:
        mark_culprit(graph)
    return graph


class Drawing:
    """A picture of a graph. Changes to `digraph`, a `graphviz.Digraph`, show in saved pictures."""

    def __init__(self, folding: Folding, direction: str | None) -> None:
        self._folding, self._direction = folding, direction
        self.digraph = Picture(folding, direction).digraph()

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
            with np.errstate(all="ignore"):
                content = page(self._folding, self._direction).encode()
        elif suffix in (".png", ".pdf"):
            content = render(self.source, suffix[1:])
        else:
            content = (self.svg() if suffix == ".svg" else self.source).encode()
        Path(path).write_bytes(content)

    def _repr_svg_(self) -> str:
        return self.svg()

    def __repr__(self) -> str:
        nodes = counted(len(self._folding.shown()), "node")
        return f"<Drawing of {nodes}; use .save(path) to see it>"
