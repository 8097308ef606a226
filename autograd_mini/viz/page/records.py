"""What the page is told of each vertex and box. All of a user's words go as data, not markup."""

from __future__ import annotations

import itertools
import math
import reprlib
from typing import Any

from autograd_mini.core.sites import Site
from autograd_mini.viz.culprit import accusation
from autograd_mini.viz.fold import Folding
from autograd_mini.viz.formatting import counted, figure, heading, number, printable, shape_text
from autograd_mini.viz.page.chain_rule import ChainRule
from autograd_mini.viz.page.names import Names
from autograd_mini.viz.page.overview import overview
from autograd_mini.viz.reading import Vertex
from autograd_mini.viz.style import Scale, colour_at, width_at

Record = dict[str, Any]
LEVELS = 40  # of gradient norm, in colour and width
# Heatmap cells for all leaves together, and as many for all ops; and for one tensor.
ALL_CELLS, MOST_CELLS, FEWEST_CELLS = 2 * 10**6, 2**14, 2**6


class Records:
    def __init__(self, folding: Folding) -> None:
        self.folding, self.graph = folding, folding.graph
        self.names = Names(self.graph)
        self.chain_rule = ChainRule(self.names)
        self.scale = Scale(vertex.size for vertex in self.graph if vertex.size is not None)
        self.lines: dict[tuple[str, ...], int] = {}
        self.everything = [folding.root]
        self.members = {}
        for vertex in self.everything:
            if vertex.members:
                self.members[vertex] = folding.members(vertex)
                self.everything += self.members[vertex]
        self.ids = {vertex: index for index, vertex in enumerate(self.everything)}
        self.at_first = set(itertools.islice(folding.shown(), 100))  # which get the most cells
        leaves = sum(vertex.is_leaf for vertex in self.graph)
        self.cells = {
            is_leaf: max(FEWEST_CELLS, min(MOST_CELLS, ALL_CELLS // (2 * count or 1)))
            for is_leaf, count in ((True, leaves), (False, len(self.graph) - leaves))
        }

    def content(self) -> Record:
        vertices = [
            {key: item for key, item in self.record(vertex).items() if item or type(item) is int}
            for vertex in self.everything
        ]
        culprit = self.folding.root.culprit
        return {
            "vertices": vertices,
            "output": self.ids[next(reversed(self.graph))],
            "lines": list(self.lines),
            "looks": [(colour_at(n / LEVELS), width_at(n / LEVELS)) for n in range(LEVELS + 1)],
            "ticks": [(number(size), self.level(size)) for size in self.scale.ticks()],
            "culprit": culprit
            and {
                "vertex": self.ids[culprit.vertex],
                "words": list(map(printable, accusation(culprit.vertex))),
                "inBackward": culprit.in_backward,
            },
        }

    def level(self, size: float | None) -> int | str | None:
        if size is None:
            return None
        if not math.isfinite(size):
            return "broken"
        return round(self.scale.level(size) * LEVELS) if size else "zero"

    def line(self, site: Site) -> int:
        parts = tuple(map(printable, (part.expandtabs() for part in self.names.at(site)[0][:4])))
        return self.lines.setdefault(parts, len(self.lines))

    def record(self, vertex: Vertex) -> Record:
        variable = None if vertex.name else self.names.variables.get(vertex)
        common = {
            "title": printable(f"{variable} = {vertex.title}" if variable else heading(vertex)),
            "role": vertex.role,
            "span": vertex.span,
            "broken": vertex.broken,
            "level": self.level(vertex.size),
            "size": None if vertex.size is None else number(vertex.size),
        }
        return common | (self.of_box(vertex) if vertex.members else self.of_tensor(vertex))

    def of_box(self, box: Vertex) -> Record:
        notes = [*box.notes, counted(box.count, "node")] if box.role == "fold" else box.notes
        return {
            "members": [self.ids[member] for member in self.members[box]],
            "open": box in self.folding.opened,
            "notes": list(map(printable, notes)),
            "profile": [(number(size), self.level(size)) for size in box.profile],
            "rate": box.rate and number(box.rate),
            "line": self.line(box.call.site) if box.call and box.call.site else None,
        }

    def of_tensor(self, vertex: Vertex) -> Record:
        value, grad = vertex.value, vertex.grad
        room = (
            MOST_CELLS if vertex in self.at_first or vertex.culprit else self.cells[vertex.is_leaf]
        )
        record: Record = {
            "shape": shape_text(value.shape) if value.shape else None,
            "dtype": str(value.dtype),
            "isStale": vertex.is_stale,
            "sources": [(self.ids[edge.source], edge.mark.strip()) for edge in self.graph[vertex]],
            "value": figure("value", value),
            "valueMap": overview(value, room) if value.shape else None,
        }
        if grad is not None:
            record["grad"] = figure("grad", grad)
            record["gradMap"] = overview(grad, room) if grad.shape else None
            record["total"] = self.chain_rule.total(vertex)
        if node := vertex.node:
            settings = (f"{key}={reprlib.repr(item)}" for key, item in node.params.items())
            record["settings"] = list(map(printable, settings))
            record["line"] = self.line(node.site)
            record["rules"] = [
                rule | {"to": self.ids[source]} for source, rule in self.chain_rule.rules(vertex)
            ]
        return record
