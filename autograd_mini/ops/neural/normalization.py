"""The two ops of a normalization layer. Composed of smaller ones, it would keep six arrays."""

import math

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op
from autograd_mini.ops.primitives.reductions import Axes, total_of


def tiled(statistic: Value, x: Value) -> Value:
    """Repeated along the inner axes of a large `x`, since NumPy is slow on many short rows."""
    if type(x) is not np.ndarray or type(statistic) is not np.ndarray or x.size < 2**15:
        return statistic
    shape = [1] * (x.ndim - statistic.ndim) + list(statistic.shape)
    inner, *others = sorted(range(x.ndim), key=lambda axis: (x.shape[axis] == 1, x.strides[axis]))
    if shape[inner] == 1 or x.ndim < 3:
        return statistic
    for axis in others[:-1]:
        if math.prod(shape) < np.getbufsize():
            shape[axis] = max(shape[axis], x.shape[axis])
    return np.full_like(x, statistic, statistic.dtype, shape=shape)


def _moments(x: Value, axes: Axes) -> Value:
    """The mean and the variance, one above the other."""
    count = math.prod(x.shape[axis] for axis in axes)
    wide = x.astype(np.promote_types(x.dtype, np.float32), copy=False)
    # Measured from one of the elements, so that a large offset costs no precision.
    origin = wide[tuple(slice(1 if axis in axes else None) for axis in range(x.ndim))]
    deviations = wide - tiled(origin, x)
    offset = total_of(deviations, axes) / count
    deviations -= tiled(offset, x)
    deviations *= deviations
    return np.stack([origin + offset, total_of(deviations, axes) / count]).astype(
        x.dtype, copy=False
    )


def moments_rule(grad: Value, out: Value, x: Value, axes: Axes) -> Value:
    by_mean, by_variance = grad / math.prod(x.shape[axis] for axis in axes)
    return standardize(x, out[0], 2 * by_variance, by_mean)


def _standardize(x: Value, mean: Value, scale: Value, bias: Value) -> Value:
    """(x - mean) * scale + bias, in one new array. A bias of 0 costs no pass."""
    out = (x - tiled(mean, x)).astype(
        np.result_type(x.dtype, mean.dtype, scale.dtype, getattr(bias, "dtype", bias)), copy=False
    )
    out *= tiled(scale, x)
    if type(bias) is not int or bias:
        out += tiled(bias, x)
    return out


def by_scale(grad: Value, out: Value, x: Value, mean: Value, *rest: Value) -> Value:
    return (x - tiled(mean, x)) * grad


def by_mean(grad: Value, out: Value, x: Value, mean: Value, scale: Value, bias: Value) -> Value:
    """Where the scale is the same too, the sum comes first."""
    shape = np.broadcast_shapes(mean.shape, scale.shape, (1,) * grad.ndim)
    return -total_of(grad, tuple(axis for axis, size in enumerate(shape) if size == 1)) * scale


moments = Op("moments", _moments, moments_rule)
standardize = Op(
    "standardize",
    _standardize,
    lambda g, out, x, mean, scale, bias: g * tiled(scale, x),
    by_mean,
    by_scale,
    lambda g, *rest: g,
)
