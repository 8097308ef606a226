"""What backward leaves on a graph's nodes for a picture, after it has freed their arrays.

This runs in every training step and a picture is rare, so it puts work off. A small array stays
whole, and most graphs are gone before it is due to be summarized. A large one has to go at once.
It is summarized in a loop's first passes and beside a NaN; otherwise only a gradient's norm stays.
"""

from __future__ import annotations

import functools
import math
import operator
from collections import Counter, deque
from typing import Any, NamedTuple
from weakref import ref

import numpy as np

from autograd_mini.core.arrays import Array, Shape, Value, is_abstract
from autograd_mini.core.graph import Leaf, Node, Source, ancestors, is_live
from autograd_mini.core.hooks import backward_hooks
from autograd_mini.core.op import Update
from autograd_mini.core.sites import Site
from autograd_mini.ops.magnitude import norm
from autograd_mini.ops.primitives.shapes import transpose

SAMPLED = 2**10  # elements in a sample; an array of no more stays whole for good
SMALL = 2 * SAMPLED  # an array of no more is not worth the bookkeeping
LARGE = 2**15  # an array of more is not kept
ROOM = 2**23  # elements of the values that one pass may keep whole
LATEST_PASSES = 4  # keep those; older ones are summarized
FIRST_PASSES = 8  # from one line of code, after which that line counts as a training loop
MARK = None, None  # the note of a transposed leaf, which is drawn as a mark on its edge


class Summary(NamedTuple):
    """What is left of an array. All of it is exact, and None is what was not kept."""

    shape: Shape
    dtype: np.dtype[Any]
    norm: float | None = None
    sample: Array | None = None  # evenly spaced along each axis
    nans: int = 0
    infinities: int = 0


@functools.lru_cache(maxsize=1024)
def grid(shape: Shape) -> tuple[slice, ...]:
    """The key that takes a sample."""
    steps, sizes = [1] * len(shape), list(shape)
    while math.prod(sizes) > SAMPLED:
        axis = sizes.index(max(sizes))
        steps[axis] += 1 + steps[axis] // 8
        sizes[axis] = -(-shape[axis] // steps[axis])
    pairs = zip(shape, steps, strict=True)
    return tuple(slice((size - 1) % step // 2, None, step) for size, step in pairs)


def measure(array: Array) -> float:
    """The Euclidean norm, with no copy of what a broadcast repeats."""
    if array.size > SAMPLED and 0 in array.strides:
        once = array[tuple(slice(None if stride else 1) for stride in array.strides)]
        if once.size < array.size:
            return measure(once) * math.sqrt(array.size / once.size)
    return norm(array)


def count_not_finite(array: Array) -> tuple[int, int]:
    """The number of NaN, and of infinities."""
    nans = int(np.count_nonzero(np.isnan(array)))
    return nans, array.size - int(np.count_nonzero(np.isfinite(array))) - nans


def summarize(array: Value) -> Value:
    if not isinstance(array, np.ndarray) or is_abstract(array):
        return array
    if array.size <= SAMPLED:
        return array if array.base is None else array.copy()
    size, sample = measure(array), array[grid(array.shape)].copy()
    counts = () if math.isfinite(size) else count_not_finite(array)
    return Summary(array.shape, array.dtype, size, sample, *counts)


def apart(array: Array) -> Array:
    """The array, without the large one that it may be a part of."""
    return array.copy("K") if LARGE < getattr(array.base, "size", 0) > array.size else array


def shrink(kept: list[ref[Node]]) -> None:
    """Summarize what is left of a pass, unless its graph was retained."""
    for source in ancestors(*filter(None, map(operator.call, kept))):
        if source.note and not is_live(source):
            source.note = tuple(map(summarize, source.note))


class Notes:
    """A node's note is its value and its gradient, and a constant's is its value.

    Each is an array, a `Summary`, or the first fields of one, which are quicker to make.
    """

    __slots__ = ("earlier", "kept", "measured", "output", "passes", "room", "serial", "thorough")

    def __init__(self) -> None:
        # Of each pass, its output and the nodes that hold the most. They lead to all the others.
        self.kept: list[ref[Node]] = []
        self.earlier = deque([self.kept] * LATEST_PASSES)
        self.room, self.serial = ROOM, 0
        self.passes: Counter[Site] = Counter()
        self.output: Array | None = None  # until `thorough` is decided for its pass
        self.thorough = True
        self.measured: tuple[ref[Array], float] | None = None  # the last gradient, and its norm

    def leave(self, node: Source, grad: Value, freeing: bool) -> None:
        """Each line here shows in the time of a small model's step, so the usual case is inline."""
        if type(node) is not Node:
            return
        out: Value = node.out
        if node.serial >= self.serial:  # a new pass, for within one they fall
            self.kept, self.output, self.room = [ref(node)], out, ROOM
            self.earlier.append(self.kept)
            for reference in (due := self.earlier.popleft()):
                if reference():
                    shrink(due)
                    break
        self.serial, size = node.serial, out.size
        if node.op is transpose and type(leaf := node.inputs[0]) is Leaf and not node.name:
            node.note = MARK  # holding a weight would make the optimizer copy it
            if leaf.weight is not None:
                return
        elif type(node.op) is Update:
            node.note = self.of_update(node, out, grad, freeing)
        elif not freeing:
            node.note = out, grad
        elif size <= SMALL or (size <= LARGE and self.keeps(node, size)):
            node.note = out if out.base is None else apart(out), grad
        else:
            node.note = self.of_large(node, out, grad)
        for source in node.inputs:
            if type(source) is Leaf and source.weight is None and source.note is None:
                value = node.values[node.inputs.index(source)]
                is_small = value.size <= SMALL and value.base is None
                source.note = (value if is_small else self.of_constant(node, value),)

    def is_thorough(self) -> bool:
        if (output := self.output) is not None and (root := self.kept[0]()):
            self.passes[root.site] = count = self.passes[root.site] + 1
            self.thorough = count <= FIRST_PASSES or not math.isfinite(measure(output))
            self.output = self.measured = None
        return self.thorough

    def keeps(self, node: Node, size: int) -> bool:
        """Whether there is room for an array to stay whole for now."""
        if size > self.room:
            return False
        self.room -= size
        self.kept.append(ref(node))
        return True

    def of_large(self, node: Node, out: Array, grad: Array) -> tuple[Value, Value]:
        if is_abstract(out):
            return out, out
        thorough = self.thorough if self.output is None else self.is_thorough()
        # Sums and views pass the same memory on, which is measured once.
        memory: Value = grad if grad.base is None else grad.base
        if type(memory) is not np.ndarray or memory.size != grad.size or 0 in grad.strides:
            size = measure(grad)
        elif (measured := self.measured) and measured[0]() is memory:
            size = measured[1]
        else:
            self.measured = ref(memory), (size := measure(memory))
        if not math.isfinite(size):
            self.thorough = thorough = True
            if self.keeps(node, out.size):  # for the rules that may be to blame to run again
                return out, grad
        if thorough:
            return summarize(out), summarize(grad)
        shape, dtype = out.shape, out.dtype
        return (shape, dtype, None), (shape, dtype, size)

    def of_update(self, node: Node, out: Array, grad: Array, freeing: bool) -> tuple[Value, Value]:
        """A write's gradient is about to change in place."""
        if is_abstract(out):  # one of a large array's many states, in a loop that writes to it
            note = out, out
        elif not freeing or (out.size <= LARGE and self.keeps(node, out.size)):
            note = out, grad
        else:
            note = self.of_large(node, out, grad)
        self.measured = None
        return note[0], grad.copy() if note[1] is grad else note[1]

    def of_constant(self, node: Node, value: Array) -> Value:
        if is_abstract(value) or (value.size <= LARGE and self.keeps(node, value.size)):
            return apart(value)
        return summarize(value) if self.is_thorough() else (value.shape, value.dtype)


backward_hooks.append(Notes().leave)
