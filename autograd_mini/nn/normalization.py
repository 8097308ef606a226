"""Normalization over the batch, over features, or over groups of channels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd_mini.core.arrays import Value
from autograd_mini.core.hooks import no_grad
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.nn.layers import only_defaults
from autograd_mini.nn.module import Module, Parameter
from autograd_mini.ops.neural.activations import as_float
from autograd_mini.ops.neural.normalization import moments, standardize


class Normalization(Module):
    def __init__(
        self, shape: tuple[int, ...], eps: Any, affine: bool, bias: bool, dtype: DTypeLike
    ) -> None:
        self.eps = eps
        self.weight = Parameter(np.ones(shape), dtype=dtype) if affine else None
        self.bias = Parameter(np.zeros(shape), dtype=dtype) if affine and bias else None

    def rescale(self, x: Tensor, mean: Value, variance: Value, shape: tuple[int, ...]) -> Tensor:
        eps = float(np.finfo(x.dtype).eps) if self.eps is None else self.eps
        scale: Value = 1 / np.sqrt(variance + eps)
        weight = None if self.weight is None else self.weight.reshape(shape)
        bias = None if self.bias is None else self.bias.reshape(shape)
        if mean is not None and (weight is None or weight.shape == scale.shape[1:]):
            scale = scale if weight is None else scale * weight  # which saves a pass over `x`
            return as_tensor(standardize(x, mean, scale, 0 if bias is None else bias))
        out: Tensor = x * scale if mean is None else standardize(x, mean, scale, 0)
        out = out if weight is None else out * weight
        return out if bias is None else out + bias


class BatchNorm(Normalization):
    """Normalize each channel over the batch, and after `eval()` by its running statistics."""

    ranks: tuple[int, ...]
    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        only_defaults(
            self,
            track_running_stats=(track_running_stats, True),
            momentum=(momentum, momentum or 0),
        )
        self.num_features, self.momentum = num_features, momentum
        super().__init__((num_features,), eps, affine, True, dtype)
        self.register_buffer("running_mean", np.zeros(num_features, dtype))
        self.register_buffer("running_var", np.ones(num_features, dtype))
        self.register_buffer("num_batches_tracked", np.zeros((), np.int64))

    def forward(self, x: ArrayLike) -> Tensor:
        x, name = as_tensor(x), f"{type(self).__name__}({self.num_features})"
        if x.ndim not in self.ranks or x.shape[1] != self.num_features:
            raise ValueError(f"{name} cannot take shape {x.shape}")
        shape = (self.num_features,) + (1,) * (x.ndim - 2)
        if not self.training:
            mean, variance = (y.reshape(1, *shape) for y in (self.running_mean, self.running_var))
            return self.rescale(x, mean, variance, shape)
        count = x.size // self.num_features
        if count < 2:
            raise ValueError(f"{name} needs more than one value per channel to train: {x.shape}")
        mean, variance = moments(as_float(x), axes=(0, *range(2, x.ndim)))
        with no_grad():
            unbiased = variance.ravel() * (count / (count - 1))
            self.running_mean += self.momentum * (mean.ravel() - self.running_mean)
            self.running_var += self.momentum * (unbiased - self.running_var)
            self.num_batches_tracked += 1
        return self.rescale(x, mean, variance, shape)


class BatchNorm1d(BatchNorm):
    """Batch normalization of (batch, channels) or (batch, channels, length)."""

    ranks = (2, 3)


class BatchNorm2d(BatchNorm):
    """Batch normalization of (batch, channels, height, width)."""

    ranks = (4,)


class LayerNorm(Normalization):
    """Normalize each sample over its last axes."""

    def __init__(
        self,
        normalized_shape: int | tuple[int, ...],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self.normalized_shape = tuple(np.atleast_1d(normalized_shape).tolist())
        super().__init__(self.normalized_shape, eps, elementwise_affine, bias, dtype)

    def forward(self, x: ArrayLike) -> Tensor:
        x, shape = as_float(x), self.normalized_shape
        if x.shape[-len(shape) :] != shape:
            raise ValueError(f"{type(self).__name__}({shape}) cannot take shape {x.shape}")
        mean, variance = self.spread(x, tuple(range(x.ndim - len(shape), x.ndim)))
        return self.rescale(x, mean, variance, shape)

    def spread(self, x: Value, axes: tuple[int, ...]) -> Value:
        return moments(x, axes=axes)


class RMSNorm(LayerNorm):
    """Divide each sample by its root mean square. `eps` defaults to that of the dtype."""

    def __init__(
        self,
        normalized_shape: int | tuple[int, ...],
        eps: float | None = None,
        elementwise_affine: bool = True,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(normalized_shape, 0.0, elementwise_affine, False, dtype=dtype)
        self.eps = eps

    def spread(self, x: Value, axes: tuple[int, ...]) -> Value:
        return None, np.square(x).mean(axes, keepdims=True)


class GroupNorm(Normalization):
    """Normalize each sample over each group of its channels, which lie along axis 1."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(f"num_groups={num_groups} must divide num_channels={num_channels}")
        self.num_groups, self.num_channels = num_groups, num_channels
        super().__init__((num_channels,), eps, affine, True, dtype)

    def forward(self, x: ArrayLike) -> Tensor:
        x, groups = as_tensor(x), (self.num_groups, self.num_channels // self.num_groups)
        if x.shape[1:2] != (self.num_channels,):
            raise ValueError(
                f"GroupNorm of {self.num_channels} channels cannot take shape {x.shape}"
            )
        grouped = x.reshape(len(x), *groups, *x.shape[2:])
        mean, variance = moments(as_float(grouped), axes=tuple(range(2, grouped.ndim)))
        return self.rescale(grouped, mean, variance, groups + (1,) * (x.ndim - 2)).reshape(x.shape)
