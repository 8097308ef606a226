"""An op is a name, a forward function and one derivative rule per input."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from autograd_mini.core.arrays import NUMBERS, Value
from autograd_mini.core.graph import Node, next_serial
from autograd_mini.core.hooks import current_scope, grad_enabled, observers
from autograd_mini.core.sites import user_site
from autograd_mini.core.tensor import SCALAR, Tensor, as_tensor, source_of, wrap
from autograd_mini.core.views import unpin

Rule = Callable[..., Any]
# How an op's elements relate to its inputs'. The forward of a "composite" op is written with other
# ops, and so is that of an "activation", which is elementwise too. A "stacked" op works on each
# matrix of a stack, and nothing is known of an "opaque" one.
Kind = Literal[
    "elementwise", "reduction", "matmul", "view", "unview", "gather", "update", "join",
    "composite", "activation", "stacked", "opaque",
]  # fmt: skip


class Op:
    """A differentiable function.

    `forward(*inputs, **params)` computes on arrays. `rule(grad, out, *inputs, **params)` gives
    one input's gradient from the output's. Written with NumPy's functions, a rule runs on arrays
    and on tensors, and so differentiates to any order. `None` marks an input, such as an index,
    that has no gradient. A `variadic` op has one rule, `rule(index, grad, out, inputs, **params)`.
    """

    def __init__(
        self,
        name: str,
        forward: Callable[..., Any],
        *rules: Rule | None,
        kind: Kind = "composite",
        variadic: bool = False,
        linear: bool = False,
    ) -> None:
        self.name, self.forward, self.rules = name, forward, rules
        self.kind, self.variadic, self.linear = kind, variadic, linear

    def __repr__(self) -> str:
        return f"Op({self.name!r})"

    def __call__(self, *inputs: Value, **params: Any) -> Value:
        """Apply the op. Bare arrays give a bare array, and any tensor among them a tensor."""
        for item in inputs:
            if isinstance(item, Tensor):
                return self.apply(inputs, params)
        return self.forward(*inputs, **params)

    def rule(self, index: int) -> Rule | None:
        return self.rules[0 if self.variadic else index]

    def apply(
        self, inputs: tuple[Value, ...], params: dict[str, Any], forward: Any = None
    ) -> Tensor:
        """Compute the op on tensors and, if a gradient may be asked for, record it."""
        values, tracked, pinned = [], False, False
        for item in inputs:
            if isinstance(item, Tensor):
                values.append(item._array)
                tracked = tracked or item._requires_grad
                if item._alias is not None and item._alias.in_place:
                    pinned = True
            elif type(item) in NUMBERS:  # stays a Python number, for NumPy's promotion
                values.append(item)
            else:  # copied, because its owner may change it before backward
                operands = (x if type(x) in NUMBERS else as_tensor(x) for x in inputs)
                return self.apply(tuple(operands), params, forward)

        forward, stack = forward or self.forward, observers.get()
        try:
            if stack:
                forward = partial(forward, **params)
                for observer in stack:
                    forward = partial(observer.computing, self, inputs, forward)
                data = forward(*values)
            else:
                data = forward(*values, **params)
        except ValueError as error:
            if type(error) is not ValueError:
                raise
            shapes = " and ".join(str(np.shape(value)) for value in values)
            cause = re.sub(r".*gufunc signature.*\((size .*)\)", r"\1", str(error))
            raise ValueError(f"{self.name} cannot take shapes {shapes}: {cause}") from None
        out = wrap(data) if type(data) is np.ndarray else wrap(np.asarray(data), None, SCALAR)

        if tracked and (kind := out._array.dtype.kind) not in "iub" and grad_enabled.get():
            if kind not in "fc":
                raise TypeError(f"{self.name} gave {out.dtype}; only numbers have gradients")
            node = out._node = Node()
            node.op, node.values, node.params, node.out = self, values, params, out._array
            node.inputs = sources = []
            for item in inputs:
                sources.append(item if type(item) in NUMBERS else item._node or source_of(item))
            node.name = node.note = node.retained = None
            node.serial, node.scope = next_serial(), (scope := current_scope.get())
            node.site = (scope and scope.site) or user_site()
            out._requires_grad = True
            if pinned:
                unpin(node, inputs)
        for observer in stack:
            observer.applied(self, inputs, params, out)
        return out


class Update(Op):
    """An op `(value, target, *indices)` that gives a copy of `target` with some elements changed.

    `modify` changes them in place, for a caller that knows that nobody else holds the target.
    """

    def __init__(
        self, name: str, modify: Callable[..., Any], *rules: Rule, variadic: bool = False
    ) -> None:
        def forward(value: Value, target: Value, *indices: Value, **params: Any) -> Value:
            return modify(value, np.array(target, order="K"), *indices, **params)

        super().__init__(name, forward, *rules, kind="update", variadic=variadic)
        self.modify = modify
