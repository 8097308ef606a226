"""Convolution, as a product of an image's windows and the filters.

Images are (batch, channels, height, width). A convolution leaves its result channels-last in
memory, where the next op's loops run fastest; shapes do not show it.
"""

import functools
import operator
from collections.abc import Iterator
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
LARGE_IMAGE = 256  # pixels
BLOCK_BYTES = 2**22


def in_groups(x: Value, axis: int, groups: int) -> Value:
    """With that axis split into groups, which become axis 0."""
    shape = (*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])
    return x.reshape(shape).transpose(axis, *range(axis), *range(axis + 1, x.ndim + 1))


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


def is_large(images: Value) -> bool:
    """Whether each image is worth a product of its own, which reads a strip where it lies."""
    return type(images) is np.ndarray and images.shape[2] * images.shape[3] >= LARGE_IMAGE


def patches_of(
    x: Value, weight: Value, groups: int, **layout: Any
) -> Iterator[tuple[Any, list[Value]]]:
    """The windows of some images at a time, so that NumPy's copy of them stays in the cache.

    They are (groups, batch, rows, columns, window rows, window columns, channels), in strips
    along axis 4.
    """
    is_array, (height, width), gap = type(x) is np.ndarray, layout["size"], layout["dilation"][0]
    is_planar = is_array and x.shape[1] < FEW * groups  # whole lines of pixels are quicker to copy
    # If the product takes one row of the windows at a time, all rows can read the same copy.
    is_cut = is_array and not is_planar and layout["stride"][0] == 1 and is_large(x)
    x = np.ascontiguousarray(x) if is_planar else channels_last(x).transpose(0, 3, 1, 2)
    layout["size"] = (1 if is_cut else height, width)
    patches = in_groups(padded_windows(x, **layout).transpose(0, 2, 3, 4, 5, 1), 5, groups)
    if not is_array:
        yield ..., [patches]
        return
    # Each block's product reads the whole weight, so a block is several times as large as that.
    count = max(len(x) * max(BLOCK_BYTES, 4 * weight.nbytes) // max(patches.nbytes, 1), 1)
    order = (0, 4, 5, 6, 1, 2, 3) if is_planar else range(7)
    starts = range(0, height * gap if is_cut else 1, gap)
    rows = patches.shape[2] - starts[-1]
    for first in range(0, len(x) or 1, count):
        images = np.s_[:, first : first + count]
        block = np.ascontiguousarray(patches[images].transpose(order)).transpose(order)
        yield images, [block[:, :, start : start + rows] for start in starts]


def pixels_of(x: Value, groups: int) -> Value:
    """(groups, batch, rows, columns, channels)."""
    return in_groups(channels_last(x), 3, groups)


def as_channels(x: Value) -> Value:
    """From (groups, batch, ..., channels) to (batch, all channels, ...)."""
    last = x.ndim - 1
    merged = x.transpose(*range(1, last), 0, last).reshape(*x.shape[1:-1], len(x) * x.shape[-1])
    return merged.transpose(0, last - 1, *range(1, last - 1))


def filtered(strip: Value, filters: Value) -> Value:
    if is_large(strip):
        return contract(strip, filters[:, None], axes=((4, 5, 6), (2, 3, 4)), batch=2)
    return contract(strip, filters, axes=((4, 5, 6), (1, 2, 3)), batch=1)


def correlated(strip: Value, pixels: Value) -> Value:
    if is_large(strip):
        return contract(strip, pixels, axes=((2, 3), (2, 3)), batch=2).sum(1)
    return contract(strip, pixels, axes=((1, 2, 3), (1, 2, 3)), batch=1)


def joined(parts: list[Value]) -> Value:
    return np.concatenate(parts, 1) if parts[1:] else parts[0]


def _convolve(x: Value, weight: Value, groups: int, **layout: Any) -> Value:
    filters, blocks = in_groups(weight.transpose(2, 3, 1, 0), 3, groups), []
    if type(filters) is np.ndarray:
        filters = np.ascontiguousarray(filters)
    for _, strips in patches_of(x, weight, groups, **layout):
        rows = [filters[:, row, None] for row in range(len(strips))] if strips[1:] else [filters]
        blocks.append(functools.reduce(operator.iadd, map(filtered, strips, rows)))
    return as_channels(joined(blocks))


def by_weight(
    grad: Value, out: Value, x: Value, weight: Value, groups: int, **layout: Any
) -> Value:
    pixels = pixels_of(grad, groups)
    shares = (
        joined([correlated(strip, pixels[images]) for strip in strips])
        for images, strips in patches_of(x, weight, groups, **layout)
    )
    return as_channels(functools.reduce(operator.iadd, shares)).transpose(1, 3, 0, 2)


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
