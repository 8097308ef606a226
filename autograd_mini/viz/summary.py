"""What backward leaves on a graph's nodes for a picture, after it has freed their arrays."""

from __future__ import annotations

import weakref
from collections import deque
from typing import NamedTuple

import numpy as np

from autograd_mini.core.arrays import Array, Value, is_abstract
from autograd_mini.core.graph import Leaf, Node, Source
from autograd_mini.core.hooks import backward_hooks
from autograd_mini.ops.magnitude import norm
from autograd_mini.ops.primitives.shapes import transpose

KEPT_WHOLE = 256  # elements; of anything larger there is only a `Summary`
RECENT_ELEMENTS = 2**18
CORNERS = [  # by the number of axes
    (*[0] * (ndim - 2), slice(8) if ndim > 1 else None, slice(16)) for ndim in range(65)
]


class Summary(NamedTuple):
    """Enough of a large array to draw it."""

    shape: tuple[int, ...]
    norm: float
    corner: Array  # the first rows and columns of its first matrix


def summarize(array: Value) -> Value:
    if not isinstance(array, np.ndarray) or is_abstract(array):
        return array
    if array.size <= KEPT_WHOLE:
        return array if array.base is None else array.copy()
    return tuple.__new__(Summary, (array.shape, norm(array), array[CORNERS[array.ndim]].copy()))


def is_mark(node: Node) -> bool:
    """A transposed leaf is drawn as a mark on its edge, and so needs no numbers."""
    return node.op is transpose and type(node.inputs[0]) is Leaf and not node.name


class Recent:
    """Arrays of a middle size stay whole at first, for their graph will likely be gone soon."""

    def __init__(self) -> None:
        self.notes: deque[tuple[weakref.ref[Source], int]] = deque()
        self.size = 0

    def add(self, source: Source, size: int) -> None:
        self.notes.append((weakref.ref(source), size))
        self.size += size
        while self.size > RECENT_ELEMENTS and self.notes:
            reference, size = self.notes.popleft()
            self.size -= size
            if (old := reference()) is not None:
                old.note = tuple(map(summarize, old.note))


def leave_note(node: Source, grad: Value, freeing: bool) -> None:
    """A node's note is its value and its gradient, and a constant's is its value."""
    if type(node) is not Node:
        return
    out: Value = node.out
    if not out.ndim and out.base is None:
        node.note = out, grad
    elif is_abstract(out):  # one of a large array's many states, in a loop that writes to it
        node.note = out, None
    elif node.op.kind == "update":  # whose gradient is about to change in place
        node.note = summarize(out), summarize(grad)
    elif not freeing:
        node.note = out, grad
    elif is_mark(node):
        node.note = None, None
    else:
        keep(node, out, grad)
    for index, source in enumerate(node.inputs) if freeing else ():
        if type(source) is Leaf and source.weight is None and source.note is None:
            keep(source, node.values[index])


def keep(source: Source, *arrays: Array) -> None:
    size = 0
    for array in arrays:
        size += array.size if array.base is None else getattr(array.base, "size", 0)
    if size > RECENT_ELEMENTS // 8:
        source.note = tuple(map(summarize, arrays))
    else:
        source.note = arrays
        if size > KEPT_WHOLE:
            RECENT.add(source, size)


RECENT = Recent()
backward_hooks.append(leave_note)
