"""Reverse mode, for functions and for graphs that are there already."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd_mini.core.backward import backpropagate, paths, require_intact, seed_for
from autograd_mini.core.graph import Node, ancestors
from autograd_mini.core.tensor import Tensor, as_tensor, source_of
from autograd_mini.core.trees import Tree, leaves, with_leaves
from autograd_mini.transforms.call import Argnums, Call, Function, sources_of, summed
from autograd_mini.transforms.forward import in_order_of


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns the scalar `f(...)` and its gradient for the chosen arguments.

    With `has_aux`, `f` returns a pair of the scalar and anything else, and that pair is the value.
    """

    def evaluate(*args: Tree, **kwargs: Any) -> tuple[Tree, Tree]:
        with Call(f, argnums, args, kwargs, has_aux) as call:
            if (output := call.only_output()).size != 1:
                raise ValueError(
                    f"grad needs a scalar, but the function returned shape {output.shape}; "
                    "sum it, or use am.jacobian"
                )
            grads = call.like_arguments(call.pull_back([np.ones_like(output)]))
            return (call.result(output), call.aux()) if has_aux else call.result(output), grads

    return evaluate


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns the gradient of the scalar `f(...)` for the chosen arguments.

    With `has_aux`, `f` returns a pair of the scalar and anything else, which follows the gradient.
    """
    both = value_and_grad(f, argnums, has_aux)

    def evaluate(*args: Tree, **kwargs: Any) -> Tree:
        value, grads = both(*args, **kwargs)
        return (grads, value[1]) if has_aux else grads

    return evaluate


def vjp(f: Function, *primals: Tree) -> tuple[Tree, Callable[[Tree], tuple[Tree, ...]]]:
    """`f(*primals)`, and a function from a gradient of that to a tuple of the primals' ones."""
    with Call(f, range(len(primals)), primals, {}) as call:
        value = call.like_outputs(call.outputs)

    def pull_back(cotangent: Tree) -> tuple[Tree, ...]:
        for node in call.order:
            if type(node) is Node:
                require_intact(node)
        is_one = len(call.outputs) == 1 and isinstance(call.output_tree, Tensor)
        seeds = [cotangent] if is_one else leaves(in_order_of(call.output_tree, cotangent))
        shapes = [[np.shape(x) for x in group] for group in (call.outputs, seeds)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"the value has shapes {shapes[0]}, but its gradient {shapes[1]}")
        this = call.copy()
        this.also_depends_on(seeds)
        return this.like_arguments(this.pull_back(seeds))  # type: ignore[no-any-return]

    return value, pull_back


def gradients(
    output: Tensor, inputs: Tree, grad: ArrayLike | None = None, create_graph: bool = False
) -> Tree:
    """The gradients of `output` for tensors in its graph, nested as `inputs` are.

    It leaves the graph and every `.grad` as they are. `grad` weights the elements of an output
    that is no scalar, and `create_graph` makes the gradients differentiable in their turn.
    """
    tensors = leaves(
        inputs := inputs if isinstance(inputs, Tensor | tuple | dict) else list(inputs)
    )
    for name, tensor in [("output", output), *(("input", each) for each in tensors)]:
        if not (isinstance(tensor, Tensor) and tensor.requires_grad):
            raise RuntimeError(
                f"an {name} of am.gradients is in no graph: it must be a tensor that has "
                "requires_grad=True, or was computed from one outside no_grad()"
            )
    nodes = ancestors(root := source_of(output))
    sources = sources_of(tensors, nodes)
    targets = {source for each in sources for source in each}
    found = backpropagate(
        paths(nodes, targets), {root: seed_for(output, grad)}, targets, create_graph
    )
    pairs = zip(sources, tensors, strict=True)
    return with_leaves(inputs, [as_tensor(summed(found, each, x)) for each, x in pairs])
