"""Lowers a program to statements, by the kind of each op.

A value stays an expression of strided views for as long as it can, so that elementwise ops and
views cost no pass over memory. It is stored when something needs it whole, or when computing it
twice would cost more.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from autograd_mini.compiler import elementwise, products
from autograd_mini.compiler.elementwise import call, cast
from autograd_mini.compiler.program import Instruction, Place, Program, Var
from autograd_mini.compiler.statements import (
    Apply,
    Buffer,
    Call,
    Expression,
    Statement,
    Store,
    View,
    constant,
    dense,
    memory_order,
    natural_order,
    nodes,
    one_for_each,
    rearranged,
    views_in,
)
from autograd_mini.ops.convolution import unfold
from autograd_mini.ops.indexing import slice_

ELEMENTS_PER_THREAD = 4096  # below this, waking another core costs more than it saves
LARGEST_EXPRESSION = 64
COMBINERS = {"sum": "add", "max": "maximum", "min": "minimum"}
ADJOINTS = {"unslice": slice_, "fold": unfold}


def is_cheap(expression: Expression) -> bool:
    """Whether computing it again costs about what loading it would."""
    parts, size = nodes(expression), math.prod(expression.shape)
    functions = [node.name for node in parts if isinstance(node, Apply)]
    loads = sum(isinstance(node, View) and node.footprint == size for node in parts)
    cheap = loads <= 1 and len(functions) <= 5 and elementwise.COSTLY.isdisjoint(functions)
    return size == 1 or cheap


def live_instructions(program: Program) -> list[Instruction]:
    """Those whose values are used, and those that can raise an error."""
    needed, live = {*program.result_vars(), *program.writes.values()}, []
    for step in reversed(program.instructions):
        if step.out in needed or step.opaque or step.op.name in ("gather", "check_range"):
            needed.update(item for item in step.inputs if isinstance(item, Var))
            live.append(step)
    return live[::-1]


def follow_cut(store: Store, views: list[View]) -> None:
    """Share a loop along its second axis, if threads own slices of one of `views` along it."""
    shape = store.target.shape
    if store.parts > 1 and len(shape) > 1 and shape[1] >= 4 * store.parts:
        owned = (view for view in views if view.footprint == math.prod(shape))
        if any(0 < view.buffer.cut_stride <= view.strides[1] < view.strides[0] for view in owned):
            store.split = 1
            store.target.buffer.cut_stride = store.target.strides[1]


class Lowering:
    def __init__(self, program: Program, threads: int) -> None:
        self.threads = threads
        self.statements: list[Statement] = []
        self.places: dict[Place, View] = {}
        self.values: dict[Var, Expression] = {v: constant(a) for v, a in program.constants.items()}
        self.orders: dict[tuple[int, ...], list[int]] = {}  # the first layout of each shape
        self.producers: dict[Buffer, Store] = {}
        for place, var in program.reads.items():
            strides = program.strides[place]
            order = memory_order([View(Buffer(0, var.dtype), var.shape, strides)])
            self.values[var] = self.outside(place, dense(var.shape, var.dtype, order))

        instructions = live_instructions(program)
        uses = Counter(x for step in instructions for x in set(step.inputs) if isinstance(x, Var))
        uses.update(var for var in (*program.result_vars(), *program.writes.values()) if var)
        for step in instructions:
            value = self.values[step.out] = self.lower(step)
            if len(nodes(value)) > LARGEST_EXPRESSION or (
                uses[step.out] > 1 and not is_cheap(value)
            ):
                self.stored(step.out)
            if step.out.shape not in self.orders:
                self.orders[step.out.shape] = natural_order(value)
        self.results = {var: self.result(var) for var in program.result_vars()}
        self.commit({place: var for place, var in program.writes.items() if var})

    def outside(self, place: Place, view: View) -> View:
        view.buffer.role, self.places[place] = "outside", view
        return view

    def lower(self, step: Instruction) -> Expression:
        operands = [step.out, *(item for item in step.inputs if isinstance(item, Var))]
        value: Expression | None = None
        if not step.opaque and all(math.prod(var.shape) for var in operands):
            value = getattr(self, f"lower_{step.op.kind}")(step)
        if value is None:
            inputs = [self.stored(x) if isinstance(x, Var) else x for x in step.inputs]
            value = dense(step.out.shape, step.out.dtype)
            self.statements.append(Call(value, step.op, inputs, step.params))
        return value

    # Storing

    def store(self, target: View, value: Expression, combine: str | None = None) -> Store:
        """Emit a store, with its axes in the order of memory and none of size 1."""
        shape = target.shape
        loads = sorted(views_in(value), key=lambda view: -view.footprint)
        reduces = target.footprint < math.prod(shape)
        order = memory_order([*loads, target] if reduces else [target, *loads])

        def in_loop_order(array: Any) -> Any:
            return array.transpose(order).squeeze()

        store = Store(target.through(in_loop_order), rearranged(value, in_loop_order), combine)
        store.reduces = reduces
        if loop := store.target.shape:
            store.parts = max(min(self.threads, loop[0], math.prod(loop) // ELEMENTS_PER_THREAD), 1)
        if combine is None:
            follow_cut(store, store.reads)
        if math.prod(shape):
            self.statements.append(store)
        return store

    def copied(self, value: Expression, order: Any = None) -> View:
        target = dense(value.shape, value.dtype, natural_order(value) if order is None else order)
        self.producers[target.buffer] = self.store(target, value)
        return target

    def stored(self, var: Var) -> View:
        value = self.values[var]
        if not isinstance(value, View) or value.shift:
            value = self.values[var] = self.copied(value)
        return value

    def operand(self, item: Any, size: int) -> Any:
        """An input of an op that reads each of its elements `size / item.size` times."""
        if not isinstance(item, Var):
            return item
        repeated = math.prod(item.shape) < size
        return (
            self.stored(item) if repeated and not is_cheap(self.values[item]) else self.values[item]
        )

    # The kinds of op. Each gives None for a case that it has no kernel for.

    def lower_elementwise(self, step: Instruction) -> Expression | None:
        inputs = [self.operand(item, math.prod(step.out.shape)) for item in step.inputs]
        try:
            value = elementwise.translate(step, inputs)
        except OverflowError:  # a Python integer that the dtype cannot hold
            return None
        return self.copied(value) if value and step.op.name == "check_range" else value

    def lower_view(self, step: Instruction) -> Expression:
        (source,), shape = step.inputs, step.out.shape
        value = self.operand(source, math.prod(shape))
        if step.op.name != "reshape":
            return rearranged(value, lambda array: step.op.forward(array, **step.params))
        try:
            return rearranged(value, lambda array: array.reshape(shape, copy=False))
        except ValueError:
            in_c_order = self.copied(value, range(len(source.shape)))
            return in_c_order.through(lambda array: array.reshape(shape, copy=False))

    def lower_unview(self, step: Instruction) -> Expression:
        """The adjoint of a view adds each element to the place that the view would read."""
        value, shape, dtype = self.values[step.inputs[0]], step.out.shape, step.out.dtype
        inherited = natural_order(value) if len(value.shape) == len(shape) else None
        whole = dense(shape, dtype, self.orders.get(shape, inherited))
        params = {key: setting for key, setting in step.params.items() if key != "shape"}
        target = whole.through(lambda array: ADJOINTS[step.op.name].forward(array, **params))
        overlaps = target.overlaps_itself()
        if overlaps or target.footprint < whole.footprint:
            self.store(whole, cast(0, dtype, shape))
        store = self.store(target, value, "add" if overlaps else None)
        if overlaps:  # threads may only share an axis whose slices lie apart
            low, high = store.target.through(lambda array: array[:1]).span
            store.parts = store.parts if high - low < store.target.strides[0] else 1
        return whole

    def lower_join(self, step: Instruction) -> Expression:
        whole, edges = dense(step.out.shape, step.out.dtype), step.params["edges"]
        for part, start, stop in zip(step.inputs, edges, edges[1:], strict=False):
            key = (slice(None),) * step.params["axis"] + (slice(start, stop),)
            target = whole.through(lambda array, key=key: array[key])  # type: ignore[misc]
            self.store(target, cast(self.values[part], whole.dtype, part.shape))
        return whole

    def lower_gather(self, step: Instruction) -> Expression:
        source, *indices = step.inputs
        table, shape, count = self.stored(source), step.out.shape, len(indices)
        picks = shape[: len(shape) - len(source.shape) + count]
        terms = []
        for index, size, stride in zip(indices, table.shape, table.strides, strict=False):
            position = cast(
                self.values[index] if isinstance(index, Var) else index, np.int64, picks
            )
            terms.append(call("multiply", call("check_index", position, size), stride))
        offsets = self.copied(functools.reduce(functools.partial(call, "add"), terms))
        rest = table.strides[count:]
        shift = View(offsets.buffer, shape, offsets.strides + (0,) * len(rest))
        return View(table.buffer, shape, (0,) * len(picks) + rest, table.offset, shift)

    def lower_reduction(self, step: Instruction) -> Expression | None:
        (source,), axes, dtype = step.inputs, step.params["axis"], step.out.dtype
        if dtype.kind == "b":
            return None
        value, combine = cast(self.values[source], dtype, source.shape), COMBINERS[step.op.name]
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(source.shape))
        results = [dense(kept, dtype, natural_order(value))]
        store = self.store(results[0].through(lambda a: np.broadcast_to(a, source.shape)), value)
        store.combine = combine if store.reduces else None
        if store.parts > 1 and not store.target.strides[store.split]:
            results = one_for_each(results[0], store.parts)
            store.part_stride = results[1].offset
        total = functools.reduce(functools.partial(call, combine), results)  # type: ignore[arg-type]
        return total if step.params["keepdims"] else rearranged(total, lambda a: a.squeeze(axes))

    def lower_matmul(self, step: Instruction) -> Expression | None:
        dtype, operands = step.out.dtype, []
        if dtype.kind != "f":
            return None
        for var in step.inputs:
            same = var.dtype == dtype
            operands.append(
                self.stored(var) if same else self.copied(cast(self.values[var], dtype, var.shape))
            )
        left, right = operands
        product, partials = products.share_out(step, left, right, self.threads)
        self.statements.append(product)
        if producer := self.producers.pop(left.buffer, None):
            follow_cut(producer, [producer.target])
        return functools.reduce(functools.partial(call, "add"), partials)  # type: ignore[arg-type]

    # Leaving the program

    def result(self, var: Var) -> View:
        view = self.stored(var)
        if view.buffer.role == "outside":  # it may be assigned to before the call ends
            view = self.copied(view)
        view.buffer.role = "kept"
        return view

    def commit(self, writes: dict[Place, Var]) -> None:
        """Write to the user's tensors last of all, when nothing can fail any more."""
        failing = [index for index, statement in enumerate(self.statements) if statement.can_fail]
        early = {
            v.buffer for s in self.statements[: max(failing, default=-1) + 1] for v in s.writes
        }
        written = {self.places[place].buffer for place in writes if place in self.places}
        pending = []
        for place, var in writes.items():
            value, target = self.values[var], self.places.get(place)
            if target is None:  # a gradient that is only written can lie wherever it is computed
                target = dense(var.shape, var.dtype, natural_order(value))
                if (
                    isinstance(value, View)
                    and value == replace(target, buffer=value.buffer)
                    and (value.buffer.role, value.buffer.size) == ("temporary", target.buffer.size)
                    and value.buffer not in early
                ):
                    self.outside(place, value)
                    continue
                self.outside(place, target)
            if any(view.buffer in written and view != target for view in views_in(value)):
                value = self.copied(value, memory_order([target]))
            pending.append((target, value))
        for target, value in pending:
            self.store(target, value)
