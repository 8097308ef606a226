"""The loop IR: stores of elementwise expressions, products, factorings and calls into Python."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from autograd_mini.compiler.passes.strides import Buffer, Move, View, memory_order
from autograd_mini.core.arrays import Array, Shape
from autograd_mini.core.op import Op

ELEMENTS_PER_THREAD = 4096  # below this, waking another core costs more than it saves
NARROW = 4  # elements, as in a point or a colour
# Functions that may find a bad number. Then the call runs again eagerly.
CHECKS = frozenset(("check_range", "check_index", "check_cast"))


class Apply:
    """An elementwise function of operands that all have one shape."""

    __slots__ = ("dtype", "inner", "name", "operands", "shape")

    shape: Shape
    inner: tuple[Any, ...]

    def __init__(self, name: str, operands: tuple[Expression, ...], dtype: np.dtype[Any]) -> None:
        self.name, self.operands, self.dtype, self.shape = name, operands, dtype, operands[0].shape
        self.inner = operands[0].nodes
        if len(operands) > 1:
            self.inner = tuple(dict.fromkeys([node for x in operands for node in x.nodes]))

    @property
    def nodes(self) -> tuple[Any, ...]:
        """Each part once, operands first."""
        return (*self.inner, self)


Expression = View | Apply


def views_in(expression: Expression) -> list[View]:
    return [node for node in expression.nodes if type(node) is View]


def map_views(expression: Expression, change: Callable[[View], View]) -> Expression:
    changed: dict[Expression, Expression] = {}
    for node in expression.nodes:
        if isinstance(node, View):
            changed[node] = change(node)
        else:
            changed[node] = Apply(node.name, tuple([changed[x] for x in node.operands]), node.dtype)
    return changed[expression]


def rearranged(expression: Expression, move: Move) -> Expression:
    """A view of an elementwise expression is that expression of views."""
    return map_views(expression, lambda view: view.through(move))


def largest_first(expression: Expression) -> list[View]:
    return sorted(views_in(expression), key=lambda view: -view.footprint)


def natural_order(expression: Expression) -> Sequence[int]:
    ndim = len(expression.shape)
    return range(ndim) if ndim < 2 else loop_order(largest_first(expression))


def loop_order(views: Sequence[View]) -> Sequence[int]:
    """That of memory, unless its rows are too short to fill a vector and cannot be run together."""
    order, shape = list(memory_order(views)), views[0].shape
    looped = [axis for axis in order if shape[axis] > 1]
    if len(looped) < 2 or not shape[looped[-1]] <= NARROW < shape[looped[-2]] // 4:
        return order
    outer, inner = looped[-2:]
    is_one_run = all(v.strides[outer] == v.strides[inner] * shape[inner] for v in views)
    is_shared = len(looped) == 2 and math.prod(shape) >= 2 * ELEMENTS_PER_THREAD  # by rows
    if not (is_one_run or is_shared or any(view.shift for view in views)):
        order.remove(inner)
        order.insert(order.index(outer), inner)
    return order


@dataclass(eq=False)
class Store:
    """`target[i] = value[i]`, or with `combine`, `target[i] = combine(target[i], value[i])`.

    Its axes are in loop order.
    """

    target: View
    value: Expression
    combine: str | None = None
    reduces: bool = False  # it starts from nothing, along the axes where the target stands still
    carried: tuple[int, ...] = ()  # axes along which an element may depend on the one before
    parts: int = 1  # threads that share the axis `split`
    split: int = 0
    part_stride: int = 0  # where they reduce into a partial result each
    needed: bool = True  # False if only its own loop reads it

    @functools.cached_property
    def reads(self) -> list[View]:
        views = views_in(self.value)
        return [*views, self.target.shift] if self.target.shift else views

    @property
    def writes(self) -> list[View]:
        return [self.target]

    @functools.cached_property
    def can_fail(self) -> bool:
        return any(type(node) is Apply and node.name in CHECKS for node in self.value.nodes)

    def through(self, move: Move) -> Store:
        return replace(self, target=self.target.through(move), value=rearranged(self.value, move))


@dataclass(eq=False)
class Loop:
    """Stores of one shape, done element by element, so that values pass in registers."""

    stores: list[Store]

    @functools.cached_property
    def reads(self) -> list[View]:
        """What it loads from memory: not what it has just computed."""
        made: set[View] = set()
        loads: dict[View, None] = {}
        for store in self.stores:
            loads.update({view: None for view in store.reads if view not in made})
            made.add(store.target)
        return list(loads)

    @property
    def writes(self) -> list[View]:
        return [store.target for store in self.stores if store.needed]

    @property
    def can_fail(self) -> bool:
        return any(store.can_fail for store in self.stores)


@dataclass(eq=False)
class Matrices:
    """Element (b, i, j) is `buffer[batch[b] + rows[i] + columns[j]]`: an axis may be several."""

    buffer: Buffer
    batch: Array
    rows: Array
    columns: Array

    def __getitem__(self, key: tuple[slice, slice, slice]) -> Matrices:
        return Matrices(self.buffer, self.batch[key[0]], self.rows[key[1]], self.columns[key[2]])

    @property
    def is_row_major(self) -> bool:
        return bool(abs(self.rows[-1] - self.rows[0]) > abs(self.columns[-1] - self.columns[0]))

    @functools.cached_property
    def span(self) -> tuple[int, int]:
        tables = (self.batch, self.rows, self.columns)
        return sum(int(t.min()) for t in tables), sum(int(t.max()) for t in tables)

    def positions(self) -> Array:
        return np.add.outer(np.add.outer(self.batch, self.rows), self.columns)


@dataclass(eq=False)
class Product:
    """`out = left @ right`. The rows of `out` are dense."""

    out: Matrices
    left: Matrices
    right: Matrices
    result: View  # all of `out`, in the shape of the op's result
    density: float = 1.0  # the share of `left` that is likely not to be zero
    # If several have this very `right`: the first of them. They share its packed strips.
    packer: Product | None = None
    pieces: list[Product] = field(default_factory=list)  # one for each thread
    can_fail = False

    @property
    def reads(self) -> list[Matrices]:
        return [self.left, self.right]

    @property
    def writes(self) -> list[Matrices]:
        return [self.out]


@dataclass(eq=False)
class Factoring:
    """A kernel that works in place on dense stacks of matrices, which are its own."""

    kernel: Literal["solve", "cholesky"]
    stacks: list[View]
    pieces: list[Factoring] = field(default_factory=list)
    can_fail = True

    @property
    def reads(self) -> list[View]:
        return self.stacks

    writes = reads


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


Statement = Store | Product | Factoring | Call
Kernel = Loop | Product | Factoring | Call
