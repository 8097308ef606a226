"""Sums, extremes and norms along axes."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op
from autograd_mini.core.sums import summed
from autograd_mini.ops.primitives.cones import of_cone
from autograd_mini.ops.primitives.elementwise import conj, nonzero

Axes = tuple[int, ...]


def as_axes(axis: Any, ndim: int) -> Axes:
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)


def kept(reduced: Value, x: Value, axis: Axes) -> Value:
    """A reduction's result or gradient, with the reduced axes back at size 1."""
    shape = tuple(1 if index in axis else size for index, size in enumerate(x.shape))
    return reduced if reduced.shape == shape else reduced.reshape(shape)


def total_of(x: Value, axis: Any) -> Value:
    """A sum that keeps its axes. On an array it is faster than NumPy's."""
    axes = (axis,) if type(axis) is int and 0 <= axis < x.ndim else as_axes(axis, x.ndim)
    return (summed if type(x) is np.ndarray else sum_)(x, axis=axes, keepdims=True)


def extreme_rule(grad: Value, out: Value, x: Value, axis: Axes, keepdims: bool) -> Value:
    """Ties share the gradient equally."""
    winners = (x == kept(out, x, axis)) | np.isnan(x)
    count = winners.astype(x.dtype).sum(axis=axis, keepdims=True)
    return np.where(winners, kept(grad, x, axis) / count, 0)


def squared(x: Value) -> Value:
    """The square of each element's size."""
    return np.square(x.real) + np.square(x.imag) if x.dtype.kind == "c" else np.square(x)


def _norm(x: Value, axis: Axes, keepdims: bool, power: float) -> Value:
    if power == 2:
        return np.sqrt(squared(x).sum(axis, keepdims=keepdims))
    return (abs(x) ** power).sum(axis, keepdims=keepdims) ** (1 / power)


def norm_rule(grad: Value, out: Value, x: Value, axis: Axes, keepdims: bool, power: float) -> Value:
    out = kept(out, x, axis)
    slope = conj(x) / nonzero(out)
    if power != 2:
        size = abs(slope)
        slope = slope * np.where(size == 0, power < 2, nonzero(size) ** (power - 2))
    return of_cone(kept(grad, x, axis), out, x, slope)


sum_ = Op(
    "sum",
    summed,
    lambda g, out, x, axis, keepdims: np.broadcast_to(kept(g, x, axis), x.shape),
    kind="reduction",
    linear=True,
)
max_ = Op("max", np.maximum.reduce, extreme_rule, kind="reduction")
min_ = Op("min", np.minimum.reduce, extreme_rule, kind="reduction")
norm = Op("norm", _norm, norm_rule)
argmax = Op("argmax", np.argmax, None, kind="opaque")
argmin = Op("argmin", np.argmin, None, kind="opaque")
cumsum = Op(
    "cumsum",
    np.cumsum,
    lambda g, out, x, axis: np.flip(np.cumsum(np.flip(g, axis), axis), axis),
    kind="opaque",
    linear=True,
)
