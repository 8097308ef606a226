"""The largest element, or the mean, of each window of an image."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from autograd_mini.core.arrays import Array, Value
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.ops.neural.activations import as_float
from autograd_mini.ops.neural.windows import Size, pair, windows_of
from autograd_mini.ops.primitives.elementwise import only_where
from autograd_mini.ops.primitives.shapes import inverse


def extreme(windows: Value, which: str) -> Value:
    """NumPy is several times slower to reduce a small window than to combine its slices."""
    size = windows.shape[-2:]
    if type(windows) is not np.ndarray or not 1 < size[0] * size[1] <= 16:
        return getattr(windows, which)(axis=(-2, -1))
    slices = (windows[..., row, column] for row, column in np.ndindex(size))
    return functools.reduce(np.maximum if which == "max" else np.minimum, slices)


def window_major(windows: Array) -> Array:
    """With the window's axes outermost in memory, so that NumPy's loops run over whole images."""
    *rest, row, column = range(windows.ndim)
    order = (row, column, *sorted(rest, key=lambda axis: -abs(windows.strides[axis])))
    return np.ascontiguousarray(windows.transpose(order)).transpose(inverse(order))


def first_max_rule(grad: Value, out: Value, windows: Value, is_padding: Value) -> Value:
    """The first of equal elements takes the whole gradient, as in PyTorch."""
    rows, columns = windows.shape[-2:]
    dtype = np.min_scalar_type(2 * rows * columns)
    position = np.arange(rows * columns, dtype=dtype).reshape(rows, columns)
    # Arithmetic on masks, since np.where is many times slower on unpredictable ones.
    loses = windows < out[..., None, None]
    if type(loses) is type(grad) is np.ndarray:
        loses, grad = window_major(loses), np.full_like(out, grad)  # all in one order
    handicap = (loses if is_padding is False else loses | is_padding).astype(dtype) * (
        rows * columns
    )
    rank = handicap + position
    return only_where(rank == extreme(rank, "min")[..., None, None], grad[..., None, None])


window_max = Op(
    "window_max", lambda windows, is_padding: extreme(windows, "max"), first_max_rule, None
)


def pooling_windows(
    name: str, x: Value, size: Size, stride: Size | None, padding: Size, fill: float
) -> Value:
    halves = zip(pair("padding", padding, 0), pair("kernel_size", size), strict=True)
    if any(2 * width > n for width, n in halves):
        raise ValueError(f"{name} takes padding of at most half the window, not {padding}")
    stride = size if stride is None else stride
    return windows_of(name, as_float(x), size, stride, padding, 1, fill)


def max_pool2d(
    x: ArrayLike, kernel_size: Size, stride: Size | None = None, padding: Size = 0
) -> Tensor:
    """The largest element of each window. The stride defaults to the window's size."""
    if np.ndim(x) == 3:
        return max_pool2d(as_tensor(x)[None], kernel_size, stride, padding)[0]
    windows = pooling_windows("max_pool2d", x, kernel_size, stride, padding, -np.inf)
    is_padding: Value = False
    if any(pair("padding", padding, 0)):  # which ties with pixels of -inf
        blank = np.zeros((1, 1, *np.shape(x)[2:]), np.float32)
        is_padding = pooling_windows("max_pool2d", blank, kernel_size, stride, padding, 1) > 0
    return as_tensor(window_max(windows, is_padding))


def avg_pool2d(
    x: ArrayLike, kernel_size: Size, stride: Size | None = None, padding: Size = 0
) -> Tensor:
    """The mean of each window, in which padding counts as zeros."""
    if np.ndim(x) == 3:
        return avg_pool2d(as_tensor(x)[None], kernel_size, stride, padding)[0]
    windows = pooling_windows("avg_pool2d", x, kernel_size, stride, padding, 0)
    return as_tensor(windows.mean(axis=(-2, -1)))
