"""Layers that change the size of images."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd_mini.core.arrays import Value
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.nn import init
from autograd_mini.nn.layers import only_defaults, per_group
from autograd_mini.nn.module import Module, Parameter
from autograd_mini.ops.neural.activations import as_float
from autograd_mini.ops.neural.convolution import conv_transpose2d
from autograd_mini.ops.neural.windows import Size, pair


class ConvTranspose2d(Module):
    """`conv_transpose2d`, with a weight of (in_channels, out_channels / groups, *kernel_size)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        output_padding: Size = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Size = 1,
        padding_mode: str = "zeros",
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        only_defaults(self, padding_mode=(padding_mode, "zeros"))
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size, self.stride = pair("kernel_size", kernel_size), stride
        self.padding, self.output_padding = pair("padding", padding, 0), output_padding
        self.groups, self.dilation = groups, dilation
        shape = (in_channels, per_group(out_channels, in_channels, groups), *self.kernel_size)
        self.weight = Parameter(init.fan_in_uniform(shape), dtype=dtype)
        bound = 1 / math.sqrt(init.fan_in(shape))
        self.bias = Parameter(init.uniform((out_channels,), bound), dtype=dtype) if bias else None

    def forward(self, x: ArrayLike) -> Tensor:
        settings = (self.stride, self.padding, self.output_padding, self.groups, self.dilation)
        return conv_transpose2d(x, self.weight, self.bias, *settings)


def for_each_axis(setting: Any, count: int) -> list[Any]:
    each = list(setting) if isinstance(setting, tuple | list) else [setting] * count
    if len(each) != count or count < 1:
        raise ValueError(f"{setting} does not fit an input with {count} axes after the channels")
    return each


def along_axis(x: Value, axis: int, matrix: Value) -> Value:
    """Each new position as a weighted sum of the old ones."""
    return np.moveaxis(np.tensordot(x, matrix.astype(x.dtype), (axis, 1)), -1, axis)


class Upsample(Module):
    """Resize the axes after the channels, to `size` or by `scale_factor`."""

    def __init__(
        self,
        size: int | tuple[int, ...] | None = None,
        scale_factor: float | tuple[float, ...] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
    ) -> None:
        if mode not in ("linear", "bilinear", "trilinear"):
            only_defaults(self, mode=(mode, "nearest"), align_corners=(align_corners, None))
        if (size is None) == (scale_factor is None):
            raise ValueError("Upsample takes either size or scale_factor")
        self.size, self.scale_factor = size, scale_factor
        self.mode, self.align_corners = mode, align_corners

    def forward(self, x: ArrayLike) -> Tensor:
        out = as_tensor(x) if self.mode == "nearest" else as_float(x)
        settings = (for_each_axis(each, out.ndim - 2) for each in (self.size, self.scale_factor))
        for axis, (size, factor) in enumerate(zip(*settings, strict=True), 2):
            old = out.shape[axis]
            new = size or math.floor(old * factor)
            out = self.resized(out, axis, new, old / new if size else 1 / factor)
        return out

    def resized(self, x: Value, axis: int, new: int, step: float) -> Value:
        old, places = x.shape[axis], np.arange(new)
        if self.mode == "nearest":
            places = np.minimum((places.astype(np.float32) * step).astype(np.intp), old - 1)
            if new % old or (places != np.arange(new) // (new // old)).any():
                return np.take(x, places, axis)
            before, after = x.shape[:axis], x.shape[axis + 1 :]
            copies = np.broadcast_to(
                np.expand_dims(x, axis + 1), (*before, old, new // old, *after)
            )
            return copies.copy().reshape(*before, new, *after)
        source = np.linspace(0, old - 1, new) if self.align_corners else (places + 0.5) * step - 0.5
        source = source.clip(0, old - 1)
        below, above = (np.take(x, f(source).astype(np.intp), axis) for f in (np.floor, np.ceil))
        share = (source % 1).astype(x.dtype).reshape(-1, *[1] * (x.ndim - axis - 1))
        return below + (above - below) * share


class AdaptiveAvgPool2d(Module):
    """Average over windows that are chosen to give `output_size`. None keeps an axis as it is."""

    def __init__(self, output_size: int | tuple[int | None, int | None]) -> None:
        self.output_size = output_size

    def forward(self, x: ArrayLike) -> Tensor:
        out = as_float(x)
        if out.ndim not in (3, 4):
            raise ValueError(f"AdaptiveAvgPool2d takes images, not shape {out.shape}")
        height, width = out.shape[-2:]
        rows, columns = (
            new or old
            for new, old in zip(for_each_axis(self.output_size, 2), (height, width), strict=True)
        )
        if height % rows == width % columns == 0:
            windows = (rows, height // rows, columns, width // columns)
            return out.reshape(*out.shape[:-2], *windows).mean((-3, -1))
        for axis, old, new in ((-2, height, rows), (-1, width, columns)):
            index, places = np.arange(new)[:, None], np.arange(old)
            inside = (places >= index * old // new) & (places * new < (index + 1) * old)
            out = along_axis(out, axis, inside / inside.sum(axis=1, keepdims=True))
        return out
