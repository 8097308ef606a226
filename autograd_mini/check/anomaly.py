"""Stop at the first op that makes a NaN or an infinity, forward or backward."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd_mini.check.report import element
from autograd_mini.core.arrays import Value
from autograd_mini.core.backward import backpropagate
from autograd_mini.core.graph import Node
from autograd_mini.core.hooks import Observer, Setting, observing
from autograd_mini.core.op import Op
from autograd_mini.core.sites import Site, describe_site, user_site
from autograd_mini.core.tensor import Tensor, array_of


class AnomalyError(FloatingPointError):
    """An op made a NaN or an infinity that was not in its inputs."""


def bare(value: Value) -> Value:
    return array_of(value) if isinstance(value, Tensor) else np.asarray(value)


def anomaly(op: Op, result: Any, sources: Sequence[Any]) -> str | None:
    """Describe the first NaN or infinity in `result` that its sources do not account for.

    An infinity going in, such as a mask, accounts for one coming out, but not for a NaN.
    """
    result = bare(result)
    if result.dtype.kind not in "fc" or np.isfinite(result).all():
        return None
    arrays = [bare(source) for source in sources]
    aligned = op.kind == "elementwise" and result.shape == np.broadcast(*arrays).shape
    fresh = ~np.isfinite(result)
    for array in arrays:
        nan, infinite = np.isnan(array), np.isinf(array)
        if not aligned:
            nan, infinite = nan.any(), infinite.any()
        fresh = fresh & ~nan & ~(infinite & np.isinf(result))
    if not fresh.any():
        return None
    index = int(fresh.argmax())
    found = f"{result.flat[index]}" + element(" at ", result.shape, index) * bool(result.ndim)
    if not aligned:
        return found
    values = (np.broadcast_to(array, result.shape).flat[index] for array in arrays)
    return f"{found}, from {' and '.join(f'{value:g}' for value in values)}"


def forward_anomaly(op: Op, out: Any, inputs: Sequence[Any], site: Site) -> str | None:
    found = anomaly(op, out, inputs)
    return found and f"{op.name} made {found}\n  built at {describe_site(site)}"


def backward_anomaly(node: Node, index: int, grad: Any, result: Any) -> str | None:
    found = anomaly(node.op, result, [grad, *node.values])
    return found and (
        f"in backward, the rule for input {index} of {node.op.name} made "
        f"{found.partition(', from')[0]}\n  built at {describe_site(node.site)}"
    )


def inside_a_rule() -> bool:
    frames = traceback.walk_stack(inspect.currentframe())
    return any(frame.f_code is backpropagate.__code__ for frame, _ in frames)


class Detector(Observer):
    def computing(self, op: Op, inputs: tuple[Any, ...], forward: Any, *values: Value) -> Value:
        with np.errstate(all="ignore"):  # the error says more than NumPy's warning would
            return forward(*values)

    def applied(self, op: Op, inputs: tuple[Any, ...], params: dict[str, Any], out: Tensor) -> None:
        # A rule is judged by its result: its slope may be infinite on a branch not taken.
        if anomaly(op, out, inputs) and not inside_a_rule():
            raise AnomalyError(forward_anomaly(op, out, inputs, user_site()))

    def differentiated(self, node: Node, index: int, grad: Value, share: Value) -> None:
        if message := backward_anomaly(node, index, grad, share):
            raise AnomalyError(message)


def detect_anomaly() -> Setting[tuple[Observer, ...]]:
    """In this block, the first op that makes a NaN or an infinity raises `AnomalyError`."""
    return observing(Detector())
