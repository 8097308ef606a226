"""`vmap`: record a function on the first example, and then run its ops on all of them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd_mini.core.arrays import Value
from autograd_mini.core.hooks import grad_enabled, inside_transform, observing, setting
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.core.trees import Tree, is_nested, leaves, map_tree, with_leaves
from autograd_mini.core.views import unlink
from autograd_mini.ops.custom import CustomOp
from autograd_mini.ops.primitives.indexing import check_range, slice_
from autograd_mini.ops.primitives.shapes import broadcast
from autograd_mini.tracing.batch import BatchRecorder
from autograd_mini.tracing.program import Instruction, Var, live
from autograd_mini.tracing.recorder import as_array
from autograd_mini.transforms.batching import Batch, rule_for
from autograd_mini.transforms.call import Function, holds_tensors, numbers_as_array

Axes = int | None | Sequence[Any] | dict[Any, Any]


def vmap(f: Function, in_axes: Axes = 0, out_axes: Axes = 0) -> Function:
    """A function that gives `f` of each slice of its arguments along `in_axes`, stacked.

    An axis of None passes an argument whole. Axes may be nested as the arguments and results are.
    Keyword arguments are mapped over axis 0.
    """

    def mapped(*args: Tree, **kwargs: Tree) -> Tree:
        given = tuple(map(numbers_as_array, args)), kwargs
        axes = axes_for(given, (tuple(in_axes) if type(in_axes) is list else in_axes, 0), "in_axes")
        recorder = BatchRecorder(batch_size(leaves(given), axes))
        result = record(f, recorder, given, axes)
        recorder.refuse_leftovers()
        pairs = zip(
            run(recorder, leaves(result)), axes_for(result, out_axes, "out_axes"), strict=True
        )
        outs = [placed(*pair, axis, recorder.size) for pair, axis in pairs]
        in_graph = any(isinstance(out, Tensor) and out.requires_grad for out in outs)
        if not (in_graph or inside_transform.get() or holds_tensors(given)):
            outs = [as_array(out) if isinstance(out, Tensor) else out for out in outs]
        return with_leaves(result, outs)

    return mapped


def axes_for(tree: Tree, axes: Axes, name: str) -> list[int | None]:
    """One for each leaf."""
    if not is_nested(axes):
        return [None if axes is None else operator.index(axes)] * len(leaves(tree))  # type: ignore[arg-type]
    spec: Any = axes
    keys = list(tree) if type(tree) is dict else list(range(len(tree))) if is_nested(tree) else None
    if keys is None or set(keys) != set(spec if type(spec) is dict else range(len(spec))):
        given = map_tree(lambda item: getattr(item, "shape", type(item).__name__), tree)
        raise ValueError(f"vmap's {name} has {axes}, which does not match {given}")
    return [axis for key in keys for axis in axes_for(tree[key], spec[key], name)]


def batch_size(items: list[Value], axes: list[int | None]) -> int:
    sizes = []
    for item, axis in zip(items, axes, strict=True):
        if axis is not None and item is not None:
            shape = getattr(item, "shape", ())
            if not -len(shape) <= axis < len(shape):
                what = f"shape {shape}" if hasattr(item, "shape") else f"a {type(item).__name__}"
                raise ValueError(f"vmap cannot map axis {axis} of {what}; give it None in in_axes")
            sizes.append(int(shape[axis]))
    if len(set(sizes)) != 1:
        raise ValueError(f"vmap needs mapped axes of one size, but in_axes gives sizes {sizes}")
    return sizes[0]


def record(f: Function, recorder: BatchRecorder, given: Tree, axes: list[int | None]) -> Tree:
    """The result, with a Var for each mapped value."""

    def first_example(item: Value, axis: int | None) -> Value:
        if axis is None or item is None:
            return item
        batch: Value = as_tensor(item).copy("K")
        batch = np.moveaxis(batch, axis, 0)
        example: Value = (
            slice_(batch, key=(0, ...))
            if len(batch)
            else np.zeros_like(batch, shape=batch.shape[1:])
        )
        unlink(example, scalar=not example.ndim)
        return recorder.take(example, batch)

    args, kwargs = with_leaves(given, list(map(first_example, leaves(given), axes)))
    with observing(recorder), setting(inside_transform, True):
        return map_tree(lambda item: recorder.known(item) or item, f(*args, **kwargs))


def run(recorder: BatchRecorder, results: list[Any]) -> list[tuple[Value, bool]]:
    """Each result for all examples, and whether it is mapped."""
    values, wanted = dict(recorder.batches), [item for item in results if type(item) is Var]
    steps = live(recorder.instructions, wanted, lambda step: step.op is check_range)
    last_use = {x: index for index, step in enumerate(steps) for x in step.inputs if type(x) is Var}
    last_use |= dict.fromkeys(wanted, len(steps))
    for index, step in enumerate(steps):
        mapped = [type(item) is Var for item in step.inputs]
        inputs = [values[item] if type(item) is Var else item for item in step.inputs]
        for item in step.inputs:
            if type(item) is Var and last_use[item] == index:
                values.pop(item, None)
        errors = np.errstate(all="ignore" if step.out in recorder.quiet else None)
        with setting(grad_enabled, step.out in recorder.tracked), errors:
            values[step.out] = applied(step, Batch(recorder.size, inputs, mapped, step.out.shape))
    return [(values[item], True) if type(item) is Var else (item, False) for item in results]


def applied(step: Instruction, batch: Batch) -> Value:
    op, params, axes = step.op, step.params, tuple(0 if flag else None for flag in batch.mapped)
    if not isinstance(op, CustomOp) and (rule := rule_for(op, params)):
        return rule(op, batch, **params)
    if not batch.size:
        return Tensor(np.zeros((0, *batch.shape), step.out.dtype))
    if isinstance(op, CustomOp):
        return lifted(op, axes)(*batch.inputs, **params)
    if op.kind == "composite":
        return vmap(functools.partial(op.forward, **params), axes)(*batch.inputs)
    return looped(functools.partial(op, **params), axes, batch.inputs)


def placed(value: Value, is_mapped: bool, axis: int | None, size: int) -> Value:
    if axis is None or value is None:
        if is_mapped:
            raise ValueError("vmap's out_axes has None for a result that differs between examples")
        return value
    out: Value = as_tensor(value)
    out = out if is_mapped else broadcast(out, shape=(size, *out.shape))
    return np.moveaxis(out, 0, normalize_axis_index(axis, out.ndim)).copy("K")


def looped(f: Function, axes: Sequence[int | None], inputs: Sequence[Value]) -> Value:
    pairs = list(zip(inputs, axes, strict=True))
    size = next(len(x) for x, axis in pairs if axis is not None)
    return np.stack(
        [f(*(x if axis is None else x[n, ...] for x, axis in pairs)) for n in range(size)]
    )


@functools.lru_cache(maxsize=1024)  # so that each call has the same op
def lifted(op: CustomOp, axes: tuple[int | None, ...]) -> Op:
    """A user's op on all examples, which keeps its own rules."""

    def on_all(f: Function, axes: tuple[int | None, ...], inputs: Sequence[Value]) -> Value:
        if op.kind != "opaque":
            try:
                return vmap(f, axes)(*inputs)
            except Exception:  # it is written for arrays only; a true error will come again
                pass
        return looped(f, axes, inputs)

    def forward(*inputs: Value, **params: Any) -> Value:
        return on_all(functools.partial(op.definition[1], **params), axes, inputs)

    def lifted_rule(index: int, rule: Callable[..., Value]) -> Callable[..., Value]:
        def on_one(params: dict[str, Any], *values: Value) -> Value:
            share = rule(*values, **params)
            return np.broadcast_to(
                share, np.broadcast_shapes(np.shape(share), values[2 + index].shape)
            )

        def on_each(*values: Value, **params: Any) -> Value:
            shares = on_all(functools.partial(on_one, params), (0, 0, *axes), values)
            extra = shares.ndim - values[2 + index].ndim  # leading axes, which the engine sums
            return shares if axes[index] is None else np.moveaxis(shares, 0, extra)

        return on_each

    rules = (rule and lifted_rule(index, rule) for index, rule in enumerate(op.definition[2:]))
    whole = CustomOp(op.name, forward, *rules, kind="opaque")
    whole.rules, whole.variadic = (op.rules, True) if op.variadic else (whole.rules, False)
    return whole
