"""Reverse mode: walk a graph from its output to its leaves, applying each op's rules."""

from __future__ import annotations

import weakref
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from autograd_mini.core.arrays import NUMBERS, Value
from autograd_mini.core.graph import Leaf, Node, Source, ancestors
from autograd_mini.core.hooks import (
    Visitor,
    backward_hooks,
    grad_enabled,
    is_traced,
    observers,
    setting,
)
from autograd_mini.core.sites import describe_site
from autograd_mini.core.sums import summed
from autograd_mini.core.tensor import Tensor, adopt, as_tensor, source_of, wrap
from autograd_mini.core.views import LARGE, modify

if TYPE_CHECKING:
    from autograd_mini.core.op import Update


IN_A_RULE = "raised by the rule for input"


def backpropagate(
    order: list[Source],
    seeds: dict[Source, Tensor],
    targets: Collection[Source],
    create_graph: bool = False,
    free: bool = False,
    visitors: Collection[Visitor] = (),
) -> dict[Source, Tensor]:
    """The gradient of each target that `seeds` reach through `order`, which is oldest first.

    The rules run on bare arrays, which is fast, unless their own graph is wanted or they are
    traced.
    """
    on_tensors, stack, wanted = create_graph or is_traced(), observers.get(), set(order)
    sums = Sums({node: seed if on_tensors else seed._array[()] for node, seed in seeds.items()})
    found = {}
    # A slope may be infinite on a branch that was not taken; that deserves no warning.
    with setting(grad_enabled, create_graph), np.errstate(all="ignore"):
        while order:
            node = order.pop()
            if (grad := sums.pop(node, None)) is None:
                continue
            if node in targets:
                found[node] = sums.hand_over(node, grad)
            for visit in visitors:
                visit(node, grad._array if on_tensors else grad, free)
            if type(node) is Leaf:
                continue
            assert type(node) is Node
            out, inputs = recall(node) if on_tensors else (node.out, node.values)
            op, params = node.op, node.params
            for index, source in enumerate(node.inputs):
                if source not in wanted or (rule := op.rules[0 if op.variadic else index]) is None:
                    continue
                try:
                    if op.variadic:
                        share = rule(index, grad, out, inputs, **params)
                    else:
                        share = rule(grad, out, *inputs, **params)
                    if type(share) is not Patch:
                        share = unbroadcast(share, node, index, on_tensors)
                except Exception as error:
                    error.add_note(f"{IN_A_RULE} {index} of {described(node)}")
                    raise
                if type(share) is Patch:
                    sums.patch(source, share, node, grad, inputs[index])
                    continue
                for observer in stack:
                    observer.differentiated(node, index, grad, share)
                # Popped, so that NumPy adds in place to an array that nothing else holds.
                sums[source] = sums.pop(source) + share if source in sums else share
            if free:
                node.out, node.values = None, []
    return found


class Patch(NamedTuple):
    """A rule's result that is zero, or the arriving gradient, in all but a few elements.

    Backward makes the change in place. That keeps a loop over rows from costing an array a row.
    """

    op: Update | None
    operands: tuple[Value, ...]  # a value and any indices
    params: dict[str, Any]
    of_arriving: bool = False


class Sums(dict[Source, Value]):
    """What each node has received so far."""

    def __init__(self, seeds: dict[Source, Value]) -> None:
        super().__init__(seeds)
        self.owned: set[Source] = set()  # sums that nothing else refers to

    def hand_over(self, node: Source, grad: Value) -> Tensor:
        """A sum as a tensor of its own."""
        self.owned.discard(node)
        if not isinstance(grad, Tensor):
            return wrap(np.asarray(grad))
        return grad.copy("K") if grad._requires_grad else grad.detach()

    def patch(self, source: Source, patch: Patch, node: Node, grad: Value, model: Value) -> None:
        if patch.of_arriving:
            total = grad if node in self.owned and grad.size > LARGE else own_copy(grad)
        elif (total := self.pop(source, None)) is None:
            total = np.zeros_like(grad, shape=model.shape)
        elif source not in self.owned or not total.ndim:
            total = own_copy(total)
        if patch.op and isinstance(total, Tensor):
            modify(total, patch.op, *patch.operands, **patch.params)
        elif patch.op:
            patch.op.modify(patch.operands[0], total, *patch.operands[1:], **patch.params)
        self[source] = self[source] + total if source in self else total
        self.owned.add(source)


def own_copy(value: Value) -> Value:
    return np.copy(value, order="K")


def recall(node: Node) -> tuple[Tensor, list[Value]]:
    """A node's result and inputs, as tensors in the graph."""
    assert node.out is not None
    out, inputs = wrap(node.out, node), list(node.values)
    for index, source in enumerate(node.inputs):
        if type(source) not in NUMBERS:
            inputs[index] = wrap(inputs[index], source if source.requires_grad else None)
            inputs[index]._name = source.name
    for observer in observers.get():
        observer.recalled(node, out, inputs)
    return out, inputs


def unbroadcast(share: Value, node: Node, index: int, on_tensors: bool) -> Value:
    """Give a rule's result the shape and dtype of its input, so that no rule has to."""
    shape, dtype = (value := node.values[index]).shape, value.dtype
    is_plain = type(share) is np.ndarray or type(share) is dtype.type
    if is_plain and not on_tensors and share.shape == shape and share.dtype == dtype:
        return share
    if share is None:
        raise TypeError(f"a rule of {described(node)} returned None")
    if on_tensors:
        share = as_tensor(share)
    elif not is_plain:
        share = np.asarray(share)
    if share.shape != shape:
        extra, total = share.ndim - len(shape), np.sum if on_tensors else summed
        if extra > 0 and share.shape[extra:] == shape:  # as for a bias
            share = total(share, tuple(range(extra)))
        elif share.ndim == 0:
            share = np.broadcast_to(share, shape)
        elif extra >= 0 and all(n in (1, share.shape[extra + a]) for a, n in enumerate(shape)):
            stretched = (extra + axis for axis, size in enumerate(shape) if size == 1)
            share = total(share, (*range(extra), *stretched)).reshape(shape)
        else:
            shapes = f"shape {share.shape} for an input of shape {shape}"
            raise ValueError(f"a rule of {described(node)} returned {shapes}")
    if share.dtype == dtype:
        return share
    if share.dtype.kind not in "fciub":
        raise TypeError(f"a rule of {described(node)} returned {share!r}, not numbers")
    return (share if dtype.kind == "c" else share.real).astype(dtype)


def described(node: Node) -> str:
    return f"{node.op.name} ({describe_site(node.site)})"


def paths(nodes: list[Source], targets: Collection[Source], since: int = 0) -> list[Source]:
    """The targets among `nodes`, and all that was computed from them since a serial number."""
    reached: dict[Source, None] = {}
    for node in nodes:
        if node.serial >= since and not reached.keys().isdisjoint(node.inputs):
            require_intact(node)
        elif node not in targets:
            continue
        reached[node] = None
    return list(reached)


def require_intact(node: Any) -> None:
    """Called before any work, so that a refused pass changes nothing."""
    if node.out is None:
        raise RuntimeError(
            f"backward has already run through {described(node)} and freed its graph; pass "
            "retain_graph=True the first time to go through it again"
        )
    for leaf in node.inputs:
        weight = leaf.weight if type(leaf) is Leaf else None
        if weight is not None and weight._leaf is not weakref.ref(leaf) and weight._requires_grad:
            raise RuntimeError(
                f"an input of {described(node)} was changed after the forward pass; call "
                "backward before optimizer.step(), or run forward again"
            )


def seed_for(output: Tensor, grad: ArrayLike | None) -> Tensor:
    if grad is None and output.size != 1:
        raise ValueError(f"backward on shape {output.shape} needs `grad`; or take .sum() first")
    if grad is None:
        return adopt(np.ones(output.shape, output.dtype))
    seed = as_tensor(grad).astype(output.dtype, copy=False)
    if seed.shape != output.shape:
        raise ValueError(f"backward got a grad of shape {seed.shape} for shape {output.shape}")
    return seed


def accumulate(output: Tensor, grad: ArrayLike | None, free: bool, create_graph: bool) -> None:
    """`Tensor.backward`."""
    if not output._requires_grad:
        raise RuntimeError(
            "this tensor has no graph: no input has requires_grad=True, or it was made under "
            "no_grad()"
        )
    root, seed = source_of(output), seed_for(output, grad)
    order = [node for node in ancestors(root) if node.requires_grad]
    owners: dict[Source, Tensor | None] = {}
    for node in order:
        if type(node) is Node:
            require_intact(node)
        if node.retained or type(node) is Leaf:
            owners[node] = node.retained() if node.retained else node.weight  # type: ignore[union-attr]
    visitors = [visit for hook in backward_hooks if (visit := hook(order, seed._array, free))]
    found = backpropagate(order, {root: seed}, owners, create_graph, free, visitors)
    with setting(grad_enabled, create_graph):
        for node, gradient in found.items():
            if (owner := owners[node]) is not None:
                owner.grad = gradient if (earlier := owner.grad) is None else earlier + gradient
