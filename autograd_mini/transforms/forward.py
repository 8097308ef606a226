"""Forward mode: a sweep over a graph from its leaves to its outputs, by the ops' own rules."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograd_mini.core.arrays import NUMBERS, Value
from autograd_mini.core.backward import recall
from autograd_mini.core.graph import Node, Source
from autograd_mini.core.hooks import grad_enabled, is_traced, setting
from autograd_mini.core.tensor import Tensor, array_of, as_tensor, wrap
from autograd_mini.core.trees import Tree, leaves
from autograd_mini.transforms.call import Call, Function, numbers_as_array
from autograd_mini.transforms.moving import moved

LINEAR_KINDS = ("view", "unview", "gather", "join", "update")


def jvp(f: Function, primals: Sequence[Tree], tangents: Sequence[Tree]) -> tuple[Tree, Tree]:
    """`f(*primals)` and its derivative in the direction `tangents`."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes primals and tangents as tuples, one item for each argument")
    given = [numbers_as_array(item) for item in tangents]
    with Call(f, range(len(primals)), primals, {}) as call:
        steps = [as_tensor(item) for item in leaves(in_order_of(call.arguments, given))]
        shapes = [[tensor.shape for tensor in group] for group in (call.variables, steps)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"jvp got primals of shapes {shapes[0]} but tangents of {shapes[1]}")
        call.also_depends_on(given)
        pushed = push_forward(call, dict(enumerate(steps)))
        return call.like_outputs(call.outputs), call.like_outputs(pushed)


def in_order_of(model: Tree, tree: Tree) -> Tree:
    """With each dict's items in the order that the model has them."""
    if type(model) is dict and type(tree) is dict:
        if model.keys() != tree.keys():
            raise ValueError(f"expected a dict with the keys {list(model)}, not {list(tree)}")
        return [in_order_of(model[key], tree[key]) for key in model]
    is_paired = all(isinstance(x, tuple | list) for x in (model, tree)) and len(model) == len(tree)
    return list(map(in_order_of, model, tree)) if is_paired else tree


def push_forward(call: Call, steps: dict[int, Tensor]) -> list[Tensor]:
    """Each output's tangent, for a step of some of the variables, which are given by number."""
    seeds = {
        source: step.astype(call.variables[number].dtype, copy=False)
        for number, step in steps.items()
        for source in call.sources[number]
    }
    found = sweep(call.order, seeds, call.roots, call.keeps_graph)
    pairs = zip(call.roots, call.outputs, strict=True)
    return [found[root] if root in found else np.zeros_like(out) for root, out in pairs]  # type: ignore[misc]


def sweep(
    order: list[Source], seeds: dict[Source, Tensor], roots: Collection[Source], create_graph: bool
) -> dict[Source, Tensor]:
    on_tensors = create_graph or is_traced()
    tangents: dict[Any, Value] = {s: t if on_tensors else array_of(t) for s, t in seeds.items()}
    last_user = {source: node for node in order for source in node.inputs}
    last_user.update(dict.fromkeys(roots))  # type: ignore[arg-type]
    with setting(grad_enabled, create_graph), np.errstate(all="ignore"):
        for node in order:
            given = [tangents.get(source) for source in node.inputs]
            if type(node) is not Node or node in seeds or all(each is None for each in given):
                continue
            for source in node.inputs:
                if last_user[source] is node:
                    tangents.pop(source, None)
            out, inputs = recall(node) if on_tensors else (node.out, node.values)
            if (tangent := tangent_of(node, out, inputs, given)) is not None:
                tangents[node] = fitted(tangent, out)
            del tangent
        reached = {root: tangents[root] for root in roots if root in tangents}
        return {
            root: t.copy("K") if on_tensors else wrap(np.asarray(t)) for root, t in reached.items()
        }


def tangent_of(node: Node, out: Value, inputs: list[Value], given: list[Value]) -> Value:
    op, params = node.op, node.params
    if op.kind in LINEAR_KINDS or op.linear:
        for index, x in enumerate(inputs):
            is_index = op.kind in ("gather", "update") and index > (op.kind == "update")
            if given[index] is None:
                given[index] = x if is_index else 0.0 if type(x) in NUMBERS else np.zeros_like(x)
        return moved(op, given, params)
    total = None
    for index, tangent in enumerate(given):
        if tangent is None or (rule := op.rule(index)) is None:
            continue
        if op.variadic:
            term = transposed(partial(rule, index, out=out, inputs=inputs, **params), out, tangent)
        elif op.kind in ("elementwise", "activation") and is_real(tangent, out):
            term = rule(tangent, out, *inputs, **params)
        elif op.kind == "matmul":
            term = op(*inputs[:index], tangent, *inputs[index + 1 :], **params)
        else:
            term = transposed(
                lambda grad, rule=rule: rule(grad, out, *inputs, **params), out, tangent
            )
        total = term if total is None else total + term
    return total


def is_real(*values: Value) -> bool:
    """On complex numbers, a rule is its own tangent rule only if the op is holomorphic."""
    return all(value.dtype.kind != "c" for value in values)


def transposed(rule: Function, out: Value, tangent: Value) -> Value:
    """A rule is linear in the arriving gradient, so its derivative by that gives the tangent."""
    with Call(
        lambda grad: np.sum(np.real(rule(grad) * tangent)), 0, [np.ones_like(out)], {}
    ) as call:
        (pushed,) = call.pull_back([1.0])
    return pushed if isinstance(out, Tensor) else array_of(pushed)


def fitted(tangent: Value, out: Value) -> Value:
    if tangent.dtype != out.dtype:
        tangent = (tangent if out.dtype.kind == "c" else tangent.real).astype(out.dtype)
    return tangent if tangent.shape == out.shape else np.broadcast_to(tangent, out.shape)
