"""One self-contained page: the picture, and what a click on each of its nodes shows."""

from __future__ import annotations

import json
import math
import reprlib
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Array
from autograd_mini.viz.dot import identifiers, roles
from autograd_mini.viz.labels import dtype_of, gradient_text, heading, number, printable, shape_text
from autograd_mini.viz.reading import Graph, Vertex, is_unknown, norm_of
from autograd_mini.viz.rules import line_of, rules_of
from autograd_mini.viz.style import GRADIENT_INK
from autograd_mini.viz.summary import Summary

SIDE = 32  # cells along a heatmap's side, at most
LISTED = 40  # members of a box


def page(graph: Graph, svg: str) -> str:
    ids, role = identifiers(graph), roles(graph)
    nodes = [
        {"id": ids[vertex], "role": role[vertex], "sources": [ids[edge.source] for edge in edges]}
        | details(vertex)
        for vertex, edges in graph.items()
    ]
    assets = files(__package__)
    return Template(assets.joinpath("page.html").read_text("utf-8")).substitute(
        svg=svg,
        nodes=json.dumps(nodes).replace("<", "\\u003c"),  # so that no name can end the script
        script=assets.joinpath("page.js").read_text("utf-8"),
        gradient_ink=GRADIENT_INK,
    )


def details(vertex: Vertex) -> dict[str, Any]:
    node, single = vertex.node, vertex.role == "module" or not vertex.members
    facts = [shape_text(vertex.value.shape), str(dtype_of(vertex.value))] if single else []
    facts += vertex.notes
    if node:
        facts += [f"{key}={reprlib.repr(value)}" for key, value in node.params.items()]
    if vertex.calls:
        facts.append(f"in {vertex.calls[-1].title}")
    members = [summary(member) for member in vertex.members[:LISTED]]
    if len(vertex.members) > LISTED:
        members.append(f"and {len(vertex.members) - LISTED:,} more")
    return {
        "title": printable(heading(vertex)),
        "leaf": vertex.is_leaf,
        "differentiated": vertex.size is not None,
        "facts": list(map(printable, facts)),
        "value": heatmap(vertex.value) if single and not is_unknown(vertex.value) else None,
        "grad": heatmap(vertex.grad) if single and vertex.grad is not None else None,
        "rules": rules_of(node.op) if node else [],
        "line": line_of(node.site) if node else None,
        "members": members,
    }


def summary(vertex: Vertex) -> str:
    return f"{printable(heading(vertex))}  {shape_text(vertex.value.shape)}{gradient_text(vertex)}"


def heatmap(array: Array | Summary) -> dict[str, Any]:
    """The top left of an array's first matrix. A vector wraps into rows."""
    known = array.corner if isinstance(array, Summary) else array
    if known.ndim < 2 or known.size == 0:
        cells, columns = known.ravel()[: SIDE * SIDE // 4], min(known.size, SIDE // 2)
    else:
        cells = known[(0,) * (known.ndim - 2)][:SIDE, :SIDE]
        columns = cells.shape[1]
    caption, total = f"norm {number(norm_of(array))}", math.prod(array.shape)
    if cells.size < total:
        caption += f"; the first {' × '.join(map(str, cells.shape))} of {total:,} elements"
    # As strings, because JSON has no NaN.
    written = [json.dumps(x) for x in cells.astype(np.float64).ravel().tolist()]
    return {"cells": written, "columns": columns, "caption": caption}
