"""Jacobians and Hessians: one sweep, mapped over unit vectors."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.graph import Node
from autograd_mini.core.hooks import grad_enabled, setting
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.core.trees import Tree
from autograd_mini.transforms.call import Argnums, Call, Function
from autograd_mini.transforms.forward import push_forward
from autograd_mini.transforms.vmap import vmap

CHUNK = 2**19  # elements that an intermediate may take, however small the result


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """A function that returns every partial derivative, shaped `output.shape + argument.shape`."""

    def evaluate(*args: Tree, **kwargs: Any) -> Tree:
        with Call(f, argnums, args, kwargs) as call:
            shape = call.only_output().shape
            pairs = zip(jacobian_of(call), call.variables, strict=True)
            return call.like_arguments([block.reshape(shape + x.shape) for block, x in pairs])

    return evaluate


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """A function that returns the second derivatives; for several arguments, rows of blocks."""

    def evaluate(*args: Tree, **kwargs: Any) -> Tree:
        with Call(f, argnums, args, kwargs) as call:
            shape, first, rows = call.only_output().shape, call.copy(), []
            first.keeps_graph = True
            with setting(grad_enabled, True):
                slopes = jacobian_of(first)
            for slope, x in zip(slopes, call.variables, strict=True):
                pairs = zip(jacobian_of(call.ending_at(slope)), call.variables, strict=True)
                blocks = [block.reshape(shape + x.shape + y.shape) for block, y in pairs]
                rows.append(call.like_arguments(blocks))
            return call.nested_as_arguments(rows)

    return evaluate


def jacobian_of(call: Call) -> list[Tensor]:
    """For each variable a block, with a row for each element of the output."""
    (output,) = call.outputs
    if output.size > 1 and output.size >= sum(x.size for x in call.variables):
        # Forward mode needs a user's rule to work on tensors. Reverse mode does not.
        with contextlib.suppress(*(Exception,) * call.has_users_ops):
            return [by_columns(call, number) for number in range(len(call.variables))]
    return by_rows(call)


def by_rows(call: Call) -> list[Tensor]:
    (output,) = call.outputs
    columns = sum(x.size for x in call.variables)
    return on_unit_vectors(
        call, lambda seed: call.pull_back([seed]), output, columns, call.variables
    )


def by_columns(call: Call, number: int) -> Tensor:
    def push(step: Tensor) -> list[Tensor]:
        return push_forward(call, {number: step})

    (block,) = on_unit_vectors(
        call, push, call.variables[number], call.outputs[0].size, call.outputs
    )
    return as_tensor(block).T.copy()


def on_unit_vectors(
    call: Call,
    sweep: Callable[[Tensor], list[Tensor]],
    model: Tensor,
    width: int,
    ends: list[Tensor],
) -> list[Value]:
    """For each of the `ends` a matrix, with a row for each element of `model`."""
    size, chunks = model.size, list[list[Value]]()
    largest = max(
        (n.out.size for n in call.order if type(n) is Node and n.out is not None), default=1
    )
    count = max(max(CHUNK, size * width // 4) // max(largest, size, width, 1), 1)
    for start in range(0, size, count):
        units = Tensor(np.eye(min(count, size - start), size, start, model.dtype))
        if len(units) == 1:
            chunks.append(sweep(units.reshape(model.shape)))
        else:
            chunks.append(vmap(sweep)(units.reshape((len(units), *model.shape))))
        chunks[-1] = [
            part.reshape(len(units), end.size) for part, end in zip(chunks[-1], ends, strict=True)
        ]
    if not size:
        return [Tensor(np.zeros((0, end.size), end.dtype)) for end in ends]
    return [
        np.concatenate(parts) if len(parts) > 1 else parts[0] for parts in zip(*chunks, strict=True)
    ]
