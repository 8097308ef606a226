"""Rewrites a program's instructions, so that the same results take less work."""

from __future__ import annotations

import itertools
import pickle
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Array, Shape
from autograd_mini.core.op import Op
from autograd_mini.core.operators import REGISTRY
from autograd_mini.ops.primitives.products import matmul
from autograd_mini.ops.primitives.shapes import concatenate, transpose
from autograd_mini.tracing.program import Instruction, Var

FEWEST_JOINED = 4  # products


def bits_of(array: Array) -> bytes:
    return (array if any(array.strides) else array.flat[:1]).tobytes()


def without_repeats(
    instructions: list[Instruction], constants: dict[Var, Array], ends: Collection[Var]
) -> list[Instruction]:
    """Common subexpression elimination. A user's own op may have effects, so each call stays."""
    firsts: dict[Any, Var] = {}
    same = {
        var: firsts.setdefault((var.dtype, var.shape, array.strides, bits_of(array)), var)
        for var, array in constants.items()
    }
    kept = []
    for out, op, given, params in instructions:
        inputs = tuple([same.get(x, x) if type(x) is Var else x for x in given])
        if op.kind not in ("opaque", "composite"):
            # As text, since 0.0 == -0.0 and 1 == 1.0.
            operands = [x if type(x) is Var else repr(x) for x in inputs]
            first = firsts.setdefault((op, pickle.dumps(params), *operands), out)
            if first is not out and out not in ends:
                same[out] = first
                continue
        kept.append(Instruction(out, op, inputs, params))
    return kept


def with_products_joined(
    instructions: list[Instruction], ends: Collection[Var]
) -> list[Instruction]:
    """a₁ @ b₁ + a₂ @ b₂ + … is one product, of the a's side by side and the b's one above another.

    A weight that a loop uses has such a gradient. Joined, it is written once and not once a step.
    """
    uses = Counter([*ends, *(x for step in instructions for x in step.inputs if type(x) is Var)])
    sums: dict[Var, list[tuple[Var, Var, bool]]] = {}  # the factors, and whether transposed
    for out, op, inputs, params in instructions:
        if len(out.shape) != 2 or not all(type(x) is Var and x.dtype == out.dtype for x in inputs):
            continue
        if op is matmul:
            a, b = inputs
            if len(a.shape) == len(b.shape) == 2 and a.size + b.size < out.size:
                sums[out] = [(a, b, False)]
        elif not all(x in sums and uses[x] == 1 for x in inputs):
            continue
        elif op is transpose and params["axes"] == (1, 0):
            sums[out] = [(a, b, not is_turned) for a, b, is_turned in sums.pop(inputs[0])]
        elif op is REGISTRY[np.add] and inputs[0].shape == inputs[1].shape:
            sums[out] = sums.pop(inputs[0])
            sums[out] += sums.pop(inputs[1])

    result: list[Instruction] = []

    def emit(op: Op, shape: Shape, *inputs: Var, **params: Any) -> Var:
        result.append(Instruction(Var(-len(result), shape, inputs[0].dtype), op, inputs, params))
        return result[-1].out

    def turned(x: Var) -> Var:
        return emit(transpose, x.shape[::-1], x, axes=(1, 0))

    def stacked(parts: list[Var]) -> Var:
        edges = (0, *itertools.accumulate(part.shape[0] for part in parts))
        return emit(concatenate, (edges[-1], parts[0].shape[1]), *parts, axis=0, edges=edges)

    for step in instructions:
        if len(terms := sums.get(step.out, ())) >= FEWEST_JOINED:
            lefts = [b if is_turned else turned(a) for a, b, is_turned in terms]
            rights = [turned(a) if is_turned else b for a, b, is_turned in terms]
            step = Instruction(step.out, matmul, (turned(stacked(lefts)), stacked(rights)), {})
        result.append(step)
    return result
