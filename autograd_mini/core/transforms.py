"""Derivatives of functions: arrays in give arrays out, and tensors in give tensors out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from autograd_mini.core.backward import backpropagate
from autograd_mini.core.context import everything_is_heard, grad_enabled, setting
from autograd_mini.core.dispatch import leaves, map_nested
from autograd_mini.core.tensor import ArrayStandIn, Tensor, as_tensor, own_tensor

Function = Callable[..., Any]
Argnums = int | Sequence[int]

# A result inside another transform may depend on that one's variables, so it stays a tensor.
inside_transform: ContextVar[bool] = ContextVar("inside_transform", default=False)


def gradients(
    output: Tensor, sources: Sequence[Tensor], seed: Any, *, create_graph: bool
) -> list[Tensor]:
    """The gradient of `sum(seed * output)` for each source. It leaves `.grad` and the graph."""
    seed = as_tensor(seed).astype(output.dtype, copy=False)
    found = backpropagate(output, seed, sources=sources, create_graph=create_graph)
    return [
        own_tensor(found[id(source)][1], create_graph)
        if id(source) in found
        else Tensor(np.zeros(source.shape, source.dtype))
        for source in sources
    ]


class Trace:
    """One call of a function, with fresh variables in place of the chosen arguments."""

    def __init__(self, f: Function, argnums: Argnums, args: Sequence[Any], kwargs: Any) -> None:
        self.single = isinstance(argnums, int)
        chosen = [argnums] if isinstance(argnums, int) else list(argnums)
        if not all(-len(args) <= number < len(args) for number in chosen):
            raise TypeError(f"argnums={argnums}, but the call has {len(args)} positional arguments")
        self.gives_tensors = inside_transform.get() or any(
            isinstance(item, Tensor) and type(item) is not ArrayStandIn
            for item in leaves((args, kwargs))
        )
        self.keeps_graph = self.gives_tensors and grad_enabled.get()
        args = list(args)
        with setting(grad_enabled, True), setting(inside_transform, True):
            for number in {number % len(args) for number in chosen}:
                args[number] = map_nested(variable, numbers_as_array(args[number]))
            output = f(*args, **kwargs)
        if isinstance(output, tuple | list | dict) or output is None:
            raise TypeError(
                f"the function must return one tensor, not {type(output).__name__}; "
                "np.stack joins several"
            )
        self.output = as_tensor(output)
        self.arguments = tuple(args[number] for number in chosen)
        self.variables: list[Tensor] = leaves(self.arguments)

    def pull_back(self, seed: Any) -> list[Tensor]:
        return gradients(self.output, self.variables, seed, create_graph=self.keeps_graph)

    def result(self, tensor: Tensor) -> Any:
        if self.gives_tensors:
            return tensor if self.keeps_graph else tensor.detach()
        if everything_is_heard():
            return ArrayStandIn(tensor.detach())
        return tensor.numpy()[()]

    def like_arguments(self, tensors: Sequence[Tensor]) -> Any:
        results = map(self.result, tensors)
        nested = map_nested(lambda _: next(results), self.arguments)
        return nested[0] if self.single else nested


def numbers_as_array(item: Any) -> Any:
    """A list of plain numbers is one array, as in NumPy. Other containers hold several."""
    if type(item) is list and all(isinstance(leaf, int | float) for leaf in leaves(item)):
        return np.array(item)
    return item


def variable(item: Any) -> Tensor:
    """A tensor of its own to differentiate by, still joined to any graph that `item` is in."""
    tensor = as_tensor(item)
    if tensor.requires_grad:
        return tensor.copy()
    dtype = tensor.dtype if tensor.dtype.kind == "f" else np.float64
    return Tensor(tensor, requires_grad=True, dtype=dtype, name=tensor.name)


def value_and_grad(f: Function, argnums: Argnums = 0) -> Function:
    """A function that returns the scalar `f(...)` and its gradient for the chosen arguments."""

    def evaluate(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        trace = Trace(f, argnums, args, kwargs)
        if trace.output.size != 1:
            raise ValueError(
                f"grad needs a scalar, but the function returned shape {trace.output.shape}; "
                "sum it, or use am.jacobian"
            )
        grads = trace.pull_back(np.ones(trace.output.shape))
        return trace.result(trace.output), trace.like_arguments(grads)

    return evaluate


def grad(f: Function, argnums: Argnums = 0) -> Function:
    """A function that returns the gradient of the scalar `f(...)` for the chosen arguments."""
    both = value_and_grad(f, argnums)
    return lambda *args, **kwargs: both(*args, **kwargs)[1]


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """A function that returns every partial derivative, shaped `output.shape + argument.shape`."""

    def evaluate(*args: Any, **kwargs: Any) -> Any:
        trace = Trace(f, argnums, args, kwargs)
        shape, size = trace.output.shape, trace.output.size
        rows = [trace.pull_back(np.eye(1, size, row).reshape(shape)) for row in range(size)]
        blocks: list[Any] = [
            np.stack([row[index] for row in rows]) if rows else np.zeros(0, source.dtype)
            for index, source in enumerate(trace.variables)
        ]
        pairs = zip(blocks, trace.variables, strict=True)
        return trace.like_arguments([as_tensor(b).reshape(shape + v.shape) for b, v in pairs])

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
    # The tangents go along as an unused argument, so that tensors among them give tensors out.
    trace = Trace(lambda *args: f(*args[:-1]), range(len(primals)), [*primals, tangents], {})
    directions = [as_tensor(item) for item in leaves([numbers_as_array(t) for t in tangents])]
    shapes = [[tensor.shape for tensor in group] for group in (trace.variables, directions)]
    if shapes[0] != shapes[1]:
        raise ValueError(f"jvp got primals of shapes {shapes[0]} but tangents of {shapes[1]}")
    with setting(grad_enabled, True):
        seed = variable(np.ones(trace.output.shape, trace.output.dtype))
        pulled = gradients(trace.output, trace.variables, seed, create_graph=True)
        products = ((grad * step).sum() for grad, step in zip(pulled, directions, strict=True))
        total = as_tensor(sum(products))
    (pushed,) = gradients(total, [seed], 1.0, create_graph=trace.keeps_graph)
    return trace.result(trace.output), trace.result(pushed)
