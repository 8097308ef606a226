"""Write a folded graph in Graphviz's language."""

from __future__ import annotations

import math
from typing import Any

import graphviz

from autograd_mini.viz.fold import Folding, Frames
from autograd_mini.viz.formatting import is_small
from autograd_mini.viz.labels import LISTED, frame_label, legend, text, vertex_label
from autograd_mini.viz.reading import Edge, Graph, Vertex, users_of
from autograd_mini.viz.style import ALARM, BROKEN, FONTS, FORWARD, LOOKS, Scale

WIDEST = 10  # ops in a row that are still legible across a page


def roles(graph: Graph) -> dict[Vertex, str]:
    """Each vertex's role, with the last one as the output."""
    *others, last = graph
    return {vertex: vertex.role for vertex in graph} | ({last: "output"} if others else {})


def levels(graph: Graph) -> dict[Vertex, int]:
    """The number of vertices on the longest path to each vertex."""
    level: dict[Vertex, int] = {}
    for vertex, edges in graph.items():
        level[vertex] = 1 + max((level.get(edge.source, 0) for edge in edges), default=0)
    return level


class Picture:
    def __init__(self, folding: Folding, direction: str | None) -> None:
        self.folding, self.frames = folding, folding.shown()
        self.graph = graph = folding.folded()
        self.ids = {vertex: f"n{index}" for index, vertex in enumerate(graph)}
        self.roles, self.users = roles(graph), users_of(graph)
        self.level = levels(graph)
        self.length = max(self.level.values())
        self.direction = direction or ("LR" if self.length <= WIDEST else "TB")
        sizes = [size for vertex in graph for size in (vertex.size, *vertex.profile)]
        self.sizes = [size for size in sizes if size is not None]
        self.scale = Scale(self.sizes)

    def digraph(self) -> Any:
        font = {"fontname": FONTS, "fontsize": "11"}
        # An opaque background keeps the picture legible on a dark page.
        page = {"rankdir": self.direction, "bgcolor": "white", "pad": "0.15"}
        gaps = {
            "nodesep": "0.32" if self.direction == "LR" else "0.45",
            "ranksep": "0.6" if self.length <= WIDEST // 2 else "0.3",
        }
        dot = graphviz.Digraph(
            "computation",
            graph_attr=font | page | gaps | {"label": self.legend()},
            node_attr=font | {"margin": "0.09,0.06", "width": "0.5", "height": "0.3"},
            edge_attr=font | {"color": FORWARD, "arrowsize": "0.6"},
        )
        self.add_vertices(dot)
        for vertex, edges in self.graph.items():
            for edge in edges:
                self.add_edge(dot, edge, vertex)
        return dot

    def legend(self) -> str:
        edges = [edge for edges in self.graph.values() for edge in edges]
        total, shown = sum(vertex.count for vertex in self.graph), len(self.graph)
        remarks = {
            "|·| is the Euclidean norm": not all(is_small(vertex.value) for vertex in self.graph),
            "dashed: one share of a summed gradient": any(edge.is_share for edge in edges),
            "dotted: a gradient of zero": any(edge.tensor.size == 0 for edge in edges),
            "no op was recorded for this tensor": total == 1,
            f"{total:,} nodes folded into {shown:,}": total > shown,
            "max_nodes leaves no room for more of this depth": self.folding.depth is not None
            and any(map(self.folding.may_open, self.graph)),
        }
        present = [role for role in LOOKS if role in self.roles.values()]
        present += [BROKEN] * any(vertex.broken for vertex in self.graph)
        apply = [remark for remark, applies in remarks.items() if applies]
        return legend(present, self.scale if self.sizes else None, apply)

    def add_vertices(self, dot: Any) -> None:
        inside: dict[Frames, list[Vertex]] = {}
        for vertex, frames in self.frames.items():
            for depth in range(len(frames) + 1):
                inside.setdefault(frames[:depth], []).append(vertex)
        # A frame around a lone op, such as a ReLU's, would say nothing new.
        clusters = {(): dot} | {
            frames: self.cluster(frames, index)
            for index, (frames, members) in enumerate(inside.items())
            if frames and len(members) > 1
        }
        for vertex, frames in self.frames.items():
            while frames not in clusters:
                frames = frames[:-1]
            self.add_vertex(clusters[frames], vertex)
        for frames in sorted(clusters, key=len, reverse=True)[:-1]:
            clusters[frames[:-1]].subgraph(clusters[frames])

    def cluster(self, frames: Frames, index: int) -> Any:
        narrow = self.direction == "TB"  # where arrows come in from above, past the caption
        look = {"style": "filled,rounded", "color": "#c9d1d9", "labelloc": "t", "labeljust": "l"}
        look["margin"] = "30" if narrow and len(frames) == 1 else "8"
        look["fillcolor"] = "#f9fafb" if len(frames) % 2 else "#eef1f4"
        look["label"] = frame_label(frames[-1], narrow=narrow)
        return graphviz.Digraph(f"cluster_{index}", graph_attr=look)

    def add_vertex(self, dot: Any, vertex: Vertex) -> None:
        look = LOOKS[self.roles[vertex]]._asdict()
        if self.roles[vertex] == "output":
            look["peripheries"] = "2"
        if vertex.broken:
            look |= {"color": ALARM, "fillcolor": LOOKS[BROKEN].fillcolor}
        if vertex.culprit:
            look |= {"color": ALARM, "penwidth": "3"}
        if vertex.role in ("fold", "module"):
            look["margin"] = "0.12,0.09"
        label = vertex_label(vertex, self.scale, flat=self.direction == "TB")
        dot.node(self.ids[vertex], label, id=self.ids[vertex], **look)

    def anchor(self, leaf: Vertex) -> Vertex | None:
        """The op that a leaf stands beside, which shortens the picture: its middle user."""
        users = sorted(self.users[leaf], key=self.level.__getitem__)
        user = users[len(users) // 2]
        if len(users) > 2:
            in_turn = self.level[users[0]] < self.level[user] < self.level[users[-1]]
            return user if in_turn and leaf.role == "parameter" else None
        frames = self.frames[leaf]
        in_a_chain = frames or any(not edge.source.is_leaf for edge in self.graph[user])
        has_room = len(users) == 1 and len(self.graph[user]) in (2, 3)
        return user if in_a_chain and has_room and frames == self.frames[user] else None

    def arrows(self, edge: Edge) -> dict[str, dict[str, str]]:
        """A grey arrow for the value and, against it, a coloured one for the gradient."""
        size = edge.tensor.size
        if size is None:
            return {"forward": {}}
        width = 1.2 if edge.is_share else self.scale.width(size)
        backward = {
            "color": self.scale.colour(size),
            "penwidth": f"{width:.2f}",
            "arrowsize": f"{0.7 / math.sqrt(max(1, width / 2)):.2f}",
            "style": "dashed" if edge.is_share else "solid" if size else "dotted",
        }
        if edge.is_share and edge.source.is_leaf and len(self.users[edge.source]) > 2:
            return {"forward": backward | {"dir": "both"}}  # half the lines of a shared weight
        return {"backward": backward, "forward": {}}

    def mark(self, edge: Edge, target: Vertex) -> str:
        """An edge's words. One from a box of shared weights says which weight it carries."""
        source = edge.source
        if not (source.is_leaf and source.members):
            return edge.mark.strip()
        if target.members or len(source.members) > LISTED or len(self.users[source]) == 1:
            return ""
        return (edge.tensor.title.rpartition(".")[2] + edge.mark).strip()

    def add_edge(self, dot: Any, edge: Edge, target: Vertex) -> None:
        anchor = self.anchor(edge.source) if edge.source.is_leaf else None
        # Graphviz puts a tail before its head, and a shared weight belongs amid its users.
        turned = anchor is not None and self.level[target] < self.level[anchor]
        ends = [self.ids[edge.source], self.ids[target]]
        mark = self.mark(edge, target)
        for way, look in self.arrows(edge).items():
            look["class"] = f"{way} to-{ends[1]}"  # for the page's script
            if (way == "backward") != turned:
                look.setdefault("dir", "back")
            # Keeps a chain of ops straight. So would `group`, but it breaks dot's clusters.
            if not edge.source.is_leaf and self.level[target] == self.level[edge.source] + 1:
                look["weight"] = "40"
            if target is anchor:
                look["minlen"] = "0"
            if mark and way == "forward":  # a label would part a leaf from the op beside it
                look["xlabel" if target is anchor else "label"] = f"<{text(f'  {mark}  ')}>"
            dot.edge(*(reversed(ends) if turned else ends), **look)
