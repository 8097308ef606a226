"""Users' own ops, whose forward and rules are not trusted to leave shared arrays alone."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value, read_only
from autograd_mini.core.hooks import grad_enabled, observers
from autograd_mini.core.op import Kind, Op, Rule
from autograd_mini.core.tensor import Tensor, refuse_to_leave_graph


class WriteError(ValueError):
    """An op wrote into an array that other tensors and gradients may share."""


class CustomOp(Op):
    """A differentiable function: a name, a forward on arrays, and one rule for each input.

    `rule(grad, out, *inputs, **params)` gives that input's gradient from the output's, and is
    `None` for an input that has none. A rule that is written with NumPy's functions
    differentiates to any order. The forward of an op of `kind="opaque"` only ever gets arrays.
    """

    def __init__(
        self, name: str, forward: Callable[..., Any], *rules: Rule | None, kind: Kind = "composite"
    ) -> None:
        guarded = (rule and guarded_rule(name, rule) for rule in rules)
        kind = "opaque" if kind == "opaque" else "composite"
        super().__init__(name, guarded_forward(name, forward), *guarded, kind=kind)
        self.definition: tuple[Any, ...] = (name, forward, *rules)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(CustomOp, kind=self.kind), self.definition

    def __call__(self, *inputs: Value, **params: Any) -> Value:
        """Apply the op. Bare arrays give a bare array, and any tensor among them a tensor."""
        if any(isinstance(item, Tensor) for item in inputs):
            return self.apply(inputs, params)
        return self.definition[1](*inputs, **params)

    def apply(
        self, inputs: tuple[Value, ...], params: dict[str, Any], forward: Any = None
    ) -> Tensor:
        if len(inputs) != len(self.rules) and not self.variadic:
            raise TypeError(
                f"{self.name} got {len(inputs)} inputs but has {len(self.rules)} rules; give one "
                "rule per input, and pass settings by keyword"
            )
        return super().apply(inputs, {key: self.as_setting(key, x) for key, x in params.items()})

    def as_setting(self, key: str, value: Any) -> Any:
        if isinstance(value, Tensor):
            how = f"passing a tensor to {self.name} by keyword ({key}=)"
            refuse_to_leave_graph(value, how, "Pass it by position, with a rule")
            return value.numpy()
        return np.array(value, subok=True) if isinstance(value, np.ndarray) else value


def shielded(value: Value) -> Value:
    return value.copy("K") if isinstance(value, Tensor) else read_only(value)


def guarded_forward(name: str, forward: Callable[..., Any]) -> Callable[..., Any]:
    def call(*inputs: Value, **params: Any) -> Value:
        try:
            data = forward(*map(shielded, inputs), **params)
        except ValueError as error:
            if "read-only" in str(error):
                raise WriteError(f"{name} must not write into its inputs; copy them") from error
            raise
        if isinstance(data, tuple | list | None):
            raise TypeError(f"{name} must return one array, not {type(data).__name__}")
        return np.copy(data)[()]  # it may be a buffer that the next call writes again

    call.__wrapped__ = forward  # type: ignore[attr-defined]
    return call


def guarded_rule(name: str, rule: Rule) -> Rule:
    # Where only its value is wanted a rule is one op, so one written for arrays can be traced too.
    as_op = CustomOp(f"{name}'s rule", rule)
    as_op.rules, as_op.variadic = (None,), True

    def call(*values: Value, **params: Any) -> Value:
        if isinstance(values[0], Tensor) and not grad_enabled.get():
            return as_op(*values, **params)
        compute = functools.partial(rule, **params)
        for observer in () if grad_enabled.get() else observers.get():
            compute = functools.partial(observer.computing, as_op, values, compute)
        return compute(*map(shielded, values))

    call.__wrapped__, call.as_op = rule, as_op  # type: ignore[attr-defined]
    return call
