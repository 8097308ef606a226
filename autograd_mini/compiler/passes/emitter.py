"""The list of statements that lowering writes, and the few ways in which it adds to it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from autograd_mini.compiler.passes.elementwise import cast
from autograd_mini.compiler.passes.ir import (
    Expression,
    Statement,
    Store,
    largest_first,
    loop_order,
    natural_order,
    rearranged,
)
from autograd_mini.compiler.passes.strides import (
    Buffer,
    View,
    broadcasting,
    dense,
    memory_order,
    reshaping,
    transposing,
)
from autograd_mini.core.arrays import Array

LONG_SUM = 256  # float32 terms, past which adding them one by one loses digits that matter


def in_loop_order(store: Store, carried: Sequence[int] = ()) -> Store:
    """With its axes in the order of memory, and none of size 1."""
    target, shape = store.target, store.target.shape
    if len(shape) < 2 and shape != (1,):
        store.carried = tuple(carried)
        return store
    loads = largest_first(store.value)
    views = [*loads, target] if store.reduces else [target, *loads]
    order = memory_order(views) if carried else loop_order(views)
    looped = [axis for axis in order if shape[axis] != 1]
    store = store.through(transposing(order, squeeze=True))
    store.carried = tuple(looped.index(axis) for axis in carried if axis in looped)
    return store


class Emitter:
    def __init__(self) -> None:
        self.statements: list[Statement] = []
        # For a buffer that was filled and not yet read: that store, and what was written since.
        self._fills: dict[Buffer, tuple[Store, Array]] = {}
        self._dropped: set[Statement] = set()

    def emit(self, statement: Statement) -> None:
        for view in statement.reads if self._fills else ():
            self._settle(view.buffer)
        self.statements.append(statement)

    def finish(self) -> list[Statement]:
        for buffer in list(self._fills):
            self._settle(buffer)
        return [statement for statement in self.statements if statement not in self._dropped]

    def store(
        self,
        target: View,
        value: Expression,
        combine: str | None = None,
        carried: Sequence[int] = (),
    ) -> Store:
        store = in_loop_order(Store(target, value, combine), carried)
        if math.prod(target.shape):
            self.emit(store)
        return store

    def copied(self, value: Expression, order: Sequence[int] | None = None) -> View:
        target = dense(value.shape, value.dtype, natural_order(value) if order is None else order)
        self.store(target, value)
        return target

    def filled(self, value: View, order: Sequence[int] | None) -> View:
        """A new buffer of one number. The filling is dropped if all is overwritten unread."""
        target = dense(value.shape, value.dtype, order)
        self._fills[target.buffer] = self.store(target, value), np.zeros(target.buffer.size, bool)
        return target

    def takes_first_write(self, target: View) -> Expression | None:
        """The number that a buffer was filled with, if all of `target` still holds it."""
        if target.buffer not in self._fills:
            return None
        fill, written = self._fills[target.buffer]
        positions = None if target.shift or target.overlaps_itself() else target.positions()
        if positions is None or written[positions].any():
            self._settle(target.buffer)
            return None
        written[positions] = True
        return fill.value

    def _settle(self, buffer: Buffer) -> None:
        if (entry := self._fills.pop(buffer, None)) and entry[1].all():
            self._dropped.add(entry[0])

    def reduced(
        self, value: Expression, axes: Sequence[int], combine: str, long: int = LONG_SUM
    ) -> Expression:
        """With the reduced axes kept, at size 1."""
        shape, dtype, order = value.shape, value.dtype, natural_order(value)
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
        if kept == shape:
            return value
        inner = [axis for axis in order if shape[axis] != 1][-1:]
        in_turn = math.prod(shape[axis] for axis in axes if axis not in inner)
        is_long = in_turn > long or (inner[0] in axes and shape[inner[0]] > 4 * long)
        if combine == "add" and dtype == np.float32 and is_long:
            value = cast(value, np.float64, shape)
        result = dense(kept, value.dtype, order)
        self.emit(in_loop_order(Store(result.through(broadcasting(shape)), value, combine, True)))
        return cast(result, dtype, kept)

    def reshaped(self, value: Expression, shape: Sequence[int]) -> Expression:
        try:
            return rearranged(value, reshaping(shape))
        except ValueError:
            return self.copied(value, range(len(value.shape))).through(reshaping(shape))
