"""Reverse mode: walk a graph from its output to its leaves, applying each op's rules."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd_mini.core.context import current_observer, grad_enabled, setting
from autograd_mini.core.graph import KEPT_WHOLE, NUMBERS, Node, describe_site, keepsake, read_only

if TYPE_CHECKING:
    from autograd_mini.core.tensor import Tensor

NUMPY_VALUE = (np.ndarray, np.generic)


def backpropagate(
    root: Tensor,
    seed: Tensor,
    *,
    sources: Sequence[Tensor] | None = None,
    create_graph: bool = False,
    release: bool = False,
) -> dict[int, tuple[Tensor, Any]]:
    """Map `id(tensor)` to `(tensor, gradient)` for each leaf, or each of `sources`, reached.

    The rules run on bare arrays, which is fast, unless their own graph is wanted or an observer
    has to hear them. The gradients are arrays or tensors accordingly.
    """
    observer = current_observer.get()
    on_tensors = create_graph or (observer is not None and observer.hears_everything)
    order, wanted = computed_tensors(root, sources)
    grads: dict[int, tuple[Tensor, Any]] = {
        id(root): (root, seed if on_tensors else seed._array[()])
    }
    summaries: dict[int, Any] = {}

    # A slope may be infinite on a branch that was not taken; that deserves no warning.
    with setting(grad_enabled, create_graph), np.errstate(all="ignore"):
        while order:
            tensor = order.pop()
            node: Any = tensor._node
            if (arrived := grads.pop(id(tensor), None)) is None:
                continue
            grad, op = arrived[1], node.op
            out, inputs = (tensor, node.inputs) if on_tensors else (node.out, node.values)
            if not op.builtin:
                grad, out, *inputs = map(read_only, (grad, out, *inputs))
            for index, source in enumerate(node.inputs):
                if (key := id(source)) not in wanted or (rule := op.rule(index)) is None:
                    continue
                result = fit(rule(grad, out, *inputs, **node.params), source, node, on_tensors)
                if observer is not None:
                    observer.differentiated(node, index, grad, result)
                earlier = grads.get(key)
                grads[key] = (source, result if earlier is None else earlier[1] + result)
            if sources is None:
                node.grad = grad._array if on_tensors else grad
            if release:
                release_arrays(node, summaries)
    return grads


def computed_tensors(
    root: Tensor, sources: Sequence[Tensor] | None
) -> tuple[list[Tensor], set[int]]:
    """The tensors whose rules must run, oldest first, and the ids of all that need a gradient."""
    stops = {id(source) for source in sources or ()}
    # Nothing older than every source can depend on one.
    oldest = min((s._node.serial if s._node else 0 for s in sources or ()), default=0)
    seen, pending, order = {id(root)}, [root], []
    while pending:
        tensor = pending.pop()
        node = tensor._node
        if node is None or id(tensor) in stops or node.serial < oldest:
            continue
        order.append(tensor)
        for source in node.inputs:
            if getattr(source, "_requires_grad", False) and id(source) not in seen:
                seen.add(id(source))
                pending.append(source)
    order.sort(key=operator.attrgetter("_node.serial"))

    if sources is not None:
        seen = stops
        on_a_path = []
        for tensor in order:
            if any(id(source) in seen for source in tensor._node.inputs):  # type: ignore[union-attr]
                seen.add(id(tensor))
                on_a_path.append(tensor)
        order = on_a_path
    for tensor in order:  # before any work, so that a refused pass changes nothing
        check_intact(tensor._node)  # type: ignore[arg-type]
    return order, seen


def check_intact(node: Node) -> None:
    if node.values is None:
        raise RuntimeError(
            f"backward has already run through {node.op.name} ({describe_site(node.site)}) and "
            "freed its graph; pass retain_graph=True the first time to go through it again"
        )
    # Assignment gives a leaf a new array, so the array's identity is the leaf's version.
    for index, source in enumerate(node.inputs):
        if type(source) not in NUMBERS and source._array is not node.values[index]:
            raise RuntimeError(
                f"an input of {node.op.name} ({describe_site(node.site)}) was changed after the "
                "forward pass; call backward before optimizer.step(), or run forward again"
            )


def fit(grad: Any, source: Tensor, node: Node, on_tensors: bool) -> Any:
    """Give a rule's result the shape and dtype of its input, so that no rule has to."""
    array = source._array
    if type(grad) is array.dtype.type and not array.ndim and not on_tensors:
        return grad
    if grad is None:
        raise TypeError(f"a rule of {node.op.name} ({describe_site(node.site)}) returned None")
    if on_tensors:
        grad = grad if hasattr(grad, "_array") else type(source)(grad, requires_grad=False)
    elif not isinstance(grad, NUMPY_VALUE):
        grad = np.asarray(grad)
    shape, dtype = array.shape, array.dtype
    if grad.shape != shape:
        extra = grad.ndim - len(shape)
        if extra > 0 and grad.shape[extra:] == shape:  # as for a bias
            grad = np.add.reduce(grad, axis=tuple(range(extra)))
        elif grad.ndim == 0:
            grad = np.broadcast_to(grad, shape)
        elif extra >= 0 and all(
            n in (1, m) for n, m in zip(shape, grad.shape[extra:], strict=True)
        ):
            stretched = (extra + axis for axis, size in enumerate(shape) if size == 1)
            grad = grad.sum(axis=(*range(extra), *stretched)).reshape(shape)
        else:
            raise ValueError(
                f"a rule of {node.op.name} ({describe_site(node.site)}) returned shape "
                f"{grad.shape} for an input of shape {shape}"
            )
    if grad.dtype == dtype:
        return grad
    if grad.dtype.kind not in "fiub":
        raise TypeError(f"a rule of {node.op.name} returned {grad!r}, not real numbers")
    return grad.astype(dtype)


def release_arrays(node: Node, summaries: dict[int, Any]) -> None:
    """Let go of a node's activations, keeping what a drawing needs."""
    kept = []
    for source in node.inputs:
        if type(source) in NUMBERS:
            pass
        elif source._node is not None:
            source = source._node
        elif not source._requires_grad and source._array.size > KEPT_WHOLE:
            if id(source) not in summaries:
                summaries[id(source)] = keepsake(source._array, source._name)
            source = summaries[id(source)]
        kept.append(source)
    node.inputs, node.values = tuple(kept), None
    if node.op.name == "transpose" and type(kept[0]) is not Node and not node.name:
        node.out = node.grad = None  # a drawing shows a transposed weight as a mark on its edge
    elif node.out.ndim or node.out.base is not None:  # a lone number is its own keepsake
        node.out, node.grad = keepsake(node.out), keepsake(node.grad)
