"""One call of a function, with variables in place of the arguments to differentiate by."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.backward import backpropagate, paths
from autograd_mini.core.graph import Leaf, Node, Source, ancestors, is_live, next_serial
from autograd_mini.core.hooks import grad_enabled, inside_transform, setting
from autograd_mini.core.sites import describe_site
from autograd_mini.core.tensor import (
    SCALAR,
    Tensor,
    alias_of,
    array_of,
    as_tensor,
    node_of,
    source_of,
    variable_of,
)
from autograd_mini.core.trees import Tree, leaves, map_tree, with_leaves
from autograd_mini.core.views import base_of, unlink
from autograd_mini.tracing.recorder import as_array

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def numbers_as_array(item: Tree) -> Tree:
    """A list of plain numbers is one array, as in NumPy. Other containers hold several."""
    if type(item) is list and all(isinstance(leaf, int | float) for leaf in leaves(item)):
        return np.array(item)
    return item


def variable(item: Value, model: Value = None) -> Tensor:
    """A tensor of its own to differentiate by, still joined to any graph that `item` is in.

    It stands for a scalar, which no write changes, if `model` or else `item` is one.
    """
    tensor = as_tensor(item)
    if tensor.requires_grad:
        fresh = tensor.copy("K")
    else:
        fresh = variable_of(tensor if tensor.dtype.kind == "f" else tensor.astype(np.float64))
    model = item if model is None else model
    is_array = alias_of(model) is not SCALAR if isinstance(model, Tensor) else np.ndim(model) > 0
    unlink(fresh, scalar=not (is_array or isinstance(model, np.ndarray)))
    return fresh


class Call:
    """Use it in a `with` block, after which its variables count as constants."""

    def __init__(
        self, f: Function, argnums: Argnums, args: Sequence[Tree], kwargs: dict[str, Any]
    ) -> None:
        self.single = isinstance(argnums, int)
        chosen = [argnums] if isinstance(argnums, int) else list(argnums)
        if not all(-len(args) <= number < len(args) for number in chosen):
            raise TypeError(f"argnums={argnums}, but the call has {len(args)} positional arguments")
        given, start, args = leaves((args, kwargs)), next_serial(), list(args)
        self.originals: dict[Tensor, Value] = {}
        with setting(grad_enabled, True), setting(inside_transform, True):
            for number in sorted({number % len(args) for number in chosen}):
                args[number] = map_tree(self._variable, numbers_as_array(args[number]))
            # The function may change its containers, and write to its variables.
            self.arguments = map_tree(lambda x: x, tuple(args[number] for number in chosen))
            self.variables: list[Tensor] = leaves(self.arguments)
            self.sources = [source_of(tensor) for tensor in self.variables]
            output = f(*args, **kwargs)
        if isinstance(output, tuple | list | dict) or output is None:
            raise TypeError(
                f"the function must return one tensor, not {type(output).__name__}; "
                "np.stack joins several"
            )
        self.output = as_tensor(output)
        self.root = source_of(self.output)
        nodes, own = ancestors(self.root, since=start), set(self.sources)
        self._refuse_hidden_sharing(given, nodes)
        self.order = paths(nodes, own, start)

        ends = (node for node in nodes if type(node) is Leaf or node.serial < start)
        uses_others = grad_enabled.get() and any(is_live(n) and n not in own for n in ends)
        self.gives_tensors = (
            uses_others or inside_transform.get() or any(isinstance(x, Tensor) for x in given)
        )
        self.keeps_graph = self.gives_tensors and grad_enabled.get()

    def __enter__(self) -> Call:
        return self

    def __exit__(self, *error: object) -> None:
        for source in self.sources:
            if type(source) is Leaf:
                source.is_variable = False

    def _variable(self, item: Value) -> Tensor:
        fresh = variable(item)
        self.originals[fresh] = item
        return fresh

    def _refuse_hidden_sharing(self, given: list[Value], nodes: list[Source]) -> None:
        """A variable is a copy, which shows if the function also reaches the original."""
        by_array: dict[int, tuple[Tensor, Source]] = {}
        for fresh, source in zip(self.variables, self.sources, strict=True):
            item = self.originals[fresh]
            if node_of(fresh) is not source and sum(overlap(item, x) for x in given) > 1:
                raise ValueError(
                    "the function writes to an argument that shares its memory with another one; "
                    "pass a .copy()"
                )
            if isinstance(item, Tensor):
                by_array[id(array_of(item))] = item, source
        reached, own = (set(nodes), set(self.sources)) if by_array else ((), ())
        for node in nodes if by_array else ():
            for leaf in node.inputs if node not in own else ():
                weight = leaf.weight if type(leaf) is Leaf else None
                if weight is not None and id(array_of(weight)) in by_array:
                    assert type(node) is Node
                    item, source = by_array[id(array_of(weight))]
                    if source not in reached or (node.scope and item is weight):
                        raise ValueError(BYPASSED.format(describe_site(node.site)))

    def pull_back(self, seed: Value) -> list[Tensor]:
        """The gradient of `sum(seed * output)` for each variable."""
        seeds = {self.root: as_tensor(seed).astype(self.output.dtype, copy=False)}
        found = backpropagate(self.order[:], seeds, set(self.sources), self.keeps_graph)
        pairs = zip(self.sources, self.variables, strict=True)
        return [found[s] if s in found else as_tensor(np.zeros_like(v)) for s, v in pairs]

    def result(self, tensor: Tensor) -> Value:
        if not self.gives_tensors:
            return as_array(tensor)
        return tensor if self.keeps_graph else tensor.detach()

    def like_arguments(self, tensors: Sequence[Tensor]) -> Tree:
        nested = with_leaves(self.arguments, [self.result(tensor) for tensor in tensors])
        return nested[0] if self.single else nested


BYPASSED = (
    "the function uses a weight itself, and not the argument that stands for it, so that use would "
    "have no gradient. Use the argument, or pass the module: am.grad(lambda model: ...)(model). "
    "It is used at {}"
)


def overlap(a: Value, b: Value) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return base_of(a) is base_of(b) and np.shares_memory(array_of(a), array_of(b))
    return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.shares_memory(a, b)
