"""Flat buffers, and strided views of them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from autograd_mini.core.arrays import Array, Shape


@dataclass(eq=False, slots=True)
class Buffer:
    """An "outside" buffer is the user's, and may be elsewhere on each call."""

    size: int
    dtype: np.dtype[Any]
    role: Literal["temporary", "kept", "outside"] = "temporary"
    content: Array | None = None  # of a constant
    cut_stride: int = 0  # if threads own slices of an inner axis, that axis's stride


class Move:
    """A NumPy function that gives a view. Moves with equal keys do the same."""

    __slots__ = ("function", "key")

    def __init__(self, key: Hashable, function: Callable[[Any], Any]) -> None:
        self.key, self.function = key, function

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: Any) -> bool:
        return bool(self.key == other.key)


def broadcasting(shape: Shape) -> Move:
    return Move(("broadcast", shape), lambda array: np.broadcast_to(array, shape))


def reshaping(shape: Sequence[int]) -> Move:
    return Move(("reshape", *shape), lambda array: array.reshape(shape, copy=False))


def transposing(order: Sequence[int], squeeze: bool = False) -> Move:
    def move(array: Any) -> Any:
        return array.transpose(order).squeeze() if squeeze else array.transpose(order)

    return Move(("transpose", squeeze, *order), move)


def slicing(*key: Any) -> Move:
    return Move(repr(key), lambda array: array[key if ... in key else (*key, ...)])


@functools.lru_cache(maxsize=16384)
def moved(shape: Shape, strides: Shape, move: Move) -> tuple[Shape, Shape, int]:
    """Let NumPy work out a view's strides, on an array whose memory is never touched."""
    before = as_strided(np.empty(1, np.uint8), shape, strides)
    after = move.function(before)
    offset = after.__array_interface__["data"][0] - before.__array_interface__["data"][0]
    return after.shape, canonical(after.shape, after.strides), offset


def canonical(shape: Shape, strides: Sequence[int]) -> Shape:
    """One spelling for each view, so that equal views compare so."""
    return tuple([s if n != 1 else 0 for n, s in zip(shape, strides, strict=True)])


class View(NamedTuple):
    """Element `i` is `buffer[offset + i · strides + shift[i]]`. Only index arrays make a shift."""

    buffer: Buffer
    shape: Shape
    strides: Shape
    offset: int = 0
    shift: View | None = None

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.buffer.dtype

    @property
    def nodes(self) -> tuple[View, ...]:
        return (self.shift, self) if self.shift else (self,)

    @property
    def footprint(self) -> int:
        """The number of elements, without the repeats of broadcasting."""
        return footprint(
            self.shape, self.strides, self.shift.strides if self.shift else self.strides
        )

    @property
    def span(self) -> tuple[int, int]:
        """The lowest and the highest position in the buffer."""
        if self.shift:
            return 0, self.buffer.size - 1
        low, high = reach(self.shape, self.strides)
        return self.offset + low, self.offset + high

    def offsets(self, axes: Iterable[int]) -> Array:
        """The offset of each combination of indices along `axes`, in C order."""
        return offsets(tuple((self.shape[axis], self.strides[axis]) for axis in axes))

    def positions(self) -> Array:
        """All that it may touch in the buffer."""
        if self.shift:
            return np.arange(self.buffer.size)
        return self.offset + self.offsets(a for a, stride in enumerate(self.strides) if stride)

    def overlaps_itself(self) -> bool:
        covered = 0
        for stride, n in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if n > 1 and stride <= covered:
                return True
            covered += (n - 1) * stride
        return False

    def through(self, move: Move) -> View:
        shape, strides, offset = moved(self.shape, self.strides, move)
        shift = self.shift and self.shift.through(move)
        return View(self.buffer, shape, strides, self.offset + offset, shift)


@functools.lru_cache(maxsize=4096)
def footprint(shape: Shape, strides: Shape, more: Shape) -> int:
    return math.prod(n for n, a, b in zip(shape, strides, more, strict=True) if a or b)


@functools.lru_cache(maxsize=4096)
def reach(shape: Shape, strides: Shape) -> tuple[int, int]:
    reaches = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
    return sum(min(each, 0) for each in reaches), sum(max(each, 0) for each in reaches)


def offsets(axes: tuple[tuple[int, int], ...]) -> Array:
    steps = (np.arange(size) * stride for size, stride in axes)
    return functools.reduce(np.add.outer, steps, np.zeros(1, np.int64)).ravel()


def memory_order(views: Sequence[View]) -> Sequence[int]:
    """The axes from outermost to innermost, as the first view that has an opinion has them."""
    if len(views[0].shape) < 2:
        return range(len(views[0].shape))
    return order_of(tuple((view.strides, view.shift and view.shift.strides) for view in views))


@functools.lru_cache(maxsize=4096)
def order_of(opinions: tuple[tuple[Shape, Shape | None], ...]) -> tuple[int, ...]:
    def compare(a: int, b: int) -> int:
        for strides, moves in opinions:
            first, second = (math.inf if moves and moves[x] else abs(strides[x]) for x in (a, b))
            if first and second and first != second:
                return -1 if first > second else 1
        return 0

    order: list[int] = []
    for axis in range(len(opinions[0][0])):  # an insertion sort, since some pairs have no order
        place = len(order)
        for earlier in reversed(range(len(order))):
            verdict = compare(axis, order[earlier])
            if verdict > 0:
                break
            place = earlier if verdict else place
        order.insert(place, axis)
    return tuple(order)


def order_in(shape: Shape, strides: Shape) -> Sequence[int]:
    return order_of(((canonical(shape, strides), None),))


def dense(shape: Shape, dtype: np.dtype[Any], order: Sequence[int] | None = None) -> View:
    """A new buffer, with its axes in the given order, or in C order."""
    strides, size = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis], size = size * (shape[axis] != 1), size * shape[axis]
    return View(Buffer(size, dtype), shape, tuple(strides))


def constant(array: Array) -> View:
    """A broadcast number takes one element, which it shares with its equals."""
    if array.size == 1 or (array.size and not any(array.strides)):
        return View(scalar(array.flat[0].tobytes(), array.dtype), array.shape, (0,) * array.ndim)
    order = order_in(array.shape, array.strides)
    view = dense(array.shape, array.dtype, order)
    view.buffer.role, view.buffer.content = "kept", array.transpose(order)
    return view


@functools.lru_cache(maxsize=4096)
def scalar(bits: bytes, dtype: np.dtype[Any]) -> Buffer:
    return Buffer(1, dtype, "kept", np.frombuffer(bits, dtype))


def cuts(size: int, parts: int, multiple: int = 1) -> list[slice]:
    """`parts` slices of about equal length, cut at multiples where there is room for that."""
    multiple = multiple if size >= 4 * parts * multiple else 1
    edges = [round(size * part / parts / multiple) * multiple for part in range(parts)] + [size]
    return [slice(edges[part], edges[part + 1]) for part in range(parts)]
