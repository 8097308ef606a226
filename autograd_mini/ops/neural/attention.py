"""Attention, composed from two products and a softmax."""

import math

import numpy as np
from numpy.typing import ArrayLike

from autograd_mini.core.arrays import Value
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.ops.neural.activations import as_float, softmax
from autograd_mini.ops.neural.random import dropout


def masked(scores: Value, mask: Value) -> Value:
    """A boolean mask says what may be attended to, and one of floats is added."""
    mask = as_tensor(mask)
    if mask.dtype.kind not in "bf":
        raise TypeError(f"an attention mask holds booleans or floats, not {mask.dtype}")
    pairs = zip(reversed(mask.shape), reversed(scores.shape), strict=False)
    if mask.ndim > scores.ndim or any(have not in (1, want) for have, want in pairs):
        raise ValueError(f"a mask of shape {mask.shape} does not fit scores of {scores.shape}")
    if mask.dtype == bool:
        return np.where(mask, scores, -np.inf)
    return scores + mask.astype(scores.dtype, copy=False)


def attention_weights(
    query: Tensor, key: Tensor, masks: list[Value], is_causal: bool, scale: float | None = None
) -> Tensor:
    if min(query.ndim, key.ndim) < 2 or query.shape[-1] != key.shape[-1]:
        raise ValueError(
            f"attention takes queries and keys of shape (..., length, features) with the same "
            f"features, not {query.shape} and {key.shape}"
        )
    scores = query * (1 / math.sqrt(query.shape[-1]) if scale is None else float(scale)) @ key.mT
    for mask in [*masks, np.tri(query.shape[-2], key.shape[-2], dtype=bool) if is_causal else None]:
        scores = scores if mask is None else masked(scores, mask)
    return softmax(scores)


def scaled_dot_product_attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    attn_mask: ArrayLike | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> Tensor:
    """softmax(query @ key.mT / √features) @ value. A query that may attend to nothing gives 0.

    Each is (..., length, features). True in a boolean `attn_mask` means "may attend".
    """
    weights = attention_weights(as_float(query), as_float(key), [attn_mask], is_causal, scale)
    return dropout(weights, dropout_p) @ as_float(value)
