"""Lowers a program to statements, by the kind of each op.

A value stays an expression of strided views for as long as it can, so that elementwise ops and
views cost no pass over memory. It is stored when something needs it whole, or when computing it
twice would cost more.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd_mini.compiler.frontend.program import Place, Program
from autograd_mini.compiler.passes import elementwise, products
from autograd_mini.compiler.passes.elementwise import call, cast
from autograd_mini.compiler.passes.emitter import Emitter
from autograd_mini.compiler.passes.factoring import factored
from autograd_mini.compiler.passes.ir import (
    CHECKS,
    Apply,
    Call,
    Expression,
    natural_order,
    rearranged,
    views_in,
)
from autograd_mini.compiler.passes.simplify import with_products_joined, without_repeats
from autograd_mini.compiler.passes.strides import (
    Buffer,
    Move,
    View,
    canonical,
    constant,
    dense,
    memory_order,
    order_in,
    slicing,
)
from autograd_mini.core.arrays import Shape
from autograd_mini.core.op import Op
from autograd_mini.ops.neural.windows import fold, unfold
from autograd_mini.ops.primitives import indexing, reductions, shapes
from autograd_mini.tracing.program import Instruction, Var, live

LARGEST_EXPRESSION = 64
LENT_BYTES = 65536  # a larger array is read where it lies, even with gaps
COMBINERS = {reductions.sum_: "add", reductions.max_: "maximum", reductions.min_: "minimum"}
ADJOINTS = {fold: unfold}


def is_cheap(expression: Expression) -> bool:
    """Whether computing it again costs about what loading it would."""
    if type(expression) is View:
        return True
    parts, size = expression.nodes, math.prod(expression.shape)
    functions = [node.name for node in parts if type(node) is Apply]
    if size == 1:
        return len(functions) == 1 and functions[0] not in elementwise.COSTLY
    loads = sum(type(node) is View and node.footprint == size for node in parts)
    return loads <= 1 and len(functions) <= 5 and elementwise.COSTLY.isdisjoint(functions)


def can_raise(step: Instruction) -> bool:
    indexes = step.op in (indexing.gather, indexing.scatter, indexing.check_range)
    return indexes or step.op.kind in ("opaque", "composite", "stacked")


def move_of(op: Op, params: dict[str, Any]) -> Move:
    return Move((op, repr(params)), lambda array: op.forward(array, **params))


def layout(var: Var, strides: Shape, is_written: bool) -> View:
    """How a plan expects memory from outside to lie."""
    size = var.dtype.itemsize
    view = dense(var.shape, var.dtype, order_in(var.shape, strides))
    as_it_is = view._replace(strides=canonical(var.shape, [s // size for s in strides]))
    plain = all(s > 0 and not s % size for s in strides) and not as_it_is.overlaps_itself()
    if plain and not is_written and view.buffer.size * size > LENT_BYTES:
        view, view.buffer.size = as_it_is, as_it_is.span[1] + 1
    return view


class Lowering(Emitter):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self.densities = program.densities
        self.places: dict[Place, View] = {}
        self.values: dict[Var, Expression] = {}
        self.orders: dict[Shape, Sequence[int]] = {}  # the first layout of each shape
        # For a buffer that updates change in place: all of it, and the values that read from it.
        self.updated: dict[Buffer, tuple[View, list[Var]]] = {}
        writes = {place: var for place, var in program.writes.items() if var}
        ends = [*program.result_vars(), *writes.values()]
        instructions = without_repeats(program.instructions, program.constants, set(ends))
        instructions = with_products_joined(live(instructions, ends, can_raise), ends)
        instructions = live(instructions, ends, can_raise)
        uses, self.last_use = Counter(ends), dict[Var, float]()
        for index, step in enumerate(instructions):
            for item in set(step.inputs):
                uses[item] += 1
                self.last_use[item] = index
        self.last_use |= dict.fromkeys(ends, math.inf)
        self.values |= {
            var: constant(array) for var, array in program.constants.items() if uses[var]
        }
        for place, var in program.reads.items():
            if uses[var] or place in writes:
                view = layout(var, program.strides[place], place in writes)
                self.values[var] = self.outside(place, view)

        for self.now, step in enumerate(instructions):
            value = self.values[step.out] = self.lower(step)
            if len(value.nodes) > LARGEST_EXPRESSION or (
                uses[step.out] > 1 and not is_cheap(value)
            ):
                self.stored(step.out)
            if step.out.shape not in self.orders:
                self.orders[step.out.shape] = natural_order(value)
            for view in views_in(self.values[step.out]) if self.updated else ():
                if view.buffer in self.updated:
                    self.updated[view.buffer][1].append(step.out)
        self.results = {var: self.result(var) for var in program.result_vars()}
        self.commit(writes)
        self.statements = self.finish()

    def outside(self, place: Place, view: View) -> View:
        view.buffer.role, self.places[place] = "outside", view
        return view

    def lower(self, step: Instruction) -> Expression:
        operands = [step.out, *(item for item in step.inputs if type(item) is Var)]
        value: Expression | None = None
        is_real = complex not in map(type, step.inputs)
        if is_real and all(0 not in var.shape and var.dtype.kind != "c" for var in operands):
            value = getattr(self, f"lower_{step.op.kind}")(step)
        if value is None:
            inputs = [self.stored(x) if type(x) is Var else x for x in step.inputs]
            value = dense(step.out.shape, step.out.dtype)
            self.emit(Call(value, step.op, inputs, step.params))
        return value

    def stored(self, var: Var) -> View:
        value = self.values[var]
        if type(value) is not View or value.shift:
            value = self.values[var] = self.copied(value)
        return value

    def operand(self, item: Any, size: int) -> Any:
        """An input of an op that reads each of its elements `size / item.size` times."""
        if type(item) is not Var:
            return item
        is_repeated = 1 < math.prod(item.shape) < size
        return (
            self.stored(item)
            if is_repeated and not is_cheap(self.values[item])
            else self.values[item]
        )

    # The kinds of op. Each gives None for a case that it has no kernel for.

    def lower_composite(self, step: Instruction) -> None:
        return None

    lower_activation = lower_composite

    def lower_stacked(self, step: Instruction) -> Expression | None:
        return factored(self, step, *(self.values.get(x, x) for x in step.inputs))

    def lower_opaque(self, step: Instruction) -> Expression | None:
        if step.op is not reductions.cumsum or step.out.dtype.kind == "b":
            return None
        total, axis = (
            self.copied(cast(self.values[step.inputs[0]], step.out.dtype, step.out.shape)),
            step.params["axis"],
        )
        later, earlier = (
            total.through(slicing(*shapes.along(axis, part)))
            for part in (slice(1, None), slice(-1))
        )
        self.store(later, call("add", earlier, later), carried=[axis])
        return total

    def lower_elementwise(self, step: Instruction) -> Expression | None:
        inputs = [self.operand(item, math.prod(step.out.shape)) for item in step.inputs]
        try:
            value = elementwise.translate(step, inputs)
        except OverflowError:  # a Python integer that the dtype cannot hold
            return None
        return self.copied(value) if value and step.op is indexing.check_range else value

    def lower_view(self, step: Instruction) -> Expression:
        value = self.operand(step.inputs[0], math.prod(step.out.shape))
        if step.op is shapes.copy:
            return value  # type: ignore[no-any-return]
        if step.op is shapes.reshape:
            return self.reshaped(value, step.out.shape)
        return rearranged(value, move_of(step.op, step.params))

    def order_for(self, shape: Shape, part: Expression) -> Sequence[int] | None:
        """For a buffer into which `part` will be written."""
        if len(part.shape) < len(shape):
            return self.orders.get(shape)
        return self.orders.get(shape, [axis for axis in natural_order(part) if axis < len(shape)])

    def lower_unview(self, step: Instruction) -> Expression:
        """The adjoint of a view adds each element to the place that the view would read."""
        value, shape = self.values[step.inputs[0]], step.out.shape
        whole = self.filled(cast(0, step.out.dtype, shape), self.order_for(shape, value))  # type: ignore[arg-type]
        params = {key: setting for key, setting in step.params.items() if key != "shape"}
        self.write(whole.through(move_of(ADJOINTS[step.op], params)), value, add=True)
        return whole

    def lower_join(self, step: Instruction) -> Expression:
        whole, edges = dense(step.out.shape, step.out.dtype), step.params["edges"]
        for part, start, stop in zip(step.inputs, edges, edges[1:], strict=False):
            target = whole.through(slicing(*shapes.along(step.params["axis"], slice(start, stop))))
            self.store(target, cast(self.values[part], whole.dtype, part.shape))
        return whole

    def lower_gather(self, step: Instruction) -> Expression:
        return self.picked(self.stored(step.inputs[0]), step.inputs[1:])

    def picked(self, table: View, indices: Sequence[Any]) -> View:
        """`table[indices]`, with one integer array for each leading axis."""
        picks = np.broadcast_shapes(*(getattr(index, "shape", ()) for index in indices))
        terms = []
        for index, size, stride in zip(indices, table.shape, table.strides, strict=False):
            position = cast(self.values[index] if type(index) is Var else index, np.int64, picks)
            terms.append(call("multiply", call("check_index", position, size), stride))
        offsets = self.copied(functools.reduce(functools.partial(call, "add"), terms))
        shape, rest = picks + table.shape[len(indices) :], table.strides[len(indices) :]
        shift = View(offsets.buffer, shape, offsets.strides + (0,) * len(rest))
        return View(table.buffer, shape, (0,) * len(picks) + rest, table.offset, shift)

    def lower_update(self, step: Instruction) -> Expression:
        (given, old, *indices), add, dtype = step.inputs, step.params["add"], step.out.dtype
        key = step.params.get("key")
        if key and all(part is Ellipsis or part == slice(None) for part in key):
            value = cast(self.operand(given, math.prod(old.shape)), dtype, old.shape)
            return call("add", self.values[old], value) if add else value
        whole = self.writable(old, given)
        target = whole.through(slicing(*key)) if key else self.picked(whole, indices)
        value = cast(self.operand(given, math.prod(target.shape)), dtype, target.shape)
        if any(v.buffer is whole.buffer and (v != target or indices) for v in views_in(value)):
            value = self.copied(value)
        self.write(target, value, add)
        return whole

    def writable(self, var: Var, part: Any) -> View:
        """A buffer with that value, which nothing that is still needed reads from."""
        value = self.values[var]
        whole, readers = self.updated.get(getattr(value, "buffer", None), (None, []))  # type: ignore[arg-type]
        if whole is not None and value == whole and self.last_use[var] == self.now:
            for reader in readers:
                is_needed = self.last_use.get(reader, 0) > self.now
                if is_needed and any(
                    v.buffer is whole.buffer for v in views_in(self.values[reader])
                ):
                    self.values[reader] = self.copied(self.values[reader])
            readers.clear()
            return whole
        if type(value) is View and value.buffer.content is not None and value.footprint == 1:
            whole = self.filled(value, self.order_for(var.shape, self.values.get(part, value)))
        else:
            whole = self.copied(value)
        self.updated[whole.buffer] = whole, []
        return whole

    def write(self, target: View, value: Expression, add: bool) -> None:
        filling = self.takes_first_write(target)
        is_zero = type(filling) is View and not np.any(filling.buffer.content)
        if target.shift:
            carried = [axis for axis, stride in enumerate(target.shift.strides) if stride]
            self.store(target, value, "add" if add else None, carried)
        elif target.overlaps_itself():
            self.store(target, value, "add")
        else:
            self.store(target, call("add", target, value) if add and not is_zero else value)

    def lower_reduction(self, step: Instruction) -> Expression | None:
        (source,), axes, dtype = step.inputs, step.params["axis"], step.out.dtype
        if dtype.kind == "b":
            return None
        value = cast(self.values[source], dtype, source.shape)
        return self.reshaped(self.reduced(value, axes, COMBINERS[step.op]), step.out.shape)

    def lower_matmul(self, step: Instruction) -> Expression | None:
        dtype, (a, b) = step.out.dtype, step.inputs
        if dtype.kind == "b":
            return None
        sizes = products.Operands(step, self.values[a], self.values[b])
        if sizes.is_thin or dtype.kind != "f":
            terms = math.prod(step.out.shape) * math.prod(sizes.summed)
            a, b = (cast(self.operand(x, terms), dtype, x.shape) for x in (a, b))
            return products.as_loop(self, products.Operands(step, a, b), step.out.shape)
        a, b = (
            self.stored(x)
            if x.dtype == dtype
            else self.copied(cast(self.values[x], dtype, x.shape))
            for x in (a, b)
        )
        self.emit(product := products.as_product(products.Operands(step, a, b), step.out.shape))
        product.density = self.densities.get(step.out, 1.0)
        return product.result

    # Leaving the program

    def result(self, var: Var) -> View:
        view = self.stored(var)
        if view.buffer.role == "outside":  # it may be assigned to before the call ends
            view = self.copied(view)
        view.buffer.role = "kept"
        return view

    def commit(self, writes: dict[Place, Var]) -> None:
        """Write to the user's tensors last of all, when nothing can fail any more."""
        for var in writes.values():
            if any(getattr(node, "name", "") in CHECKS for node in self.values[var].nodes):
                self.stored(var)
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
                    type(value) is View
                    and value == target._replace(buffer=value.buffer)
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
