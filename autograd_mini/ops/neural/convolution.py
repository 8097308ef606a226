"""Convolution and pooling, composed from one adjoint pair: unfold and fold.

Images are (batch, channels, height, width). A convolution leaves its result channels-last in
memory, where the next op's loops run fastest; shapes do not show it.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.ops.neural.activations import as_float
from autograd_mini.ops.numpy_api.rearranging import padded
from autograd_mini.ops.primitives.elementwise import chain
from autograd_mini.ops.primitives.products import contract

Pair = tuple[int, int]
Size = int | Pair


def _unfold(x: Value, size: Pair, stride: Pair, dilation: Pair) -> Value:
    """Every window as a view: (batch, channels, rows, columns, window rows, window columns)."""
    reach = [(n - 1) * gap + 1 for n, gap in zip(size, dilation, strict=True)]
    windows = sliding_window_view(x, reach, axis=(2, 3), writeable=x.flags.writeable)
    return windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def _fold(windows: Value, shape: tuple[int, ...], **layout: Pair) -> Value:
    out = np.zeros_like(windows[..., 0, 0], shape=shape)
    targets = _unfold(out, **layout)
    for row, column in np.ndindex(*layout["size"]):
        targets[..., row, column] += windows[..., row, column]
    return out


unfold: Op = Op(
    "unfold", _unfold, lambda g, out, x, **layout: fold(g, shape=x.shape, **layout), kind="view"
)
fold: Op = Op("fold", _fold, lambda g, out, x, shape, **layout: unfold(g, **layout), kind="unview")


def first_max_rule(grad: Value, out: Value, windows: Value) -> Value:
    """The first of equal elements takes the whole gradient, as in PyTorch."""
    rows, columns = windows.shape[-2:]
    dtype = np.min_scalar_type(2 * rows * columns)
    position = np.arange(rows * columns, dtype=dtype).reshape(rows, columns)
    # Arithmetic on masks, since np.where is many times slower on unpredictable ones.
    handicap = (windows < out[..., None, None]).astype(dtype) * (rows * columns)
    first = (handicap + position).min(axis=(-2, -1), keepdims=True)
    return chain(position == first, grad[..., None, None])


window_max = Op("window_max", lambda windows: windows.max(axis=(-2, -1)), first_max_rule)


def pair(name: str, value: Value, least: int = 1) -> Pair:
    both = tuple(value) if np.iterable(value) else (value, value)
    if len(both) != 2 or not all(isinstance(n, int | np.integer) and n >= least for n in both):
        raise ValueError(f"{name} must be one or two integers of at least {least}, not {value!r}")
    return int(both[0]), int(both[1])


def windows_of(
    name: str, x: Tensor, size: Size, stride: Size, padding: Value, dilation: Size, fill: float = 0
) -> Value:
    if x.ndim != 4:
        raise ValueError(f"{name} takes (batch, channels, height, width), not shape {x.shape}")
    size, stride = pair("kernel_size", size), pair("stride", stride)
    dilation = pair("dilation", dilation)
    spans = [(n - 1) * gap for n, gap in zip(size, dilation, strict=True)]
    if padding == "same":
        if stride != (1, 1):
            raise ValueError(f"{name} with padding='same' needs stride 1")
        widths = [(span // 2, span - span // 2) for span in spans]
    else:
        widths = [(n, n) for n in pair("padding", 0 if padding == "valid" else padding, 0)]
    if any(n + sum(w) <= span for n, w, span in zip(x.shape[2:], widths, spans, strict=True)):
        raise ValueError(f"{name} cannot fit a window of {size} into images of shape {x.shape}")
    if any(map(sum, widths)):
        x = padded(x, [(0, 0), (0, 0), *widths], fill)
    return unfold(x, size=size, stride=stride, dilation=dilation)


def conv2d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
) -> Tensor:
    """Cross-correlate images with `weight`, of shape (out channels, in channels, height, width)."""
    x, weight = as_tensor(x), as_tensor(weight)
    if x.ndim == 3:
        return conv2d(x[None], weight, bias, stride, padding, dilation)[0]
    if weight.ndim != 4 or x.shape[1:2] != weight.shape[1:2]:
        raise ValueError(
            f"conv2d cannot take shapes {x.shape} and {weight.shape}: they must be (batch, "
            "channels, height, width) and (out channels, channels, height, width)"
        )
    if bias is not None and np.shape(bias) != weight.shape[:1]:
        raise ValueError(f"conv2d cannot take a bias {np.shape(bias)} with weights {weight.shape}")
    windows = windows_of("conv2d", x, (weight.shape[2], weight.shape[3]), stride, padding, dilation)
    patches, filters = windows.transpose(0, 2, 3, 4, 5, 1), weight.transpose(2, 3, 1, 0)
    out: Tensor = contract(patches, filters, axes=((3, 4, 5), (0, 1, 2)))
    return (out if bias is None else out + bias).transpose(0, 3, 1, 2)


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
    return as_tensor(window_max(windows))


def avg_pool2d(
    x: ArrayLike, kernel_size: Size, stride: Size | None = None, padding: Size = 0
) -> Tensor:
    """The mean of each window, in which padding counts as zeros."""
    if np.ndim(x) == 3:
        return avg_pool2d(as_tensor(x)[None], kernel_size, stride, padding)[0]
    windows = pooling_windows("avg_pool2d", x, kernel_size, stride, padding, 0)
    return as_tensor(windows.mean(axis=(-2, -1)))
