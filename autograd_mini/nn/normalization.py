"""Batch and layer normalization."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd_mini.core.arrays import Value
from autograd_mini.core.hooks import no_grad
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.nn.module import Module, Parameter


def moments(x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, the deviations from it, and their mean square."""
    mean = x.mean(axes, keepdims=True)
    centered: Value = x - mean
    return mean, centered, np.square(centered).mean(axes, keepdims=True)


class Normalization(Module):
    def __init__(self, shape: tuple[int, ...], eps: float, affine: bool, dtype: DTypeLike) -> None:
        self.eps = eps
        self.weight = Parameter(np.ones(shape), dtype=dtype) if affine else None
        self.bias = Parameter(np.zeros(shape), dtype=dtype) if affine else None

    def rescale(self, centered: Tensor, variance: Value, shape: tuple[int, ...]) -> Tensor:
        scale: Tensor = 1 / np.sqrt(variance + self.eps)
        if self.weight is None or self.bias is None:
            return centered * scale
        return centered * (scale * self.weight.reshape(shape)) + self.bias.reshape(shape)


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
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self.num_features, self.momentum = num_features, momentum
        super().__init__((num_features,), eps, affine, dtype)
        self.register_buffer("running_mean", np.zeros(num_features, dtype))
        self.register_buffer("running_var", np.ones(num_features, dtype))
        self.register_buffer("num_batches_tracked", np.zeros((), np.int64))

    def forward(self, x: ArrayLike) -> Tensor:
        x, name = as_tensor(x), f"{type(self).__name__}({self.num_features})"
        if x.ndim not in self.ranks or x.shape[1] != self.num_features:
            raise ValueError(f"{name} cannot take shape {x.shape}")
        shape = (self.num_features,) + (1,) * (x.ndim - 2)
        if not self.training:
            centered = x - self.running_mean.reshape(shape)
            return self.rescale(centered, self.running_var.reshape(shape), shape)
        count = x.size // self.num_features
        if count < 2:
            raise ValueError(f"{name} needs more than one value per channel to train: {x.shape}")
        mean, centered, variance = moments(x, (0, *range(2, x.ndim)))
        with no_grad():
            unbiased = variance.ravel() * (count / (count - 1))
            self.running_mean += self.momentum * (mean.ravel() - self.running_mean)
            self.running_var += self.momentum * (unbiased - self.running_var)
            self.num_batches_tracked += 1
        return self.rescale(centered, variance, shape)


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
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self.normalized_shape = tuple(np.atleast_1d(normalized_shape).tolist())
        super().__init__(self.normalized_shape, eps, elementwise_affine, dtype)

    def forward(self, x: ArrayLike) -> Tensor:
        x, shape = as_tensor(x), self.normalized_shape
        if x.shape[-len(shape) :] != shape:
            raise ValueError(f"LayerNorm({shape}) cannot take shape {x.shape}")
        _, centered, variance = moments(x, tuple(range(-len(shape), 0)))
        return self.rescale(centered, variance, shape)
