"""What backward leaves on a graph's nodes for a picture, after it has freed their arrays."""

from __future__ import annotations

from typing import NamedTuple

from autograd_mini.core.arrays import Array, Value, is_abstract
from autograd_mini.core.graph import Leaf, Node, Source
from autograd_mini.core.hooks import backward_hooks
from autograd_mini.ops.magnitude import norm
from autograd_mini.ops.primitives.shapes import transpose

KEPT_WHOLE = 256  # elements; of anything larger there is only a `Summary`
CORNERS = [  # by the number of axes
    (*[0] * (ndim - 2), slice(8) if ndim > 1 else None, slice(16)) for ndim in range(65)
]


class Summary(NamedTuple):
    """Enough of a large array to draw it."""

    shape: tuple[int, ...]
    norm: float
    corner: Array  # the first rows and columns of its first matrix


def summarize(array: Array) -> Array | Summary:
    if array.size <= KEPT_WHOLE:
        return array if array.base is None else array.copy()
    return tuple.__new__(Summary, (array.shape, norm(array), array[CORNERS[array.ndim]].copy()))


def is_mark(node: Node) -> bool:
    """A transposed leaf is drawn as a mark on its edge, and so needs no numbers."""
    return node.op is transpose and type(node.inputs[0]) is Leaf and not node.name


def leave_note(node: Source, grad: Value, freeing: bool) -> None:
    """A node's note is its value and its gradient, and a constant's is its value."""
    if type(node) is not Node:
        return
    out: Value = node.out
    if not out.ndim and out.base is None:
        node.note = out, grad
    elif is_abstract(out):  # one of a large array's many states, in a loop that writes to it
        node.note = out, None
    elif freeing or node.op.kind == "update":  # whose gradient is about to change in place
        node.note = (None, None) if is_mark(node) else (summarize(out), summarize(grad))
    else:
        node.note = out, grad
    if freeing:
        for index, source in enumerate(node.inputs):
            if type(source) is Leaf and source.weight is None and source.note is None:
                value = node.values[index]
                source.note = value if is_abstract(value) else summarize(value)


backward_hooks.append(leave_note)
