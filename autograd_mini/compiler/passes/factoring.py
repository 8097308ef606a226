"""Lowers the ops that factor a matrix. For a small one, calling LAPACK costs more than the work."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autograd_mini.compiler.passes.elementwise import call, cast, where
from autograd_mini.compiler.passes.emitter import Emitter
from autograd_mini.compiler.passes.ir import Expression, Factoring, rearranged
from autograd_mini.compiler.passes.strides import Move, View, constant, reshaping
from autograd_mini.core.arrays import Shape
from autograd_mini.tracing.program import Instruction

LARGEST_FACTORED = 48  # rows
TRANSPOSE = Move("mT", np.matrix_transpose)
DIAGONAL = Move("diagonal", np.linalg.diagonal)


def factored(emitter: Emitter, step: Instruction, a: Expression, *rest: Any) -> Expression | None:
    name, shape, size = step.op.name, step.out.shape, a.shape[-1]

    def run(kernel: Any, batch: Shape, *values: Expression) -> list[View]:
        """On copies in float64, in which NumPy factors too."""
        wide = [cast(x, np.float64, batch + x.shape[-2:]) for x in values]
        copies = [emitter.copied(x, range(len(x.shape))) for x in wide]
        stacks = [x.through(reshaping((math.prod(batch), *x.shape[-2:]))) for x in copies]
        emitter.emit(Factoring(kernel, stacks))
        return copies

    if size > LARGEST_FACTORED or any(len(b.shape) < 2 for b in rest):
        return None
    value: Expression
    if name == "solve_triangular":
        mask = np.tri(size, dtype=bool)
        mask = mask if step.params["lower"] else mask.T
        a = where(cast(constant(mask), bool, a.shape), a, 0, a.dtype)
    if name in ("solve", "solve_triangular", "inv"):
        value, _ = run("solve", shape[:-2], rest[0] if rest else constant(np.eye(size)), a)
    elif name == "cholesky":
        value = run("cholesky", shape[:-2], rearranged(a, TRANSPOSE))[0].through(TRANSPOSE)
    elif name in ("slogdet", "det_sign"):
        pivots = run("solve", shape, constant(np.zeros((size, 1))), a)[1].through(DIAGONAL)
        if name == "slogdet":
            value = emitter.reduced(call("log", call("absolute", pivots)), [len(shape)], "add")
        else:
            negatives = cast(call("less", pivots, 0), np.int64, pivots.shape)
            odd = call("bitwise_and", emitter.reduced(negatives, [len(shape)], "add"), 1)
            value = where(call("equal", odd, 0), 1, -1, pivots.dtype)
        value = emitter.reshaped(value, shape)
    else:
        return None
    return cast(value, step.out.dtype, shape)
