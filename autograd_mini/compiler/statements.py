"""What a program is lowered to: stores, matrix products and Python calls, on strided views."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import as_strided

from autograd_mini.core.graph import Array
from autograd_mini.core.op import Op

Shape = tuple[int, ...]
CHECKS = ("check_range", "check_index")


@dataclass(eq=False)
class Buffer:
    """Flat memory. An "outside" buffer is the user's, and may be elsewhere on each call."""

    size: int
    dtype: np.dtype[Any]
    role: Literal["temporary", "kept", "outside"] = "temporary"
    content: Array | None = None  # of a constant
    cut_stride: int = 0  # if threads own slices of an inner axis, that axis's stride


@dataclass(frozen=True)
class View:
    """Element `i` is `buffer[offset + i · strides + shift[i]]`. Only a gather has a shift."""

    buffer: Buffer
    shape: Shape
    strides: Shape
    offset: int = 0
    shift: View | None = None

    def __post_init__(self) -> None:  # one spelling for each view, so that equal views compare so
        strides = tuple(s if n != 1 else 0 for n, s in zip(self.shape, self.strides, strict=True))
        object.__setattr__(self, "strides", strides)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.buffer.dtype

    @property
    def footprint(self) -> int:
        """The number of elements, without the repeats of broadcasting."""
        moves = self.shift.strides if self.shift else self.strides
        return math.prod(
            n for n, a, b in zip(self.shape, self.strides, moves, strict=True) if a or b
        )

    @property
    def span(self) -> tuple[int, int]:
        """The lowest and the highest position in the buffer."""
        if self.shift:
            return 0, self.buffer.size - 1
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low, high = (sum(pick(reach, 0) for reach in reaches) for pick in (min, max))
        return self.offset + low, self.offset + high

    def offsets(self, axes: Iterable[int]) -> Array:
        """The offset of each combination of indices along `axes`, in C order."""
        steps = (np.arange(self.shape[axis]) * self.strides[axis] for axis in axes)
        return functools.reduce(np.add.outer, steps, np.zeros(1, np.int64)).ravel()

    def positions(self) -> Array:
        """All that it may touch in the buffer."""
        if self.shift:
            return np.arange(self.buffer.size)
        return self.offset + self.offsets(a for a, stride in enumerate(self.strides) if stride)

    def overlaps_itself(self) -> bool:
        reach = 0
        for stride, n in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if n > 1 and stride <= reach:
                return True
            reach += (n - 1) * stride
        return False

    def through(self, rearrange: Callable[[Any], Any]) -> View:
        """Let NumPy work out a view's strides, on an array whose memory is never touched."""
        before = as_strided(np.empty(1, np.uint8), self.shape, self.strides)
        after = rearrange(before)
        moved = after.__array_interface__["data"][0] - before.__array_interface__["data"][0]
        shift = self.shift and self.shift.through(rearrange)
        return View(self.buffer, after.shape, after.strides, self.offset + moved, shift)


@dataclass(frozen=True, eq=False)
class Apply:
    """An elementwise function of operands that all have one shape."""

    name: str
    operands: tuple[Expression, ...]
    dtype: np.dtype[Any]

    @property
    def shape(self) -> Shape:
        return self.operands[0].shape


Expression = View | Apply


def nodes(expression: Expression) -> list[Expression]:
    """Each part of an expression once, operands first."""
    found: dict[Expression, None] = {}

    def visit(node: Expression) -> None:
        if node not in found:
            inner = node.operands if isinstance(node, Apply) else filter(None, [node.shift])
            for operand in inner:
                visit(operand)
            found[node] = None

    visit(expression)
    return list(found)


def views_in(expression: Expression) -> list[View]:
    return [node for node in nodes(expression) if isinstance(node, View)]


def map_views(expression: Expression, change: Callable[[View], View]) -> Expression:
    changed: dict[Expression, Expression] = {}
    for node in nodes(expression):
        if isinstance(node, View):
            changed[node] = change(node)
        else:
            changed[node] = replace(node, operands=tuple(changed[x] for x in node.operands))
    return changed[expression]


def rearranged(expression: Expression, rearrange: Callable[[Any], Any]) -> Expression:
    """A view of an elementwise expression is that expression of views."""
    return map_views(expression, lambda view: view.through(rearrange))


def memory_order(views: Sequence[View]) -> list[int]:
    """The axes from outermost to innermost, as the first view that has an opinion has them."""

    def compare(a: int, b: int) -> int:
        for view in views:
            moves = view.shift.strides if view.shift else (0,) * len(view.shape)
            first, second = (math.inf if moves[x] else abs(view.strides[x]) for x in (a, b))
            if first and second and first != second:
                return -1 if first > second else 1
        return 0

    order: list[int] = []
    for axis in range(len(views[0].shape)):  # an insertion sort, since some pairs have no order
        place = len(order)
        for earlier in reversed(range(len(order))):
            verdict = compare(axis, order[earlier])
            if verdict > 0:
                break
            place = earlier if verdict else place
        order.insert(place, axis)
    return order


def natural_order(expression: Expression) -> list[int]:
    return memory_order(sorted(views_in(expression), key=lambda view: -view.footprint))


def dense(shape: Shape, dtype: np.dtype[Any], order: Sequence[int] | None = None) -> View:
    """A new buffer, with its axes in the given order, or in C order."""
    strides, size = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis], size = size, size * shape[axis]
    return View(Buffer(size, dtype), shape, tuple(strides))


def one_for_each(view: View, threads: int) -> list[View]:
    """Grow a new buffer to hold a partial result for each thread, with no cache line shared."""
    size = view.buffer.size + (-view.buffer.size % 16 if threads > 1 else 0)
    view.buffer.size = size * threads
    return [replace(view, offset=part * size) for part in range(threads)]


def constant(array: Array) -> View:
    view = dense(array.shape, array.dtype)
    view.buffer.role, view.buffer.content = "kept", array
    return view


@dataclass(eq=False)
class Store:
    """`target[i] = value[i]`, or with `combine`, `target[i] = combine(target[i], value[i])`.

    Its axes are in loop order. Threads share the axis `split`.
    """

    target: View
    value: Expression
    combine: str | None = None
    reduces: bool = False  # it starts from nothing, along the axes where the target stands still
    parts: int = 1
    split: int = 0
    part_stride: int = 0  # where threads reduce into a partial result each
    needed: bool = True  # False if only its own loop reads it

    @functools.cached_property
    def reads(self) -> list[View]:
        return views_in(self.value)

    @property
    def writes(self) -> list[View]:
        return [self.target]

    @functools.cached_property
    def size(self) -> int:
        return len(nodes(self.value))

    @functools.cached_property
    def can_fail(self) -> bool:
        return any(isinstance(node, Apply) and node.name in CHECKS for node in nodes(self.value))


@dataclass(eq=False)
class Matrix:
    """Element (i, j) is `buffer[rows[i] + columns[j]]`, so either axis may stand for several."""

    buffer: Buffer
    rows: Array
    columns: Array

    def __getitem__(self, key: tuple[slice, slice]) -> Matrix:
        return Matrix(self.buffer, self.rows[key[0]], self.columns[key[1]])

    @property
    def is_row_major(self) -> bool:
        return bool(np.ptp(self.rows) > np.ptp(self.columns))

    @property
    def span(self) -> tuple[int, int]:
        return int(self.rows.min() + self.columns.min()), int(self.rows.max() + self.columns.max())

    def positions(self) -> Array:
        return np.add.outer(self.rows, self.columns)


@dataclass(eq=False)
class Product:
    """For each thread's part, a list of `(target, left, right)`: target = left @ right."""

    parts: list[list[tuple[Matrix, Matrix, Matrix]]]
    can_fail = False

    @property
    def reads(self) -> list[Matrix]:
        return [operand for part in self.parts for _, *operands in part for operand in operands]

    @property
    def writes(self) -> list[Matrix]:
        return [target for part in self.parts for target, *_ in part]


@dataclass(eq=False)
class Call:
    """An op that has no kernel, and runs through its NumPy forward."""

    target: View
    op: Op
    inputs: list[Any]  # Views and Python numbers
    params: dict[str, Any] = field(default_factory=dict)
    can_fail = True

    @property
    def reads(self) -> list[View]:
        return [item for item in self.inputs if isinstance(item, View)]

    @property
    def writes(self) -> list[View]:
        return [self.target]


Statement = Store | Product | Call


def cuts(size: int, parts: int, multiple: int = 1) -> list[slice]:
    """`parts` slices of about equal length, cut at multiples where there is room for that."""
    multiple = multiple if size >= 4 * parts * multiple else 1
    edges = [round(size * part / parts / multiple) * multiple for part in range(parts)] + [size]
    return [slice(edges[part], edges[part + 1]) for part in range(parts)]


@dataclass
class Task:
    """One call of a kernel, which gets `pointers` and `sizes` in this order."""

    source: str
    pointers: list[tuple[Buffer, int]]
    sizes: list[int]
    reads: Sequence[View | Matrix]
    writes: Sequence[View | Matrix]
    label: str
