"""Fourier transforms along one axis, and the convolution of two vectors."""

from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op, Rule
from autograd_mini.ops.primitives.shapes import along

OPPOSITE = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


def resized(x: Value, size: int, axis: int) -> Value:
    """Cut, or filled up with zeros, as a transform of length `n` takes its input."""
    widths = [(0, max(size - n, 0) * (each == axis)) for each, n in enumerate(x.shape)]
    return np.pad(x, widths) if size > x.shape[axis] else x[along(axis, slice(size))]


def irfft_rule(grad: Value, out: Value, x: Value, n: int, axis: int, norm: Any) -> Value:
    """Each frequency also stands for its mirror image, except those that are their own."""
    counts = np.where(2 * np.arange(n // 2 + 1) % n, 2, 1).astype(grad.dtype)
    spectrum = np.conjugate(rfft(grad, n=n, axis=axis, norm=OPPOSITE[norm]))
    return resized(spectrum * counts.reshape(-1, *[1] * (x.ndim - axis - 1)), x.shape[axis], axis)


def transform(function: Any, rule: Rule) -> Op:
    return Op(function.__name__, function, rule, kind="opaque", linear=True)


# The matrix of a complex transform is its own transpose.
fft: Op = transform(
    np.fft.fft,
    lambda g, out, x, axis, **how: resized(fft(g, axis=axis, **how), x.shape[axis], axis),
)
ifft: Op = transform(
    np.fft.ifft,
    lambda g, out, x, axis, **how: resized(ifft(g, axis=axis, **how), x.shape[axis], axis),
)
rfft: Op = transform(np.fft.rfft, fft.rules[0])  # type: ignore[arg-type]
irfft = transform(np.fft.irfft, irfft_rule)


def convolve_rule(grad: Value, mine: Value, other: Value, mode: str) -> Value:
    is_longer = mode == "valid" and len(mine) > len(other)
    return convolve(grad, other[::-1], mode="full" if is_longer else "valid")


convolve: Op = Op(
    "convolve",
    np.convolve,
    lambda g, out, a, v, mode: convolve_rule(g, a, v, mode),
    lambda g, out, a, v, mode: convolve_rule(g, v, a, mode),
    kind="opaque",
)
unwrap = Op("unwrap", np.unwrap, lambda g, out, x, **how: g, kind="opaque")
