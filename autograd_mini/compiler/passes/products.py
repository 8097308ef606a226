"""Lowers matmul and tensordot. With a vector on one side, a product is a loop and a sum."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd_mini.compiler.passes.elementwise import broadcast, call
from autograd_mini.compiler.passes.emitter import Emitter
from autograd_mini.compiler.passes.ir import Expression, Matrices, Product, rearranged
from autograd_mini.compiler.passes.strides import View, dense, reshaping, slicing, transposing
from autograd_mini.core.arrays import Shape
from autograd_mini.ops.primitives.products import contract
from autograd_mini.tracing.program import Instruction

LONG_PRODUCT = 2048  # terms, past which a product with a vector adds in float64


class Operands:
    """Two values with their axes sorted: (batch, rows, inner) and (batch, inner, columns)."""

    def __init__(self, step: Instruction, a: Any, b: Any) -> None:
        if step.op is contract:
            (left, right), self.batch = step.params["axes"], step.params.get("batch", 0)
            a = rearranged(
                a, transposing([*(x for x in range(len(a.shape)) if x not in left), *left])
            )
            columns = (x for x in range(self.batch, len(b.shape)) if x not in right)
            b = rearranged(b, transposing([*range(self.batch), *right, *columns]))
            self.inner = len(left)
        elif len(b.shape) <= 2:
            self.batch, self.inner = 0, 1
        else:
            a = rearranged(a, slicing(None)) if len(a.shape) == 1 else a
            batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
            a, b = (broadcast(x, batch + x.shape[-2:]) for x in (a, b))
            self.batch, self.inner = len(batch), 1
        self.a, self.b = a, b
        self.rows: Shape = a.shape[self.batch : len(a.shape) - self.inner]
        self.columns: Shape = b.shape[self.batch + self.inner :]
        self.summed: Shape = b.shape[self.batch : self.batch + self.inner]

    @property
    def is_thin(self) -> bool:
        return 1 in map(math.prod, (self.rows, self.summed, self.columns))


def as_loop(emitter: Emitter, operands: Operands, shape: Shape) -> Expression:
    a, b, start = operands.a, operands.b, operands.batch + len(operands.rows)
    full = a.shape + operands.columns
    a = rearranged(a, slicing(..., *[None] * len(operands.columns)))
    b = rearranged(b, slicing(*[slice(None)] * operands.batch, *[None] * len(operands.rows)))
    terms = call("multiply", broadcast(a, full), broadcast(b, full))
    total = emitter.reduced(terms, range(start, start + operands.inner), "add", LONG_PRODUCT)
    return rearranged(total, reshaping(shape))


def as_product(operands: Operands, shape: Shape) -> Product:
    a, b, batch = operands.a, operands.b, operands.batch
    out = dense(a.shape[:batch] + operands.rows + operands.columns, a.dtype)
    rows = batch + len(operands.rows)
    return Product(
        matrices(out, batch, rows),
        matrices(a, batch, rows),
        matrices(b, batch, batch + operands.inner),
        out.through(reshaping(shape)),
    )


def matrices(view: View, first_row: int, first_column: int) -> Matrices:
    groups: Sequence[range] = (
        range(first_row), range(first_row, first_column), range(first_column, len(view.shape)),
    )  # fmt: skip
    batch, rows, columns = map(view.offsets, groups)
    return Matrices(view.buffer, view.offset + batch, rows, columns)
