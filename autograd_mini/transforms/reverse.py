"""Gradients and Jacobians of functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd_mini.core.hooks import grad_enabled, setting
from autograd_mini.core.tensor import as_tensor
from autograd_mini.core.trees import Tree, leaves
from autograd_mini.transforms.call import Argnums, Call, Function, numbers_as_array


def value_and_grad(f: Function, argnums: Argnums = 0) -> Function:
    """A function that returns the scalar `f(...)` and its gradient for the chosen arguments."""

    def evaluate(*args: Tree, **kwargs: Any) -> tuple[Tree, Tree]:
        with Call(f, argnums, args, kwargs) as call:
            if call.output.size != 1:
                raise ValueError(
                    f"grad needs a scalar, but the function returned shape {call.output.shape}; "
                    "sum it, or use am.jacobian"
                )
            grads = call.pull_back(np.ones(call.output.shape, call.output.dtype))
            return call.result(call.output), call.like_arguments(grads)

    return evaluate


def grad(f: Function, argnums: Argnums = 0) -> Function:
    """A function that returns the gradient of the scalar `f(...)` for the chosen arguments."""
    both = value_and_grad(f, argnums)
    return lambda *args, **kwargs: both(*args, **kwargs)[1]


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """A function that returns every partial derivative, shaped `output.shape + argument.shape`."""

    def evaluate(*args: Tree, **kwargs: Any) -> Tree:
        with Call(f, argnums, args, kwargs) as call:
            shape, size = call.output.shape, call.output.size
            rows = [call.pull_back(np.eye(1, size, row).reshape(shape)) for row in range(size)]
            blocks: list[Any] = [
                np.stack([row[index] for row in rows]) if rows else np.zeros(0, source.dtype)
                for index, source in enumerate(call.variables)
            ]
            pairs = zip(blocks, call.variables, strict=True)
            return call.like_arguments([as_tensor(b).reshape(shape + v.shape) for b, v in pairs])

    return evaluate


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """A function that returns the second derivatives; for several arguments, rows of blocks."""
    if isinstance(argnums, int):
        return jacobian(jacobian(f, argnums), argnums)
    rows = [jacobian(jacobian(f, number), argnums) for number in argnums]
    return lambda *args, **kwargs: tuple(row(*args, **kwargs) for row in rows)


def jvp(f: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`f(*primals)` and its derivative in the direction `tangents`.

    A reverse pass is linear in its seed, so a second one, by the seed, gives forward mode.
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes primals and tangents as tuples, one item for each argument")
    directions = [as_tensor(item) for item in leaves([numbers_as_array(t) for t in tangents])]
    # The tangents go along as an unused argument, so that tensors among them give tensors out.
    with Call(lambda *args: f(*args[:-1]), range(len(primals)), [*primals, tangents], {}) as call:
        shapes = [[tensor.shape for tensor in group] for group in (call.variables, directions)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"jvp got primals of shapes {shapes[0]} but tangents of {shapes[1]}")

        def along_tangents(seed: Tree) -> Tree:
            pairs = zip(call.pull_back(seed), directions, strict=True)
            return sum((pulled * step).sum() for pulled, step in pairs)

        keeps_graph, call.keeps_graph = call.keeps_graph, True
        with setting(grad_enabled, keeps_graph):
            pushed = grad(along_tangents)(np.ones_like(call.output))
        call.keeps_graph = keeps_graph
        return call.result(call.output), call.result(pushed)
