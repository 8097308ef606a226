"""Write a folded graph in Graphviz's language."""

from __future__ import annotations

import math
from typing import Any

import graphviz

from autograd_mini.viz.labels import call_label, legend, text, vertex_label
from autograd_mini.viz.style import ALARM, FORWARD, INK, LOOKS, Scale
from autograd_mini.viz.trace import Call, Edge, Graph, Vertex, users_of

WIDEST = 10  # ops in a row that are still legible across a page


def identifiers(graph: Graph) -> dict[Vertex, str]:
    return {vertex: f"n{index}" for index, vertex in enumerate(graph)}


def roles(graph: Graph) -> dict[Vertex, str]:
    """Each vertex's role, with the last one as the output."""
    *others, last = graph
    return {vertex: vertex.role for vertex in graph} | ({last: "output"} if others else {})


def longest_path(graph: Graph) -> int:
    lengths: dict[Vertex, int] = {}
    for vertex, edges in graph.items():
        lengths[vertex] = 1 + max((lengths[edge.source] for edge in edges), default=0)
    return max(lengths.values())


class Picture:
    def __init__(self, graph: Graph, direction: str | None) -> None:
        self.graph, self.ids, self.roles = graph, identifiers(graph), roles(graph)
        self.users = {source: set(users) for source, users in users_of(graph).items()}
        self.direction = direction or ("LR" if longest_path(graph) <= WIDEST else "TB")
        sizes = [size for vertex in graph for size in (vertex.size, *vertex.profile)]
        self.sizes = [size for size in sizes if size is not None]
        self.scale = Scale(self.sizes)

    def digraph(self) -> Any:
        font = {"fontname": "Helvetica", "fontsize": "11"}
        # An opaque background keeps the picture legible on a dark page.
        page = {"rankdir": self.direction, "bgcolor": "white", "pad": "0.15"}
        dot = graphviz.Digraph(
            "computation",
            graph_attr=font | page | {"nodesep": "0.3", "ranksep": "0.3", "label": self.legend()},
            node_attr=font | {"margin": "0.07,0.05", "width": "0.5", "height": "0.3"},
            edge_attr=font | {"color": FORWARD, "arrowsize": "0.6"},
        )
        self.add_vertices(dot)
        for vertex, edges in self.graph.items():
            for edge in edges:
                self.add_edge(dot, edge, vertex)
        return dot

    def legend(self) -> str:
        remarks = []
        if any(self.is_share(edge) for edges in self.graph.values() for edge in edges):
            remarks.append("dashed: one share of a gradient that is a sum")
        if (total := sum(vertex.count for vertex in self.graph)) > len(self.graph):
            remarks.append(f"{total:,} nodes folded into {len(self.graph):,}")
        present = [role for role in LOOKS if role in self.roles.values()]
        return legend(present, self.scale if self.sizes else None, remarks)

    def add_vertices(self, dot: Any) -> None:
        inside: dict[tuple[Call, ...], list[Vertex]] = {}
        for vertex in self.graph:
            for depth in range(len(vertex.calls) + 1):
                inside.setdefault(vertex.calls[:depth], []).append(vertex)
        # A frame around a lone op, such as a ReLU's, would say nothing new.
        clusters = {(): dot} | {
            calls: self.cluster(calls, index)
            for index, (calls, members) in enumerate(inside.items())
            if calls and len(members) > 1
        }
        for vertex in self.graph:
            calls = vertex.calls
            while calls not in clusters:
                calls = calls[:-1]
            self.add_vertex(clusters[calls], vertex)
        for calls in sorted(clusters, key=len, reverse=True)[:-1]:
            clusters[calls[:-1]].subgraph(clusters[calls])

    def cluster(self, calls: tuple[Call, ...], index: int) -> Any:
        frame = {"style": "filled,rounded", "color": "#c9d1d9", "margin": "8"}
        frame["fillcolor"] = "#f9fafb" if len(calls) % 2 else "#eef1f4"
        caption = {"label": call_label(calls[-1]), "labelloc": "t", "labeljust": "l"}
        return graphviz.Digraph(f"cluster_{index}", graph_attr=frame | caption)

    def add_vertex(self, dot: Any, vertex: Vertex) -> None:
        look = LOOKS[self.roles[vertex]]._asdict()
        if self.roles[vertex] == "output":
            look["peripheries"] = "2"
        if vertex.broken:
            look |= {"color": ALARM, "fillcolor": "#ffd9d0", "penwidth": "3"}
        if not vertex.is_leaf:
            look["group"] = "ops"  # keeps a chain of ops straight
        dot.node(self.ids[vertex], vertex_label(vertex, self.scale), id=self.ids[vertex], **look)

    def is_share(self, edge: Edge) -> bool:
        """Whether other edges add to the same gradient. The engine keeps only their sum."""
        return edge.size is not None and len(self.users[edge.source]) > 1

    def add_edge(self, dot: Any, edge: Edge, target: Vertex) -> None:
        ends = self.ids[edge.source], self.ids[target]
        placing = {}
        if edge.source.role in ("parameter", "constant") and edge.source.calls:
            placing["minlen"] = "0"  # beside its op, which shortens the picture
        mark = {"xlabel": f"<{text(edge.mark, 11, INK)}>"} if edge.mark else {}
        dot.edge(*ends, **placing, **mark, **{"class": f"forward from-{ends[0]} to-{ends[1]}"})
        if edge.size is None:
            return
        width = 1.2 if self.is_share(edge) else self.scale.width(edge.size)
        dot.edge(
            *ends,
            dir="back",
            color=self.scale.colour(edge.size),
            penwidth=f"{width:.2f}",
            arrowsize=f"{0.7 / math.sqrt(max(1, width / 2)):.2f}",
            style="dashed" if self.is_share(edge) else "solid" if edge.size else "dotted",
            **placing,
            **{"class": f"backward from-{ends[0]} to-{ends[1]}"},
        )
