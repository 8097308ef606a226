"""Find the op that made the first NaN or infinity, forward or backward."""

from __future__ import annotations

import math
from collections.abc import Iterable
from enum import IntEnum

import numpy as np

from autograd_mini.viz.formatting import heading
from autograd_mini.viz.reading import Culprit, Edge, Graph, Vertex
from autograd_mini.viz.shares import is_whole, passes_on, receivers, shares_of
from autograd_mini.viz.source import line_of

FINITE, INFINITE, NAN = range(3)  # an input accounts for a result that is no worse than itself
WORDS = {INFINITE: "infinity", NAN: "NaN"}
Health = dict[Vertex, int]


class Guilt(IntEnum):
    """What is known of whether a rule spoiled a gradient."""

    NONE = 0
    UNLIKELY = 1
    POSSIBLE = 2
    CERTAIN = 3


def health(size: float) -> int:
    return NAN if math.isnan(size) else INFINITE if math.isinf(size) else FINITE


def mark_culprit(graph: Graph) -> None:
    """A NaN that does no harm is named only if there is no other, and a mask's infinity never."""
    output = next(reversed(graph))
    if math.isfinite(output.magnitude or 0) and not any(vertex.broken for vertex in graph):
        return
    values: Health = {}
    for vertex, edges in graph.items():
        if vertex.magnitude is None and vertex.node and passes_on(vertex.node):  # and not kept
            values[vertex] = max((values[edge.source] for edge in edges), default=FINITE)
        else:
            values[vertex] = FINITE if vertex.is_stale else health(vertex.magnitude or 0)
    culprit = in_forward(graph, values, [output]) or in_backward(graph, values)
    if culprit is None:
        culprit = in_forward(graph, values, [x for x in graph if values[x] == NAN][:1])
        culprit = culprit and culprit._replace(verdict=f"{culprit.verdict}, which goes unused")
    if culprit:
        culprit.vertex.culprit = culprit


def in_forward(graph: Graph, values: Health, symptoms: Iterable[Vertex]) -> Culprit | None:
    """Follow the worst inputs back, and blame the first vertex that is worse than its own."""
    trail, culprit = {vertex for vertex in symptoms if values[vertex]}, None
    if not trail:
        return None
    for vertex in filter(trail.__contains__, reversed(graph)):
        worst = max((values[edge.source] for edge in graph[vertex]), default=FINITE)
        trail.update(edge.source for edge in graph[vertex] if values[edge.source] == worst > FINITE)
        is_mask = vertex.is_leaf or any(
            not isinstance(x, Edge) and math.isinf(abs(x)) for x in vertex.operands
        )
        if values[vertex] > max(worst, INFINITE if is_mask else FINITE):
            verb = "holds" if vertex.is_leaf else "made"
            culprit = Culprit(vertex, f"{name(vertex)} {verb} the first {WORDS[values[vertex]]}")
    output = next(reversed(graph))
    if culprit is None and output in trail and not output.value.shape:  # a loss is never a mask
        first = next(filter(trail.__contains__, graph))
        culprit = Culprit(first, f"{name(first)} holds the first infinity")
    for vertex in trail if culprit else ():
        vertex.broken = True
    return culprit


def in_backward(graph: Graph, values: Health) -> Culprit | None:
    grads: Health = {}
    for vertex in reversed(graph):
        inherited = max((grads[user] for user in vertex.users), default=FINITE)
        is_unknown = vertex.size is None and vertex.grad is not None
        grads[vertex] = inherited if is_unknown else health(vertex.size or 0)
    spoiled = [x for x in graph if grads[x] and not any(grads[user] for user in x.users)]
    # Backward came to the latest op first.
    found = map(blame_a_user, spoiled)
    culprit = max(found, key=lambda each: each.vertex.span[0], default=None)
    if culprit is None or culprit.vertex.node is None:
        return culprit
    seen = [culprit.vertex, *(edge.source for edge in graph[culprit.vertex])]
    return in_forward(graph, values, seen) or culprit


def blame_a_user(spoiled: Vertex) -> Culprit:
    """Its users all got finite gradients, so the one whose share is not finite made it so."""
    guilt = {user: guilt_of(user, spoiled) for user in reversed(spoiled.users)}
    worst, what = max(guilt.values(), default=Guilt.NONE), WORDS[health(spoiled.size or 0)]
    if worst == Guilt.NONE:
        cause = "overflowed as a sum" if len(guilt) > 1 else "came from outside this graph"
        cause += ", or is left from an earlier pass" * spoiled.is_leaf
        return Culprit(spoiled, f"the gradient of {name(spoiled)} {cause}", in_backward=True)
    first, *others = (user for user, degree in guilt.items() if degree == worst)
    verdict = f"the derivative of {name(first)} made the first {what}"
    if others and worst != Guilt.CERTAIN:
        verdict += f", or that of {name(others[0])} did; retain_graph=True will tell"
    return Culprit(first, verdict, in_backward=True)


def guilt_of(user: Vertex, spoiled: Vertex) -> Guilt:
    assert user.node
    wanted = [index for index, edge in receivers(user).items() if edge.source is spoiled]
    if not wanted or user.grad is None or passes_on(user.node):
        return Guilt.NONE
    if shares := shares_of(user, wanted):
        is_finite = all(np.isfinite(share).all() for share in shares.values())
        return Guilt.NONE if is_finite else Guilt.CERTAIN
    # Its gradient is gone, but ones show where its slope is not finite.
    ones = np.ones(user.value.shape, user.value.dtype)
    if not is_whole(spoiled.grad) or not (shares := shares_of(user, wanted, ones)):
        return Guilt.POSSIBLE
    places = ~np.isfinite(np.asarray(spoiled.grad))
    is_finite = all(np.isfinite(share[places]).all() for share in shares.values())
    return Guilt.UNLIKELY if is_finite else Guilt.CERTAIN


def name(vertex: Vertex) -> str:
    return vertex.node.op.name if vertex.node else heading(vertex)


def accusation(vertex: Vertex) -> list[str]:
    """The verdict on the culprit that a vertex is or holds, its layer, and its line."""
    assert vertex.culprit
    culprit, lines = vertex.culprit.vertex, [vertex.culprit.verdict]
    if culprit.calls and culprit.calls[-1] is not vertex.call:
        lines.append(f"in {culprit.calls[-1].title}")
    return [*lines, str(line_of(culprit.node.site))] if culprit.node else lines
