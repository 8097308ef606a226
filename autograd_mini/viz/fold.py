"""Choose which boxes are open, so that a picture shows as much as it has room for."""

from __future__ import annotations

from collections.abc import Iterable

from autograd_mini.viz import boxes
from autograd_mini.viz.boxes import Members, likeness, severity
from autograd_mini.viz.reading import Edge, Graph, Vertex

Frames = tuple[Vertex, ...]  # open boxes, outermost first
MAX_NODES = 32  # by default
SPARE = 64  # more by default, for a whole round of a loop or for the depth that was asked for
ROOM_INSIDE = 48  # members of a box that is opened on the page


def is_frame(vertex: Vertex) -> bool:
    """Whether a picture can show it open: a module, or one round of a loop."""
    return vertex.role == "module" or len(vertex.rounds) == 1


class Folding:
    """A graph as a tree of boxes. `opened` has the members that each open box shows."""

    def __init__(self, graph: Graph, depth: int | None, max_nodes: int | None) -> None:
        self.graph, self.depth = graph, depth
        self.max_nodes, self.spare = (max_nodes, 0) if max_nodes else (MAX_NODES, SPARE)
        self.root = boxes.box("fold", "", boxes.by_module(list(graph)))
        self.opened: dict[Vertex, Members] = {}
        self.examples: set[Vertex] = set()  # the first round of each loop
        self.room = self.max_nodes - 1
        if not self.open_all():
            self.open(self.root, self.shortened(self.root, self.room + 1))
            self.open_one_of_each()
            self.open_by_level()

    def may_open(self, vertex: Vertex) -> bool:
        is_too_deep = self.depth is not None and vertex.call and len(vertex.calls) >= self.depth
        return is_frame(vertex) and not is_too_deep

    def open(self, box: Vertex, members: Members) -> None:
        self.opened[box] = members
        self.room -= len(members) - 1

    def open_all(self) -> bool:
        """Open every module that `depth` allows, if all of them fit with nothing else folded."""
        found = [self.root]
        for box in found:
            found += filter(self.may_open, box.members)
        if sum(len(box.members) - 1 for box in found) > self.room:
            return False
        for box in found:
            self.open(box, box.members)
        return True

    def shortened(self, box: Vertex, room: int | None = None) -> Members:
        """A box's members with their repetitions folded, and their middle if they exceed `room`."""
        members, examples = boxes.by_repetition(box.members)
        self.examples.update(examples)
        piled = boxes.in_piles(members)
        return piled if room is None or len(piled) <= room else boxes.without_middle(members, room)

    def open_one_of_each(self) -> None:
        """Open what shows a model's structure: the way to a culprit, a loop's body, one block."""
        waiting, seen = list(filter(self.may_open, self.opened[self.root])), set()
        while waiting:
            box = min(waiting, key=lambda x: (not x.culprit, x not in self.examples, len(x.calls)))
            waiting.remove(box)
            is_wanted = box in self.examples or self.depth is not None
            if not (box.culprit or is_wanted):
                is_layer = box.count <= self.max_nodes and not any(x.members for x in box.members)
                if (is_layer and box.calls) or likeness(box) in seen:
                    continue
            seen.add(likeness(box))
            room = self.room + 1 + self.spare * is_wanted
            # With little room, the two ends beside a folded middle would say too little.
            members = self.shortened(box, room if room > self.max_nodes // 2 else None)
            if len(members) <= room:
                self.open(box, members)
                waiting += filter(self.may_open, members)

    def open_by_level(self) -> None:
        """Open the rest from the outside in, a whole level or none of it."""
        while closed := {x: len(around) for x, around in self.shown().items() if self.may_open(x)}:
            outermost = min(closed.values())
            level = {box: self.shortened(box) for box, deep in closed.items() if deep == outermost}
            if sum(len(members) - 1 for members in level.values()) > self.room:
                return
            for box, members in level.items():
                self.open(box, members)

    def members(self, box: Vertex) -> Members:
        """What a box shows once it is open, whether or not it is now."""
        if box in self.opened:
            return self.opened[box]
        if not is_frame(box):
            return boxes.in_parts(box)
        return box.members if len(box.members) <= ROOM_INSIDE else self.shortened(box, ROOM_INSIDE)

    def shown(self) -> dict[Vertex, Frames]:
        """The vertices in view, in the order of execution, with the open boxes around each."""
        found: dict[Vertex, Frames] = {}
        waiting: list[tuple[Vertex, Frames]] = [(x, ()) for x in reversed(self.opened[self.root])]
        while waiting:
            vertex, around = waiting.pop()
            if vertex in self.opened:
                waiting += ((x, (*around, vertex)) for x in reversed(self.opened[vertex]))
            else:
                found[vertex] = around
        return found

    def folded(self) -> Graph:
        """The graph with each closed box in place of its contents."""
        shown = self.shown()
        place = {inner: vertex for vertex in shown for inner in boxes.contents([vertex])}
        merged: dict[Vertex, dict[object, Edge]] = {vertex: {} for vertex in shown}
        for vertex, edges in self.graph.items():
            incoming = merged[target := place[vertex]]
            for edge in edges:
                if (source := place[edge.source]) is not target:
                    uses = incoming[edge.tensor].uses + 1 if edge.tensor in incoming else 1
                    mark = edge.mark if target is vertex else ""
                    incoming[edge.tensor] = Edge(source, edge.tensor, mark, uses)
        return {vertex: one_per_source(incoming.values()) for vertex, incoming in merged.items()}


def one_per_source(edges: Iterable[Edge]) -> list[Edge]:
    """Of the tensors that come out of one box, show the one with the largest gradient."""
    chosen: dict[Vertex, Edge] = {}
    for edge in edges:
        if severity(edge.tensor) > severity(chosen.setdefault(edge.source, edge).tensor):
            chosen[edge.source] = edge
    return list(chosen.values())
