"""An op is a name, a forward function and one derivative rule per input."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from autograd_mini.core.context import (
    current_observer,
    current_scope,
    everything_is_heard,
    grad_enabled,
)
from autograd_mini.core.graph import NUMBERS, PACKAGE_FOLDER, Node, read_only, user_site
from autograd_mini.core.tensor import ArrayStandIn, Tensor, wrap

Rule = Callable[..., Any]
# The compiler has a way to run each kind. It looks inside the forward of a "composite" op, and
# calls that of an "opaque" one.
Kind = Literal[
    "elementwise", "reduction", "matmul", "view", "unview", "gather", "join", "opaque", "composite"
]

MUTABLE = (Tensor, np.ndarray)
next_serial = itertools.count(1).__next__


class Op:
    """A differentiable function.

    `forward(*inputs, **params)` computes on arrays. `rule(grad, out, *inputs, **params)` gives
    one input's gradient from the output's. Written with NumPy's functions, a rule runs on arrays
    and on tensors, and so differentiates to any order. `None` marks an input, such as an index,
    that has no gradient. A `variadic` op has one rule, which takes the input's position first.
    """

    def __init__(
        self,
        name: str,
        forward: Callable[..., Any],
        *rules: Rule | None,
        kind: Kind = "composite",
        variadic: bool = False,
    ) -> None:
        self.name, self.forward, self.rules = name, forward, rules
        self.kind, self.variadic = kind, variadic
        # A user's op gets read-only arrays, since other tensors and gradients may share them.
        self.builtin = sys._getframe(1).f_code.co_filename.startswith(PACKAGE_FOLDER)

    def rule(self, index: int) -> Rule | None:
        if not self.variadic:
            return self.rules[index]
        return self.rules[0] and partial(self.rules[0], index)

    def __call__(self, *inputs: Any, **params: Any) -> Any:
        """Apply the op. Bare arrays give a bare array, and any tensor among them a tensor."""
        for item in inputs:
            if isinstance(item, Tensor):
                return self.apply(inputs, params)
        return self.forward(*inputs, **params)

    def __repr__(self) -> str:
        return f"Op({self.name!r})"

    def apply(self, inputs: tuple[Any, ...], params: dict[str, Any]) -> Tensor:
        """Compute the op on tensors and, if a gradient may be asked for, record it."""
        if len(inputs) != len(self.rules) and not self.variadic:
            raise TypeError(
                f"{self.name} got {len(inputs)} inputs but has {len(self.rules)} rules; give one "
                "rule per input, and pass settings by keyword"
            )
        values, tracked = [], False
        for item in inputs:
            if isinstance(item, Tensor):
                values.append(item._array)
                tracked = tracked or item._requires_grad
            elif type(item) in NUMBERS:  # stays a Python number, for NumPy's promotion
                values.append(item)
            else:  # copied, because its owner may change it before backward
                return self.apply(tuple(map(as_operand, inputs)), params)
        for key in params:
            if isinstance(params[key], MUTABLE):
                params[key] = as_setting(self, key, params[key])

        observer = current_observer.get()
        seen = values if self.builtin else list(map(read_only, values))
        try:
            data = (
                observer.forward(self, seen, params) if observer else self.forward(*seen, **params)
            )
        except ValueError as error:
            if type(error) is not ValueError:
                raise
            if "read-only" in str(error):
                raise ValueError(
                    f"{self.name} must not write into its inputs; copy them"
                ) from error
            shapes = " and ".join(str(np.shape(value)) for value in values)
            raise ValueError(f"{self.name} cannot take shapes {shapes}: {error}") from None
        if not self.builtin and isinstance(data, tuple | list | None):
            raise TypeError(f"{self.name} must return one array, not {type(data).__name__}")
        # A user's op may return a buffer that it writes again on its next call.
        out = wrap(np.asarray(data) if self.builtin else np.array(data))

        if tracked and (kind := out._array.dtype.kind) not in "iub" and grad_enabled.get():
            if kind != "f":
                raise TypeError(f"{self.name} gave {out.dtype}; only real numbers have gradients")
            node = out._node = Node()
            node.op, node.inputs, node.values, node.params = self, inputs, values, params
            node.out, node.grad, node.name = out._array, None, None
            node.serial, node.scope, node.site = next_serial(), current_scope.get(), user_site()
            out._requires_grad = True
        elif self.kind == "view" and self.name != "copy":
            out._note_source(inputs[0])
        if observer:
            observer.applied(self, inputs, params, out)
        return out


def as_operand(item: Any) -> Any:
    if isinstance(item, Tensor) or type(item) in NUMBERS:
        return item
    return ArrayStandIn(item) if everything_is_heard() else Tensor(item)


def as_setting(op: Op, key: str, value: Any) -> Any:
    if isinstance(value, Tensor):
        value._refuse_to_leave_graph(f"passing a tensor to {op.name} by keyword ({key}=)")
        return value.numpy()
    return value.copy()
