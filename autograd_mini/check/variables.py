"""Which tensors a check varies, and what it calls them."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd_mini.check.reals import double
from autograd_mini.core.graph import Node
from autograd_mini.core.tensor import Tensor, array_of, node_of
from autograd_mini.core.trees import leaves, map_tree
from autograd_mini.transforms.call import numbers_as_array


def argument_names(f: Any, count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(getattr(f, "forward", f)).parameters.values())
    except (TypeError, ValueError):  # many of NumPy's functions have no signature
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[index] if index < len(names) else f"input {index}" for index in range(count)]


def paths(name: str, item: Any) -> list[tuple[str, Any]]:
    """The leaves of nested containers, each under its dotted name."""
    if not isinstance(item, dict | list | tuple):
        return [(name, item)]
    pairs = item.items() if isinstance(item, dict) else enumerate(item)
    return [path for key, inner in pairs for path in paths(f"{name}.{key}", inner)]


def prepare(f: Any, inputs: Sequence[Any]) -> tuple[list[Any], dict[Tensor, str], dict[int, Any]]:
    """The arguments with a leaf for each floating-point input, and the names of those leaves.

    The third result has, by id, what each new leaf was made from.
    """
    made: dict[int, Any] = {}
    marked = any(isinstance(item, Tensor) and item.requires_grad for item in leaves(inputs))

    def new_leaf(item: Any, numbers: Any) -> Tensor:
        leaf = Tensor(numbers, True, double(numbers), getattr(item, "name", None))
        made[id(leaf)] = item
        return leaf

    def as_leaf(item: Any) -> Any:
        if not isinstance(item, Tensor):
            is_number = isinstance(item, float | complex | np.inexact | np.ndarray)
            return new_leaf(item, item) if is_number and np.result_type(item).kind in "fc" else item
        stays = node_of(item) is None and (marked or item.requires_grad)
        if stays or item.dtype.kind not in "fc":
            return item  # a leaf stays itself, since the function may also reach it another way
        return new_leaf(item, array_of(item))

    arguments = [map_tree(as_leaf, numbers_as_array(item)) for item in inputs]
    names: dict[Tensor, str] = {}
    for name, argument in zip(argument_names(f, len(inputs)), arguments, strict=True):
        for path, item in paths(name, argument):
            if isinstance(item, Tensor) and item.requires_grad:
                names.setdefault(item, item.name or path)
    return arguments, names, made


def parameters_of(f: Any, arguments: list[Any], nodes: list[Node]) -> dict[Tensor, str]:
    """The parameters of each outermost module that ran, or that was handed over."""
    modules = {id(item): item for item in [f, *leaves(arguments)]}
    for node in nodes:
        scope = node.scope
        while scope and scope.parent:
            scope = scope.parent
        if scope:
            modules[id(scope.module)] = scope.module
    owners = [m for m in modules.values() if getattr(m, "named_parameters", list)()]
    return {
        parameter: f"{type(owner).__name__}.{name}" if len(owners) > 1 else name
        for owner in owners
        for name, parameter in owner.named_parameters()
        if parameter.requires_grad
    }


def by_unique_name(names: dict[Tensor, str]) -> dict[str, Tensor]:
    variables: dict[str, Tensor] = {}
    for tensor, name in names.items():
        if tensor.size:
            variables[f"{name} #{len(variables)}" if name in variables else name] = tensor
    return variables
