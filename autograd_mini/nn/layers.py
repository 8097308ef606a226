"""Layers with weights, activations, pooling and dropout."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.nn import init
from autograd_mini.nn.module import Module, Parameter
from autograd_mini.ops.neural import activations, convolution, pooling, random
from autograd_mini.ops.neural.windows import Size, pair, single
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


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if x.shape[-1:] != weight.shape[1:]:
        raise ValueError(
            f"the layer takes {weight.shape[1]} features, but its input of shape {x.shape} has "
            f"{x.shape[-1] if x.ndim else 'none'}"
        )
    out: Tensor = x @ transpose(weight, axes=(1, 0))  # `.T`, with no view kept
    return out if bias is None else out + bias


def only_defaults(layer: Module, **arguments: tuple[Any, Any]) -> None:
    """Each argument of PyTorch's that is not supported comes with its value and its default."""
    for name, (value, default) in arguments.items():
        if value != default:
            raise TypeError(f"{type(layer).__name__} does not support {name}={value!r}")


def per_group(channels: int, others: int, groups: int) -> int:
    if groups < 1 or channels % groups or others % groups:
        raise ValueError(f"groups={groups} must divide the channels, {channels} and {others}")
    return channels // groups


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
        return linear(as_tensor(x), self.weight, self.bias)


class Convolution(Module):
    """A weight of shape (out_channels, in_channels / groups, *kernel_size), and a bias."""

    groups = 1
    function: Any
    sizes: Any  # which checks `kernel_size`, and makes a tuple of it

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        *,
        weight_init: init.Initializer = init.fan_in_uniform,
        bias_init: init.Initializer | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        only_defaults(self, padding_mode=(padding_mode, "zeros"))
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size = self.sizes(kernel_size)
        self.stride, self.padding, self.dilation = stride, padding, dilation
        if groups != 1:
            self.groups = groups
        shape = (out_channels, per_group(in_channels, out_channels, groups), *self.kernel_size)
        self.weight, self.bias = weight_and_bias(
            shape, (*range(2, len(shape)), 1, 0), bias, weight_init, bias_init, dtype
        )

    def forward(self, x: ArrayLike) -> Tensor:
        settings = (self.stride, self.padding, self.dilation, self.groups)
        return as_tensor(self.function(x, self.weight, self.bias, *settings))


class Conv1d(Convolution):
    """`conv1d` on (batch, channels, length)."""

    function = staticmethod(convolution.conv1d)
    sizes = staticmethod(lambda size: (single("kernel_size", size),))


class Conv2d(Convolution):
    """`conv2d` on (batch, channels, height, width)."""

    function = staticmethod(convolution.conv2d)
    sizes = staticmethod(lambda size: pair("kernel_size", size))


class Embedding(Module):
    """A table with one trainable row for each integer id. Row `padding_idx` is 0, and stays."""

    padding_idx: int | None = None

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        table = init.normal((num_embeddings, embedding_dim))
        if padding_idx is not None:
            table[padding_idx], self.padding_idx = 0, padding_idx % num_embeddings
        self.weight = Parameter(table, dtype=dtype)

    def forward(self, ids: ArrayLike) -> Tensor:
        ids = as_tensor(ids)
        if ids.dtype.kind not in "iu":
            raise TypeError(f"Embedding needs integer ids, not {ids.dtype}")
        checked = check_range(ids, size=self.num_embeddings, what="id")
        checked.name = ids.name
        rows: Any = self.weight[checked]
        if self.padding_idx is not None:
            rows = np.where((ids == self.padding_idx)[..., None], rows.detach(), rows)
        return as_tensor(rows)


class Flatten(Module):
    """Merge the axes from `start_dim` to `end_dim`; by default all but the batch."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, x: ArrayLike) -> Tensor:
        tensor = as_tensor(x)
        start = normalize_axis_index(self.start_dim, tensor.ndim)
        stop, shape = normalize_axis_index(self.end_dim, tensor.ndim) + 1, tensor.shape
        return tensor.reshape((*shape[:start], math.prod(shape[start:stop]), *shape[stop:]))


class Unflatten(Module):
    """Split one axis into several."""

    def __init__(self, dim: int, unflattened_size: tuple[int, ...]) -> None:
        self.dim, self.unflattened_size = dim, tuple(unflattened_size)

    def forward(self, x: ArrayLike) -> Tensor:
        tensor = as_tensor(x)
        axis, shape = normalize_axis_index(self.dim, tensor.ndim), tensor.shape
        return tensor.reshape((*shape[:axis], *self.unflattened_size, *shape[axis + 1 :]))


class Identity(Module):
    """It takes any arguments, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, x: Any) -> Any:
        return x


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
        return pooling.max_pool2d(x, self.kernel_size, self.stride, self.padding)


class AvgPool2d(Pooling):
    def forward(self, x: ArrayLike) -> Tensor:
        return pooling.avg_pool2d(x, self.kernel_size, self.stride, self.padding)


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


class SiLU(Module):
    def forward(self, x: ArrayLike) -> Tensor:
        return activations.silu(x)


class ELU(Module):
    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def forward(self, x: ArrayLike) -> Tensor:
        return activations.elu(x, self.alpha)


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
