"""One call of a function, with variables in place of the arguments to differentiate by."""

from __future__ import annotations

import copy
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
from autograd_mini.ops.custom import CustomOp
from autograd_mini.tracing.recorder import as_array

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def numbers_as_array(item: Tree) -> Tree:
    """A list of plain numbers is one array, as in NumPy. Other containers hold several."""
    if type(item) is list and all(isinstance(leaf, int | float | complex) for leaf in leaves(item)):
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
        fresh = variable_of(tensor if tensor.dtype.kind in "fc" else tensor.astype(np.float64))
    model = item if model is None else model
    if isinstance(model, Tensor):
        unlink(fresh, scalar=alias_of(model) is SCALAR)
    else:
        unlink(fresh, scalar=not (isinstance(model, np.ndarray) or np.ndim(model)))
    return fresh


def is_module(item: Any) -> bool:
    return type(item) not in (np.ndarray, Tensor) and hasattr(type(item), "named_parameters")


def is_ours(item: Any) -> bool:
    return isinstance(item, Tensor) or is_module(item)


def holds_tensors(tree: Tree) -> bool:
    return any(map(is_ours, leaves(tree)))


def sources_of(tensors: list[Tensor], nodes: list[Source]) -> list[list[Source]]:
    """What stands for each tensor among the nodes. A weight may have had several values."""
    by_weight: dict[int, list[Source]] = {}
    for node in nodes:
        if type(node) is Leaf and node.weight is not None:
            by_weight.setdefault(id(node.weight), []).append(node)
    return [by_weight.get(id(tensor)) or [source_of(tensor)] for tensor in tensors]


def summed(found: dict[Source, Tensor], sources: list[Source], model: Tensor) -> Value:
    shares = [found[source] for source in sources if source in found]
    return sum(shares[1:], shares[0]) if shares else np.zeros_like(model)


class Call:
    """Use it in a `with` block, after which its variables count as constants."""

    def __init__(
        self,
        f: Function,
        argnums: Argnums,
        args: Sequence[Tree],
        kwargs: dict[str, Any],
        has_aux: bool = False,
    ) -> None:
        self.single = isinstance(argnums, int)
        chosen = [argnums] if isinstance(argnums, int) else list(argnums)
        if not all(-len(args) <= number < len(args) for number in chosen):
            raise TypeError(f"argnums={argnums}, but the call has {len(args)} positional arguments")
        args, self.start = list(args), next_serial()
        given = leaves([*args, *kwargs.values()])
        self.originals: dict[Tensor, tuple[Value, Source]] = {}  # of each variable, and its start
        with setting(grad_enabled, True), setting(inside_transform, True):
            for number in sorted({number % len(args) for number in chosen}):
                args[number] = map_tree(self._variable, numbers_as_array(args[number]))
            self.arguments = tuple([map_tree(trained, args[number]) for number in chosen])
            result = f(*args, **kwargs)
        if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
            raise TypeError("with has_aux=True the function must return a pair: (value, aux)")
        self._aux: Tree = result[1] if has_aux else None
        result = result[0] if has_aux else result
        for item in leaves(result):
            if item is None or isinstance(item, str):
                raise TypeError(f"the function must return numbers, not {item!r}; {PASS_ON}")
        self.variables: list[Tensor] = leaves(self.arguments)
        nodes = self._end_at(map_tree(as_tensor, result))
        self._refuse_hidden_sharing(given, nodes)

        extras = [source_of(x) for x in leaves(self._aux) if isinstance(x, Tensor)]
        nodes += ancestors(*extras, since=self.start) if extras else []
        own = {source for _, source in self.originals.values()}
        ends = (node for node in nodes if type(node) is Leaf or node.serial < self.start)
        self.keeps_graph = grad_enabled.get() and any(is_live(n) and n not in own for n in ends)
        self.gives_tensors = self.keeps_graph or inside_transform.get() or any(map(is_ours, given))

    def __enter__(self) -> Call:
        return self

    def __exit__(self, *error: object) -> None:
        for _, source in self.originals.values():
            if type(source) is Leaf:
                source.is_variable = False

    def _variable(self, item: Value) -> Value:
        if is_module(item):
            return item
        fresh = variable(item)
        self.originals[fresh] = item, source_of(fresh)  # now, as the function may write to it
        return fresh

    def _end_at(self, outputs: Tree) -> list[Source]:
        self.output_tree = outputs
        self.outputs: list[Tensor] = leaves(outputs)
        self.roots = [source_of(output) for output in self.outputs]
        nodes = ancestors(*self.roots, since=self.start)
        pairs = zip(self.variables, sources_of(self.variables, nodes), strict=True)
        self.sources = [[self.originals[x][1]] if x in self.originals else s for x, s in pairs]
        self.targets = {source for each in self.sources for source in each}
        self.order = paths(nodes, self.targets, self.start)
        return nodes

    def _refuse_hidden_sharing(self, given: list[Value], nodes: list[Source]) -> None:
        """A variable is a copy, which shows if the function also reaches the original."""
        by_array: dict[int, tuple[Tensor, Source]] = {}
        for fresh, (item, source) in self.originals.items():
            if node_of(fresh) is not source and sum(overlap(item, x) for x in given) > 1:
                raise ValueError(
                    "the function writes to an argument that shares its memory with another one; "
                    "pass a .copy()"
                )
            if isinstance(item, Tensor):
                by_array[id(array_of(item))] = item, source
        reached = set(nodes) if by_array else set()
        for node in reached - self.targets:
            for leaf in node.inputs:
                weight = leaf.weight if type(leaf) is Leaf else None
                if weight is not None and id(array_of(weight)) in by_array:
                    assert type(node) is Node
                    item, source = by_array[id(array_of(weight))]
                    if source not in reached or (node.scope and item is weight):
                        raise ValueError(BYPASSED.format(describe_site(node.site)))

    def copy(self) -> Call:
        return copy.copy(self)

    def ending_at(self, output: Tensor) -> Call:
        """The same variables, with an output that was computed from them later."""
        other = self.copy()
        Call._end_at(other, output)
        return other

    def also_depends_on(self, seeds: Tree) -> None:
        tracked = any(isinstance(x, Tensor) and x.requires_grad for x in leaves(seeds))
        self.keeps_graph = grad_enabled.get() and (self.keeps_graph or tracked)
        self.gives_tensors |= inside_transform.get() or holds_tensors(seeds)

    @property
    def has_users_ops(self) -> bool:
        return any(type(node) is Node and isinstance(node.op, CustomOp) for node in self.order)

    def only_output(self) -> Tensor:
        if not isinstance(self.output_tree, Tensor):
            raise TypeError(
                f"the function must return one tensor, not {type(self.output_tree).__name__}; "
                f"np.stack joins several, and {PASS_ON}"
            )
        return self.output_tree

    def pull_back(self, seeds: Sequence[Value]) -> list[Tensor]:
        """The gradient of the sum of each `seed * output`, for each variable."""
        sums: dict[Source, Tensor] = {}
        for root, output, given in zip(self.roots, self.outputs, seeds, strict=True):
            if output.requires_grad:
                seed = as_tensor(given).astype(output.dtype, copy=False)
                sums[root] = sums[root] + seed if root in sums else seed
        found = backpropagate(self.order[:], sums, self.targets, self.keeps_graph)
        return [summed(found, *pair) for pair in zip(self.sources, self.variables, strict=True)]

    def result(self, tensor: Tensor) -> Value:
        if not self.gives_tensors:
            return as_array(tensor)
        return tensor if self.keeps_graph else tensor.detach()

    def aux(self) -> Tree:
        return map_tree(lambda x: self.result(x) if isinstance(x, Tensor) else x, self._aux)

    def like_outputs(self, tensors: Sequence[Tensor]) -> Tree:
        return with_leaves(self.output_tree, [self.result(tensor) for tensor in tensors])

    def like_arguments(self, tensors: Sequence[Tensor]) -> Tree:
        return self.nested_as_arguments([self.result(tensor) for tensor in tensors])

    def nested_as_arguments(self, items: list[Any]) -> Tree:
        nested = with_leaves(self.arguments, items)
        return nested[0] if self.single else nested


def trained(item: Any) -> Tree:
    """A module stands for those of its parameters that are not frozen."""
    if not is_module(item):
        return item
    return {name: weight for name, weight in item.named_parameters() if weight.requires_grad}


PASS_ON = "am.grad's has_aux=True passes other results on"
BYPASSED = (
    "the function uses a weight itself, and not the argument that stands for it, so that use would "
    "have no gradient. Use the argument, or pass the module: am.grad(lambda model: ...)(model). "
    "It is used at {}"
)


def overlap(a: Value, b: Value) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return base_of(a) is base_of(b) and np.shares_memory(array_of(a), array_of(b))
    return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.shares_memory(a, b)
