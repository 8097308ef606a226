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


def first_max_rule(grad: Value, out: Value, windows: Value, is_padding: Value) -> Value:
    """The first of equal elements takes the whole gradient, as in PyTorch."""
    rows, columns = windows.shape[-2:]
    dtype = np.min_scalar_type(2 * rows * columns)
    position = np.arange(rows * columns, dtype=dtype).reshape(rows, columns)
    # Arithmetic on masks, since np.where is many times slower on unpredictable ones.
    loses = windows < out[..., None, None]
    handicap = (loses if is_padding is False else loses | is_padding).astype(dtype) * (
        rows * columns
    )
    first = (handicap + position).min(axis=(-2, -1), keepdims=True)
    return chain(position == first, grad[..., None, None])


window_max = Op(
    "window_max", lambda windows, is_padding: windows.max(axis=(-2, -1)), first_max_rule, None
)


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


def in_groups(x: Value, axis: int, groups: int) -> Value:
    """With that axis split into groups, which become axis 0."""
    shape = (*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])
    return np.moveaxis(x.reshape(shape), axis, 0)


def require_groups(name: str, x: Tensor, weight: Tensor, channels: int, groups: int) -> None:
    if x.ndim != weight.ndim or x.shape[1] != channels or groups < 1 or len(weight) % groups:
        raise ValueError(
            f"{name} cannot take shapes {x.shape} and {weight.shape}: with groups={groups}, this "
            f"weight takes a batch with {channels} channels along axis 1"
        )


def with_bias(name: str, out: Value, bias: Value) -> Tensor:
    """From channels last, as a product leaves them."""
    if bias is not None and np.shape(bias) != out.shape[-1:]:
        raise ValueError(f"{name} cannot take a bias {np.shape(bias)} for {out.shape[-1]} channels")
    return as_tensor(out if bias is None else out + bias).transpose(0, 3, 1, 2)


def conv2d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate images with `weight`: (out channels, channels / groups, height, width)."""
    x, weight = as_tensor(x), as_tensor(weight)
    if weight.ndim != 4:
        raise ValueError(f"conv2d takes a weight of four axes, not shape {weight.shape}")
    if x.ndim == 3:
        return conv2d(x[None], weight, bias, stride, padding, dilation, groups)[0]
    require_groups("conv2d", x, weight, weight.shape[1] * groups, groups)
    windows = windows_of("conv2d", x, (weight.shape[2], weight.shape[3]), stride, padding, dilation)
    patches, filters = windows.transpose(0, 2, 3, 4, 5, 1), weight.transpose(2, 3, 1, 0)
    if groups == 1:
        return with_bias("conv2d", contract(patches, filters, axes=((3, 4, 5), (0, 1, 2))), bias)
    patches, filters = in_groups(patches, 5, groups), in_groups(filters, 3, groups)
    out = contract(patches, filters, axes=((4, 5, 6), (1, 2, 3)), batch=1)
    return with_bias("conv2d", np.moveaxis(out, 0, 3).reshape(*out.shape[1:4], len(weight)), bias)


def conv1d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: int = 1,
    padding: int | str = 0,
    dilation: int = 1,
    groups: int = 1,
) -> Tensor:
    """`conv2d` on sequences of shape (batch, channels, length), as images of one row."""
    x, weight = as_tensor(x), as_tensor(weight)
    if weight.ndim != 3:
        raise ValueError(f"conv1d takes a weight of three axes, not shape {weight.shape}")
    if x.ndim == 2:
        return conv1d(x[None], weight, bias, stride, padding, dilation, groups)[0]
    require_groups("conv1d", x, weight, weight.shape[1] * groups, groups)
    widths = padding if isinstance(padding, str) else (0, single("padding", padding, 0))
    stride, dilation = single("stride", stride), single("dilation", dilation)
    rows = x[:, :, None], weight[:, :, None]
    return conv2d(*rows, bias, (1, stride), widths, (1, dilation), groups)[:, :, 0]


def single(name: str, value: Value, least: int = 1) -> int:
    return pair(name, (least, *value) if np.iterable(value) else value, least)[1]


def conv_transpose2d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """The adjoint of `conv2d`. `weight` is (channels, out channels / groups, height, width)."""
    name, x, weight = "conv_transpose2d", as_tensor(x), as_tensor(weight)
    if weight.ndim != 4:
        raise ValueError(f"{name} takes a weight of four axes, not shape {weight.shape}")
    if x.ndim == 3:
        settings = (stride, padding, output_padding, groups, dilation)
        return conv_transpose2d(x[None], weight, bias, *settings)[0]
    require_groups(name, x, weight, len(weight), groups)
    size, stride, dilation = weight.shape[2:], pair("stride", stride), pair("dilation", dilation)
    crop, extra = np.array([pair("padding", padding, 0), pair("output_padding", output_padding, 0)])
    whole = (np.array(x.shape[2:]) - 1) * stride + (np.array(size) - 1) * dilation + 1
    if (extra >= np.maximum(stride, dilation)).any() or (whole + extra <= 2 * crop).any():
        raise ValueError(
            f"{name} needs output_padding below the stride, and padding that leaves some pixels"
        )
    pixels = in_groups(x.transpose(0, 2, 3, 1), 3, groups)
    filters = in_groups(weight.transpose(0, 2, 3, 1), 0, groups)
    patches = np.moveaxis(contract(pixels, filters, axes=((4,), (1,)), batch=1), 0, 5)
    channels = groups * weight.shape[1]
    windows = patches.reshape(*patches.shape[:5], channels).transpose(0, 5, 1, 2, 3, 4)
    layout = {"size": size, "stride": stride, "dilation": dilation}
    out = fold(windows, shape=(len(x), channels, *whole.tolist()), **layout)
    if (extra > crop).any():
        out = padded(out, [(0, 0), (0, 0), *((0, n) for n in extra.tolist())], 0)
    rows, columns = map(slice, crop, whole + extra - crop)
    return with_bias(name, out[:, :, rows, columns].transpose(0, 2, 3, 1).copy("K"), bias)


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
