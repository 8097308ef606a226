"""The sliding windows of images, from one adjoint pair: unfold and fold."""

import itertools
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor
from autograd_mini.ops.numpy_api.rearranging import padded

Pair = tuple[int, int]
Size = int | Pair
Widths = tuple[Pair, ...]  # before and after each axis


def _unfold(x: Value, size: Pair, stride: Pair, dilation: Pair) -> Value:
    """Every window as a view: (batch, channels, rows, columns, window rows, window columns)."""
    reach = [(n - 1) * gap + 1 for n, gap in zip(size, dilation, strict=True)]
    windows = sliding_window_view(x, reach, axis=(2, 3), writeable=x.flags.writeable)
    return windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def _fold(windows: Value, shape: tuple[int, ...], **layout: Pair) -> Value:
    out = np.zeros_like(windows[..., 0, 0], shape=shape)
    targets = _unfold(out, **layout)
    # Elements of a window that span less than its stride never meet those of the next window.
    apart = [
        -(-step // gap) for step, gap in zip(layout["stride"], layout["dilation"], strict=True)
    ]
    cuts = [
        [slice(start, start + count) for start in range(0, size, count)]
        for size, count in zip(layout["size"], apart, strict=True)
    ]
    first, *others = itertools.product([...], *cuts)
    targets[first] = windows[first]
    for key in others:
        targets[key] += windows[key]
    return out


unfold: Op = Op(
    "unfold", _unfold, lambda g, out, x, **layout: fold(g, shape=x.shape, **layout), kind="view"
)
fold: Op = Op("fold", _fold, lambda g, out, x, shape, **layout: unfold(g, **layout), kind="unview")


def pair(name: str, value: Value, least: int = 1) -> Pair:
    both = tuple(value) if np.iterable(value) else (value, value)
    if len(both) != 2 or not all(isinstance(n, int | np.integer) and n >= least for n in both):
        raise ValueError(f"{name} must be one or two integers of at least {least}, not {value!r}")
    return int(both[0]), int(both[1])


def layout_of(
    name: str, x: Tensor, size: Size, stride: Size, padding: Value, dilation: Size
) -> dict[str, Any]:
    """The arguments of `padded_windows`, checked."""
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
    return {"size": size, "stride": stride, "padding": tuple(widths), "dilation": dilation}


def padded_windows(x: Value, padding: Widths, fill: float = 0, **layout: Pair) -> Value:
    if any(map(sum, padding)):
        x = padded(x, [(0, 0), (0, 0), *padding], fill)
    return unfold(x, **layout)


def windows_of(
    name: str, x: Tensor, size: Size, stride: Size, padding: Value, dilation: Size, fill: float = 0
) -> Value:
    return padded_windows(x, fill=fill, **layout_of(name, x, size, stride, padding, dilation))


def single(name: str, value: Value, least: int = 1) -> int:
    return pair(name, (least, *value) if np.iterable(value) else value, least)[1]
