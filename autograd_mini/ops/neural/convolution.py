"""Convolution, as a product of an image's windows and the filters.

Images are (batch, channels, height, width). A convolution leaves its result channels-last in
memory, where the next op's loops run fastest; shapes do not show it.
"""

import functools
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd_mini.core.arrays import Shape, Value
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.ops.neural.windows import (
    Pair,
    Size,
    Widths,
    fold,
    layout_of,
    padded_windows,
    pair,
    single,
)
from autograd_mini.ops.numpy_api.rearranging import padded
from autograd_mini.ops.primitives.products import contract
from autograd_mini.ops.primitives.shapes import copy

FEW, WIDE = 8, 16  # channels: of a picture, and that fill a vector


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


def with_bias(name: str, out: Tensor, bias: Value) -> Tensor:
    if bias is not None and np.shape(bias) != out.shape[1:2]:
        raise ValueError(f"{name} cannot take a bias {np.shape(bias)} for {out.shape[1]} channels")
    return out if bias is None else out + as_tensor(bias).reshape(out.shape[1], 1, 1)


def channels_last(x: Value) -> Value:
    return copy(x.transpose(0, 2, 3, 1), order="C")


def patches_of(x: Value, groups: int, **layout: Any) -> list[Value]:
    """(groups, batch, rows, columns, window rows, window columns, channels), cut along axis 4."""
    if type(x) is np.ndarray and x.shape[1] < FEW:  # whole lines of pixels are quicker to copy
        planes = padded_windows(np.ascontiguousarray(x), **layout).transpose(4, 5, 1, 0, 2, 3)
        return [np.ascontiguousarray(in_groups(planes, 2, groups)).transpose(0, 4, 5, 6, 1, 2, 3)]
    x = channels_last(x).transpose(0, 3, 1, 2)
    (height, width), gap = layout["size"], layout["dilation"][0]
    # NumPy copies the windows for a product. If it takes one row of them at a time, all rows can
    # read the same copy.
    is_cut = type(x) is np.ndarray and layout["stride"][0] == 1 and x.shape[2] * x.shape[3] >= 256
    layout["size"] = (1 if is_cut else height, width)
    patches = in_groups(padded_windows(x, **layout).transpose(0, 2, 3, 4, 5, 1), 5, groups)
    if not is_cut:
        return [patches]
    patches, rows = np.ascontiguousarray(patches), patches.shape[2] - (height - 1) * gap
    return [patches[:, :, row * gap : row * gap + rows] for row in range(height)]


def pixels_of(x: Value, groups: int) -> Value:
    """(groups, batch, rows, columns, channels)."""
    return in_groups(channels_last(x), 3, groups)


def as_channels(x: Value) -> Value:
    """From (groups, batch, ..., channels) to (batch, all channels, ...)."""
    joined = np.moveaxis(x, 0, -2).reshape(*x.shape[1:-1], len(x) * x.shape[-1])
    return np.moveaxis(joined, -1, 1)


def _convolve(x: Value, weight: Value, groups: int, **layout: Any) -> Value:
    strips = patches_of(x, groups, **layout)
    filters = np.split(in_groups(weight.transpose(2, 3, 1, 0), 3, groups), len(strips), 1)
    product = functools.partial(contract, axes=((4, 5, 6), (1, 2, 3)), batch=1)
    return as_channels(functools.reduce(operator.iadd, map(product, strips, filters)))


def by_weight(
    grad: Value, out: Value, x: Value, weight: Value, groups: int, **layout: Any
) -> Value:
    pixels, axes = pixels_of(grad, groups), ((1, 2, 3), (1, 2, 3))
    rows = [contract(each, pixels, axes=axes, batch=1) for each in patches_of(x, groups, **layout)]
    return as_channels(np.concatenate(rows, 1) if rows[1:] else rows[0]).transpose(1, 3, 0, 2)


def spread_back(
    x: Value, weight: Value, image: Shape, groups: int, padding: Widths, **layout: Pair
) -> Value:
    """The adjoint of a convolution of images whose height and width are `image`."""
    spans = (np.array(layout["size"]) - 1) * layout["dilation"]
    rest, before = spans[:, None] - padding, np.array(padding)[:, 0]
    channels, is_dense = weight.shape[1], layout["stride"] == (1, 1) and rest.min() >= 0
    if is_dense and channels >= min(len(weight) // groups, WIDE):
        # Then it is a convolution too, which writes each pixel once, and not once for each window.
        rest[:, 1] = np.subtract(image, x.shape[2:]) + spans - rest[:, 0]
        turned = in_groups(weight, 0, groups).swapaxes(1, 2)[..., ::-1, ::-1]
        turned = turned.reshape(groups * channels, *turned.shape[2:])
        return convolve(
            x, turned, groups=groups, padding=tuple(map(tuple, rest.tolist())), **layout
        )
    filters = in_groups(weight.transpose(0, 2, 3, 1), 0, groups)
    patches = as_channels(contract(pixels_of(x, groups), filters, axes=((4,), (1,)), batch=1))
    reached = (np.array(x.shape[2:]) - 1) * layout["stride"] + spans + 1
    # Past the last window there may be pixels that no window reached.
    ends = before + image
    whole = np.clip(ends, reached, reached + layout["stride"] - 1)
    out = fold(patches, shape=(len(x), groups * channels, *whole.tolist()), **layout)
    if (ends > whole).any():
        out = padded(out, [(0, 0), (0, 0), *((0, max(n, 0)) for n in (ends - whole).tolist())], 0)
    return out[(..., *map(slice, before.tolist(), ends.tolist()))]


convolve: Op = Op(
    "conv2d",
    _convolve,
    lambda g, out, x, weight, **settings: spread_back(g, weight, x.shape[2:], **settings),
    by_weight,
)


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
    layout = layout_of("conv2d", x, (weight.shape[2], weight.shape[3]), stride, padding, dilation)
    return with_bias("conv2d", convolve(x, weight, groups=groups, **layout), bias)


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
    image, widths = (whole + extra - 2 * crop).tolist(), tuple((n, n) for n in crop.tolist())
    layout: dict[str, Any] = {"size": size, "stride": stride, "dilation": dilation}
    return with_bias(name, spread_back(x, weight, image, groups, widths, **layout).copy("K"), bias)
