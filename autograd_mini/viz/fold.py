"""Shorten a graph until it can be read, and write on each box what went into it.

Every box takes ops that ran one after the other, so folding never makes a cycle.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from autograd_mini.viz.reading import Call, Edge, Graph, Vertex, shared_calls, users_of

Boxes = dict[Vertex, Vertex]  # the box that each hidden vertex goes into

LONGEST_PERIOD = 400  # ops in one repetition
FEWEST_REPEATS = 4  # the first and the last stay in view
DEEPEST_TRIED = 4
BARS = 24


def fold(graph: Graph, depth: int | None, max_nodes: int) -> Graph:
    """Fold modules at `depth`, or as few as will do, then repetitions, then the middle."""
    deepest = max(len(vertex.calls) for vertex in graph)
    shallower = range(min(deepest - 1, DEEPEST_TRIED), 0, -1)
    folded = fold_at(graph, deepest if depth is None else depth, max_nodes)
    for tried in shallower if depth is None else ():
        # A try takes time, and cannot help where far too much lies outside those modules.
        outside = sum(len(vertex.calls) <= tried for vertex in folded)
        if len(folded) > max_nodes and outside < 20 * max_nodes:
            folded = fold_at(graph, tried, max_nodes)
    if len(folded) <= max_nodes:
        return folded
    return fold_leaves(fold_middle(folded, max_nodes))


def fold_at(graph: Graph, depth: int, max_nodes: int) -> Graph:
    folded = fold_modules(graph, depth)
    return folded if len(folded) <= max_nodes else fold_leaves(fold_repeats(folded))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def severity(vertex: Vertex) -> tuple[bool, float]:
    """Orders vertices by their gradients' norms, with NaN above any other."""
    return math.isnan(vertex.size or 0), -1 if vertex.size is None else vertex.size


def box(members: Sequence[Vertex], title: str, *notes: str) -> Vertex:
    """A vertex in place of `members`. Its value and gradient are those of the last one."""
    last = members[-1]
    vertex = Vertex("fold", title, last.value, last.grad, last.size, count=0, notes=notes)
    vertex.members, vertex.calls = members, shared_calls(members)
    return vertex


def profile(members: Sequence[Vertex]) -> tuple[float, ...]:
    """The gradient norms of evenly spaced members."""
    sizes = [member.size for member in members if member.size is not None]
    picks = np.linspace(0, len(sizes) - 1, min(len(sizes), BARS)).round()
    return tuple(sizes[int(pick)] for pick in picks)


def rate(rounds: Sequence[Vertex]) -> float | None:
    """The geometric mean of the factors by which the gradient's norm changes, going back."""
    first, last = rounds[0].size or 0, rounds[-1].size or 0
    if not (0 < first < math.inf and 0 < last < math.inf):
        return None
    return math.exp((math.log(first) - math.log(last)) / (len(rounds) - 1))


def kind(vertex: Vertex) -> str:
    return vertex.node.op.name if vertex.node else vertex.title


def contract(graph: Graph, boxes: Boxes) -> Graph:
    """Replace vertices by their boxes, and the edges between two boxes by one."""
    if not boxes:
        return graph
    merged: dict[Vertex, dict[Vertex, Edge]] = {}
    for vertex, edges in graph.items():
        target = boxes.get(vertex, vertex)
        if target is not vertex:
            target.count += vertex.count
            target.broken |= vertex.broken
        if not target.is_leaf and target in merged:  # a box comes after all of its sources
            merged[target] = merged.pop(target)
        incoming = merged.setdefault(target, {})
        for source, tensor, mark, uses in edges:
            if (source := boxes.get(source, source)) is not target:
                uses += incoming[tensor].uses if tensor in incoming else 0
                incoming[tensor] = Edge(source, tensor, mark if target is vertex else "", uses)
    return {vertex: one_per_source(incoming.values()) for vertex, incoming in merged.items()}


def one_per_source(edges: Iterable[Edge]) -> list[Edge]:
    """Of the tensors that come out of one box, show the one with the largest gradient."""
    chosen: dict[Vertex, Edge] = {}
    for edge in edges:
        if edge.source not in chosen or severity(edge.tensor) > severity(
            chosen[edge.source].tensor
        ):
            chosen[edge.source] = edge
    return list(chosen.values())


def with_private_leaves(graph: Graph, boxes: Boxes) -> Boxes:
    """Also hide each leaf that is used in one box only."""
    for leaf, users in users_of(graph).items() if boxes else ():
        home = boxes.get(users[0])
        if leaf.is_leaf and home and all(boxes.get(user) is home for user in users):
            boxes[leaf] = home
    return boxes


def fold_modules(graph: Graph, depth: int) -> Graph:
    """One box for each call of a module that lies `depth` levels inside the outermost."""
    inside: dict[Call, list[Vertex]] = {}
    for vertex in graph:
        if len(vertex.calls) > depth:
            inside.setdefault(vertex.calls[depth], []).append(vertex)
    boxes: Boxes = {}
    for call, members in inside.items():
        notes = [counted(call.parameters, "parameter")] if call.parameters else []
        module = box(members, call.kind, *notes)
        module.role, module.name, module.calls = "module", call.name, module.calls[:depth]
        boxes.update(dict.fromkeys(members, module))
    return contract(graph, boxes)


def repetitions(symbols: Sequence[int]) -> list[tuple[int, int, int]]:
    """(start, period, repeats) of runs that do not overlap, those that hide most going first."""
    text, runs = np.array(symbols), []
    for period in range(1, min(LONGEST_PERIOD, len(text) // FEWEST_REPEATS) + 1):
        echoes = np.diff(text[period:] == text[:-period], prepend=False, append=False)
        starts, stops = np.flatnonzero(echoes).reshape(-1, 2).T
        repeats = (stops - starts) // period + 1
        wanted = (repeats >= FEWEST_REPEATS) & ((repeats - 2) * period >= 3)
        found = zip(starts[wanted].tolist(), repeats[wanted].tolist(), strict=True)
        runs += [(start, period, count) for start, count in found]
    taken, chosen = np.zeros(len(text), bool), []
    for start, period, count in sorted(runs, key=lambda run: (2 - run[2]) * run[1]):
        # The ends stay in view, so two runs may share them.
        if not taken[start + period : start + (count - 1) * period].any():
            taken[start : start + count * period] = True
            chosen.append((start, period, count))
    return chosen


def fold_repeats(graph: Graph) -> Graph:
    """Of ops that repeat, as in a loop or a stack of layers, keep the first and the last round."""
    ops = [vertex for vertex in graph if not vertex.is_leaf]
    alphabet: dict[object, int] = {}
    symbols = [alphabet.setdefault((kind(op), op.value.shape), len(alphabet)) for op in ops]
    boxes: Boxes = {}
    for start, period, repeats in repetitions(symbols):
        members = ops[start + period : start + (repeats - 1) * period]
        names = [kind(member) for member in members[:period]]
        listed = ", ".join(names) if period <= 6 else f"{names[0]} … {names[-1]} ({period} ops)"
        repeat = box(members, f"{repeats - 2:,} more times", listed)
        rounds = members[period - 1 :: period]
        repeat.profile = profile(rounds)
        if any(
            edge.source is rounds[0] for op in members[period : 2 * period] for edge in graph[op]
        ):
            repeat.rate = rate(rounds)  # only where each round feeds the next
        boxes.update(dict.fromkeys(members, repeat))
    return contract(graph, with_private_leaves(graph, boxes))


def fold_leaves(graph: Graph) -> Graph:
    """One box for the weights that a loop shares, and one for the many leaves of a `stack`."""
    alike: dict[tuple[str, Vertex], list[Vertex]] = {}
    for leaf, users in users_of(graph).items():
        if leaf.is_leaf:
            loops = (user for user in users if user.role == "fold")
            alike.setdefault((leaf.role, next(loops, users[0])), []).append(leaf)
    boxes: Boxes = {}
    for (role, user), leaves in alike.items():
        if len(leaves) > (1 if user.role == "fold" else 3):
            members = [member for leaf in leaves for member in leaf.members or [leaf]]
            pile = box(members, f"{len(members):,} {role} tensors")
            pile.role, pile.size = leaves[0].role, max(leaves, key=severity).size
            boxes.update(dict.fromkeys(leaves, pile))
    return contract(graph, boxes)


def fold_middle(graph: Graph, max_nodes: int) -> Graph:
    """The last resort: keep as much of the beginning and the end as there is room for."""
    ops = [vertex for vertex in graph if not vertex.is_leaf]

    def kept(ordered: Iterable[Vertex]) -> int:
        shown: set[Vertex] = set()
        for count, op in enumerate(ordered):
            shown.update([op], (edge.source for edge in graph[op] if edge.source.is_leaf))
            if len(shown) > max_nodes // 4:
                return count
        return 0

    members = ops[kept(ops) : -max(1, kept(reversed(ops)))]
    if len(members) < 2:
        return graph
    tally: Counter[str] = Counter()
    for member in members:
        tally[kind(member) if member.role != "fold" else "in repeats"] += member.count
    commonest = [f"{count:,} {name}" for name, count in tally.most_common(3)]
    middle = box(members, "the middle", *commonest, *["…"] * (len(tally) > 3))
    middle.profile = profile(members)
    return contract(graph, with_private_leaves(graph, dict.fromkeys(members, middle)))
