"""Attention with several heads."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd_mini.core.arrays import Value
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.nn import init
from autograd_mini.nn.layers import Linear, linear, only_defaults
from autograd_mini.nn.module import Module, Parameter
from autograd_mini.ops.neural.attention import attention_weights
from autograd_mini.ops.neural.random import dropout


def allowing(mask: Value, shapes: dict[tuple[int, ...], tuple[int, ...]]) -> Value:
    """From a mask in which True forbids. `shapes` says what each that it may have stands for."""
    if mask is None:
        return None
    if (mask := as_tensor(mask)).shape not in shapes:
        raise ValueError(f"a mask needs shape {' or '.join(map(str, shapes))}, not {mask.shape}")
    return (~mask if mask.dtype == bool else mask).reshape(shapes[mask.shape])


class MultiheadAttention(Module):
    """Takes (length, batch, features), or one sequence. True in a mask means "may not attend"."""

    in_proj_weight: Parameter | None

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        only_defaults(self, add_bias_kv=(add_bias_kv, False), add_zero_attn=(add_zero_attn, False))
        if num_heads < 1 or embed_dim % num_heads:
            raise ValueError(f"num_heads={num_heads} must divide embed_dim={embed_dim}")
        self.embed_dim, self.num_heads = embed_dim, num_heads
        self.dropout, self.batch_first = dropout, batch_first

        def weight(*shape: int) -> Parameter:
            return Parameter(np.asfortranarray(init.xavier_uniform(shape)), dtype=dtype)

        sizes = (embed_dim, kdim or embed_dim, vdim or embed_dim)
        self.in_proj_weight = weight(3 * embed_dim, embed_dim) if len(set(sizes)) == 1 else None
        if self.in_proj_weight is None:
            weights = (weight(embed_dim, size) for size in sizes)
            self.q_proj_weight, self.k_proj_weight, self.v_proj_weight = weights
        self.in_proj_bias = Parameter(np.zeros(3 * embed_dim), dtype=dtype) if bias else None
        self.out_proj = Linear(embed_dim, embed_dim, bias, bias_init=init.zeros, dtype=dtype)

    def projected(self, query: Value, key: Value, value: Value) -> Value:
        joint: Value = self.in_proj_weight
        bias: Value = self.in_proj_bias
        if joint is not None and query is key is value:  # then one product does for all three
            return np.split(linear(as_tensor(query), joint, bias), 3, axis=-1)
        if joint is None:
            weights: Value = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        else:
            weights = np.split(joint, 3)
        biases: Value = [None] * 3 if bias is None else np.split(bias, 3)
        return list(map(linear, map(as_tensor, (query, key, value)), weights, biases))

    def heads(self, x: Value) -> Value:
        """As (batch, heads, length, features)."""
        x = x[None] if x.ndim == 2 else x if self.batch_first else x.swapaxes(0, 1)
        return x.reshape(*x.shape[:2], self.num_heads, self.embed_dim // self.num_heads).swapaxes(
            1, 2
        )

    def forward(
        self,
        query: ArrayLike,
        key: ArrayLike,
        value: ArrayLike,
        key_padding_mask: ArrayLike | None = None,
        need_weights: bool = True,
        attn_mask: ArrayLike | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output, and the weights of the attention if they are needed."""
        parts = self.projected(query, key, value)
        rank, shapes = parts[0].ndim, [part.shape for part in parts]
        batches = {shape[not self.batch_first] for shape in shapes if len(shape) == 3}
        if {*map(len, shapes)} not in ({2}, {3}) or shapes[1] != shapes[2] or len(batches) > 1:
            raise ValueError(f"attention cannot take a query, a key and a value of shapes {shapes}")
        q, k, v = map(self.heads, parts)
        (batch, heads, rows), columns = q.shape[:3], k.shape[2]
        whole, padding = (batch, heads, rows, columns), (batch, 1, 1, columns)
        masks = [
            allowing(
                attn_mask, {(rows, columns): whole[2:], (batch * heads, rows, columns): whole}
            ),
            allowing(key_padding_mask, {(batch, columns)[3 - rank :]: padding}),
        ]
        weights = attention_weights(q, k, masks, is_causal and attn_mask is None)
        weights = dropout(weights, self.dropout, self.training)
        mixed = (weights @ v).transpose((0, 2, 1, 3) if self.batch_first else (2, 0, 1, 3))
        out = self.out_proj(mixed.reshape(shapes[0]))
        if not need_weights:
            return out, None
        weights = weights.mean(axis=1) if average_attn_weights else weights
        return out, weights if rank == 3 else weights[0]
