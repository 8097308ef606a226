"""Limits on the size of gradients."""

from collections.abc import Iterable

import numpy as np

from autograd_mini.core.hooks import no_grad
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.ops.primitives.reductions import squared
from autograd_mini.optim.groups import distinct


def with_gradients(
    parameters: Tensor | Iterable[Tensor], limit: float
) -> list[tuple[Tensor, Tensor]]:
    if not limit >= 0:
        raise ValueError(f"a clipping limit cannot be {limit}")
    return [(weight, grad) for weight in distinct(parameters) if (grad := weight.grad) is not None]


@no_grad()
def clip_grad_value(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Limit each element of each gradient to ±`clip_value`."""
    for weight, grad in with_gradients(parameters, clip_value):
        weight.grad = grad.clip(-clip_value, clip_value)


@no_grad()
def clip_grad_norm(parameters: Tensor | Iterable[Tensor], max_norm: float) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`. Return the old norm."""
    pairs = with_gradients(parameters, max_norm)
    # In float64, since the gradients that need clipping most would overflow when squared.
    norm = np.sqrt(
        sum(squared(grad.astype(np.result_type(grad.dtype, np.float64))).sum() for _, grad in pairs)
    )
    scale = np.minimum(max_norm / (norm + 1e-6), 1.0)
    for weight, grad in pairs:
        weight.grad = grad * scale.astype(grad.dtype)
    return as_tensor(norm)
