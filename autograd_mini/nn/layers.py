"""Layers with weights, activations, pooling and dropout."""

import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.nn import init
from autograd_mini.nn.module import Module, Parameter
from autograd_mini.ops.neural import activations, convolution, random
from autograd_mini.ops.neural.convolution import Size
from autograd_mini.ops.primitives.indexing import check_range
from autograd_mini.ops.primitives.shapes import inverse, transpose


def weight_and_bias(
    shape: init.Shape,
    memory_order: tuple[int, ...],
    bias: bool,
    weight_init: init.Initializer,
    bias_init: init.Initializer | None,
    dtype: DTypeLike,
) -> tuple[Parameter, Parameter | None]:
    """A weight of PyTorch's shape, laid out in memory as its gradient will be, and its bias."""
    stored = np.ascontiguousarray(weight_init(shape).transpose(memory_order))
    weight = Parameter(stored.transpose(inverse(memory_order)), dtype=dtype)
    if not bias:
        return weight, None
    bound = 1 / math.sqrt(init.fan_in(shape))
    values = bias_init(shape[:1]) if bias_init else init.uniform(shape[:1], bound)
    return weight, Parameter(values, dtype=dtype)


class Linear(Module):
    """`x @ weight.T + bias`, with a weight of shape (out_features, in_features)."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        weight_init: init.Initializer = init.fan_in_uniform,
        bias_init: init.Initializer | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        self.weight, self.bias = weight_and_bias(
            (out_features, in_features), (1, 0), bias, weight_init, bias_init, dtype
        )

    def forward(self, x: ArrayLike) -> Tensor:
        out: Tensor = as_tensor(x) @ transpose(self.weight, axes=(1, 0))  # `.T`, with no view kept
        return out if self.bias is None else out + self.bias


class Conv2d(Module):
    """`conv2d` with a weight of shape (out_channels, in_channels, *kernel_size)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        *,
        bias: bool = True,
        weight_init: init.Initializer = init.fan_in_uniform,
        bias_init: init.Initializer | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size = convolution.pair("kernel_size", kernel_size)
        self.stride, self.padding, self.dilation = stride, padding, dilation
        shape = (out_channels, in_channels, *self.kernel_size)
        self.weight, self.bias = weight_and_bias(
            shape, (2, 3, 1, 0), bias, weight_init, bias_init, dtype
        )

    def forward(self, x: ArrayLike) -> Tensor:
        return convolution.conv2d(
            x, self.weight, self.bias, self.stride, self.padding, self.dilation
        )


class Embedding(Module):
    """A table with one trainable row for each integer id."""

    def __init__(
        self, num_embeddings: int, embedding_dim: int, *, dtype: DTypeLike = np.float32
    ) -> None:
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.weight = Parameter(init.normal((num_embeddings, embedding_dim)), dtype=dtype)

    def forward(self, ids: ArrayLike) -> Tensor:
        ids = as_tensor(ids)
        if ids.dtype.kind not in "iu":
            raise TypeError(f"Embedding needs integer ids, not {ids.dtype}")
        return self.weight[check_range(ids, size=self.num_embeddings, what="id")]


class Flatten(Module):
    """Merge the axes from `start_dim` to `end_dim`; by default all but the batch."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, x: ArrayLike) -> Tensor:
        tensor = as_tensor(x)
        start = normalize_axis_index(self.start_dim, tensor.ndim)
        stop, shape = normalize_axis_index(self.end_dim, tensor.ndim) + 1, tensor.shape
        return tensor.reshape((*shape[:start], math.prod(shape[start:stop]), *shape[stop:]))


class Dropout(Module):
    """`dropout` while training, and nothing after `eval()`."""

    def __init__(self, p: float = 0.5) -> None:
        self.p = p

    def forward(self, x: ArrayLike) -> Tensor:
        return random.dropout(x, self.p, self.training)


class Pooling(Module):
    def __init__(self, kernel_size: Size, stride: Size | None = None, padding: Size = 0) -> None:
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding


class MaxPool2d(Pooling):
    def forward(self, x: ArrayLike) -> Tensor:
        return convolution.max_pool2d(x, self.kernel_size, self.stride, self.padding)


class AvgPool2d(Pooling):
    def forward(self, x: ArrayLike) -> Tensor:
        return convolution.avg_pool2d(x, self.kernel_size, self.stride, self.padding)


class ReLU(Module):
    def forward(self, x: ArrayLike) -> Tensor:
        return activations.relu(x)


class LeakyReLU(Module):
    def __init__(self, negative_slope: float = 0.01) -> None:
        self.negative_slope = negative_slope

    def forward(self, x: ArrayLike) -> Tensor:
        return activations.leaky_relu(x, self.negative_slope)


class GELU(Module):
    def __init__(self, approximate: str = "none") -> None:
        self.approximate = approximate

    def forward(self, x: ArrayLike) -> Tensor:
        return activations.gelu(x, self.approximate)


class Sigmoid(Module):
    def forward(self, x: ArrayLike) -> Tensor:
        return activations.sigmoid(x)


class Tanh(Module):
    def forward(self, x: ArrayLike) -> Tensor:
        return as_tensor(np.tanh(x))


class Softplus(Module):
    def forward(self, x: ArrayLike) -> Tensor:
        return activations.softplus(x)


class AlongAxis(Module):
    """`dim` is PyTorch's name for `axis`."""

    def __init__(self, axis: int = -1, *, dim: int | None = None) -> None:
        self.axis = axis if dim is None else dim


class Softmax(AlongAxis):
    def forward(self, x: ArrayLike) -> Tensor:
        return activations.softmax(x, self.axis)


class LogSoftmax(AlongAxis):
    def forward(self, x: ArrayLike) -> Tensor:
        return activations.log_softmax(x, self.axis)
