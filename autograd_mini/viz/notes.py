"""What backward leaves on a graph's nodes for a picture, after it has freed their arrays.

This runs in every training step and a picture is rare, so it puts work off. A small array stays
whole, and most graphs are gone before it is due to be summarized. A large one has to go at once.
A training loop keeps only its leaves, from which a picture runs the pass again.

A node's note is its value and its gradient, and a constant's is its value. Each is an array, a
`Summary`, or the first fields of one, which are quicker to make. A note that was put off is only
a shape and a dtype, and that of its loss is what the pass needs to run again.
"""

from __future__ import annotations

import contextlib
import math
import operator
from collections import deque
from collections.abc import Callable
from weakref import ref

import numpy as np

from autograd_mini.core.arrays import Array, Value, is_abstract
from autograd_mini.core.backward import backpropagate
from autograd_mini.core.graph import Leaf, Node, Source, ancestors, is_live
from autograd_mini.core.hooks import Visitor, backward_hooks, observers, setting
from autograd_mini.core.op import Update
from autograd_mini.core.tensor import array_of, source_of, wrap
from autograd_mini.ops.primitives.shapes import transpose
from autograd_mini.viz.summary import SAMPLED, measure, summarize

SMALL = 2 * SAMPLED  # an array of no more elements is not worth the bookkeeping
LARGE = 2**15  # an array of more is not kept
ROOM = 2**23  # elements of the values that one pass may keep whole
CACHED = 2**17  # elements of weights that are copied within a core's own cache
LATEST_PASSES = 4  # keep those; older ones are summarized
FIRST_PASSES = 8  # from one line of code, after which that line counts as a training loop
MARK = None, None  # the note of a transposed leaf, which is drawn as a mark on its edge

Leaves = dict[Leaf, Array]  # with their values as the ops saw them


def apart(array: Array) -> Array:
    """The array, without the large one that it may be a part of."""
    return array.copy("K") if LARGE < getattr(array.base, "size", 0) > array.size else array


class Notes:
    """Takes them during one pass."""

    __slots__ = ("kept", "room")

    def __init__(self, root: Node, leaves: Leaves) -> None:
        # The output and the nodes that hold the most. They lead to all the others.
        self.kept: list[ref[Source]] = [ref(root)]
        self.room = ROOM
        for leaf, value in leaves.items():
            if leaf.weight is None and (leaf.note is None or type(leaf.note[0]) is tuple):
                leaf.note = (apart(value) if self.keeps(leaf, value) else summarize(value),)

    def leave(self, node: Source, grad: Value, freeing: bool) -> None:
        if type(node) is not Node:
            return
        out: Value = node.out
        is_write = type(node.op) is Update
        if node.op is transpose and type(node.inputs[0]) is Leaf and not node.name:
            node.note = MARK  # holding a weight would make the optimizer copy it
        elif is_write and is_abstract(out):  # one of a large array's many states, in a loop
            node.note = out, out
        elif not freeing:
            node.note = out, grad
        elif self.keeps(node, out):
            node.note = apart(out), grad
        elif math.isfinite(getattr(summary := summarize(grad), "norm", 0)):
            node.note = summarize(out), summary
        else:  # whole, for the rules that may be to blame to run again
            node.note = (out, grad) if self.has_room(node, out) else (summarize(out), summary)
        if is_write and node.note[1] is grad:  # which is about to change in place
            node.note = node.note[0], grad.copy()

    def keeps(self, source: Source, array: Array) -> bool:
        """Whether an array stays whole for now."""
        return array.size <= SMALL or (array.size <= LARGE and self.has_room(source, array))

    def has_room(self, source: Source, array: Array) -> bool:
        if array.size > self.room:
            return False
        self.room -= array.size
        self.kept.append(ref(source))
        return True

    def expire(self) -> None:
        """Summarize what is left of the pass, unless its graph was retained."""
        if living := [*filter(None, map(operator.call, self.kept))]:
            for source in ancestors(*living):
                if source.note and not is_live(source):
                    source.note = tuple(map(summarize, source.note))


def is_deferred(node: Node) -> bool:
    """Whether the note of a loss is its leaves, value and seed, for its pass to run again."""
    return node.note is not None and len(node.note) == 3


def expire(due: Notes | Node | None) -> None:
    """Let go of what a pass kept. Of a deferred one, shapes stay."""
    if type(due) is Notes:
        due.expire()
    elif type(due) is Node and is_deferred(due):
        due.note = due.note[1].shape, due.note[1].dtype


def run_again(root: Node) -> None:
    """An op with a state of its own may now fail, or give another loss. Then only shapes stay."""
    leaves, loss, seed = root.note
    expire(root)
    order = ancestors(root)
    for leaf in order:
        if type(leaf) is Leaf and leaf not in leaves:
            if leaf.weight is None or source_of(leaf.weight) is not leaf:
                return  # the optimizer has changed a weight that was not kept
            leaves[leaf] = array_of(leaf.weight)
    if any(map(is_abstract, leaves.values())):
        return
    freed = [node for node in order if type(node) is Node and node.out is None]
    with setting(observers, ()), contextlib.suppress(Exception):
        for node in freed:
            node.values = [getattr(x, "out", leaves.get(x, x)) for x in node.inputs]
            node.out = np.asarray(node.op.forward(*node.values, **node.params))
        if np.allclose(np.asarray(root.out), loss, atol=0):
            order = [source for source in order if source.requires_grad]
            visitors = [start_notes(root, leaves)]
            backpropagate(order, {root: wrap(seed)}, (), free=True, visitors=visitors)
    for node in freed:
        node.out, node.values = None, []


def catch_up(nodes: list[Node]) -> None:
    """Take the notes of these nodes that were put off. Until then each is a shape and a dtype."""
    drawn = set(nodes)
    for root in map(operator.call, latest.copy()):
        if type(root) is Node and is_deferred(root) and not drawn.isdisjoint(ancestors(root)):
            run_again(root)
    for node in nodes:
        if node.note and isinstance(node.note[1], np.dtype):
            node.note = (node.note, node.note) if node.out is None else None


passes: dict[int, int] = {}  # by the address of a site's instruction, since code is slow to hash
latest: deque[Callable[[], Notes | Node | None]] = deque([lambda: None] * LATEST_PASSES)


def start_notes(root: Node, leaves: Leaves) -> Visitor:
    notes = Notes(root, leaves)
    latest.append(lambda: notes)
    expire(latest.popleft()())
    return notes.leave


def is_cheap_to_keep(weights: int, order: list[Source]) -> bool:
    """The optimizer has to copy a weight that is kept, which may be much beside the ops' work."""
    needed = (weights - LARGE) // 2 if weights <= CACHED else 2 * weights  # elements of results
    for node in order:
        if needed <= 0:
            break
        if type(node) is Node and node.out is not None and node.op is not transpose:
            needed -= node.out.size
    return needed <= 0


def begin(order: list[Source], seed: Array, freeing: bool) -> Visitor | None:
    """Choose how to take a pass's notes. Each line here shows in the time of a small step."""
    if type(root := order[-1]) is not Node:
        return None
    leaves, size = {}, 0
    for node in order:
        if type(node) is Node:
            out: Value = node.out
            node.note = out.shape, out.dtype
            index = 0
            for source in node.inputs:
                if type(source) is Leaf:
                    leaves[source] = node.values[index]
                index += 1  # noqa: SIM113  # `enumerate` is slower
    code, offset = root.site
    if passes.get(site := id(code) + offset, 0) < FIRST_PASSES:
        passes[site] = passes.get(site, 0) + 1
        return start_notes(root, leaves)
    if observers.get() or not freeing:
        return start_notes(root, leaves)
    if (measure(out) if out.ndim else out.item()) * 0 != 0:  # not finite
        return start_notes(root, leaves)  # its culprit may be sought much later
    for leaf, value in leaves.items():
        if leaf.weight is not None:
            size += value.size
        elif leaf.note is None:
            leaf.note = ((value.shape, value.dtype),)
    if size > LARGE and not is_cheap_to_keep(size, order):
        leaves = {leaf: value for leaf, value in leaves.items() if leaf.weight is None}
    root.note = leaves, out, seed
    latest.append(ref(root))  # weakly, for what it holds has to go with its graph
    if due := latest.popleft()():
        expire(due)
    return None


backward_hooks.append(begin)
