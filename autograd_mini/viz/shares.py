"""Run one op's rules again. Backward keeps only the sum of a tensor's shares of gradient."""

from __future__ import annotations

import copy
from collections.abc import Collection

import numpy as np

from autograd_mini.core.arrays import Array, Value
from autograd_mini.core.backward import backpropagate
from autograd_mini.core.graph import Leaf, Node, Source
from autograd_mini.core.hooks import observers, setting
from autograd_mini.core.tensor import array_of, wrap
from autograd_mini.viz.reading import Edge, Vertex
from autograd_mini.viz.summary import Summary

MOVING = ("view", "unview", "gather", "update", "join")


def passes_on(node: Node) -> bool:
    """Whether its rules only move and add the gradient's elements, whatever its values are."""
    return node.op.kind in MOVING or node.op.linear or node.op.forward in (np.add, np.subtract)


def is_whole(array: Array | Summary | None) -> bool:
    return array is not None and not isinstance(array, Summary)


def receivers(op: Vertex) -> dict[int, Edge]:
    """The operands to which an op passes a share of gradient, by their position."""
    assert op.node
    return {
        index: edge
        for index, edge in enumerate(op.operands)
        if isinstance(edge, Edge) and op.node.op.rule(index)
        if op.node.inputs[index].requires_grad and edge.source.value.dtype.kind not in "iub"
    }


def value_of(vertex: Vertex, node: Node) -> Value:
    """A value as the rules of `node` need it, or None if it is gone."""
    if is_whole(vertex.value) and not vertex.is_stale:
        return vertex.value
    if not passes_on(node) or vertex.value.dtype.kind in "iub":
        return None
    return np.broadcast_to(np.zeros((), vertex.value.dtype), vertex.value.shape)


def inputs_of(op: Vertex) -> list[Value] | None:
    assert op.node
    values = []
    for operand in op.operands:
        if type(operand) is not Edge:
            values.append(operand)
        elif (value := value_of(operand.source, op.node)) is None:
            return None
        else:
            values.append(value if operand.axes is None else value.transpose(operand.axes))
    return values


def shares_of(op: Vertex, wanted: Collection[int], grad: Value = None) -> dict[int, Array]:
    """Each wanted operand's share, in the shape of its source; none if the numbers are gone.

    With a `grad` to use for the op's own, a result that is gone is computed again.
    """
    assert op.node
    twin, inputs, out = copy.copy(op.node), inputs_of(op), value_of(op, op.node)
    if inputs is None or not wanted or (grad is None and (out is None or not is_whole(op.grad))):
        return {}
    leaves: dict[Source, int] = {Leaf(None, None, is_variable=True): index for index in wanted}
    twin.values, twin.inputs = inputs, [None] * len(inputs)
    for leaf, index in leaves.items():
        twin.inputs[index] = leaf
    seed = wrap(np.asarray(op.grad if grad is None else grad))
    try:
        with setting(observers, ()):
            twin.out = np.asarray(twin.op.forward(*inputs, **twin.params) if out is None else out)
            found = backpropagate([*leaves, twin], {twin: seed}, leaves)
    except Exception:  # a user's rule may count on state that is gone; the picture does without
        return {}
    shares = {}
    for leaf, share in found.items():
        axes = getattr(op.operands[leaves[leaf]], "axes", None)
        array = array_of(share)
        shares[leaves[leaf]] = array if axes is None else array.transpose(np.argsort(axes))
    return shares


def slope_of(op: Vertex, index: int) -> Array:
    """Of an elementwise op whose numbers are there: its rule's answer to a gradient of ones."""
    assert op.node
    rule, inputs, out = op.node.op.rule(index), inputs_of(op), np.asarray(value_of(op, op.node))
    assert rule and inputs
    slope = rule(np.ones(out.shape, out.dtype), out, *inputs, **op.node.params)
    return np.broadcast_to(slope, out.shape)
