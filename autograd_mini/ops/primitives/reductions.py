"""Sums and extremes along axes."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op, Rule

Axes = tuple[int, ...]


def as_axes(axis: Any, ndim: int) -> Axes:
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)


def kept(reduced: Value, x: Value, axis: Axes) -> Value:
    """A reduction's result or gradient, with the reduced axes back at size 1."""
    shape = tuple(1 if index in axis else size for index, size in enumerate(x.shape))
    return reduced if reduced.shape == shape else reduced.reshape(shape)


def extreme_rule(grad: Value, out: Value, x: Value, axis: Axes, keepdims: bool) -> Value:
    """Ties share the gradient equally."""
    winners = (x == kept(out, x, axis)) | np.isnan(x)
    count = winners.astype(x.dtype).sum(axis=axis, keepdims=True)
    return np.where(winners, kept(grad, x, axis) / count, 0)


def reduction(name: str, combine: np.ufunc, rule: Rule) -> Op:
    return Op(name, combine.reduce, rule, kind="reduction", linear=combine is np.add)


sum_ = reduction(
    "sum", np.add, lambda g, out, x, axis, keepdims: np.broadcast_to(kept(g, x, axis), x.shape)
)
max_ = reduction("max", np.maximum, extreme_rule)
min_ = reduction("min", np.minimum, extreme_rule)
argmax = Op("argmax", np.argmax, None, kind="opaque")
argmin = Op("argmin", np.argmin, None, kind="opaque")
cumsum = Op(
    "cumsum",
    np.cumsum,
    lambda g, out, x, axis: np.flip(np.cumsum(np.flip(g, axis), axis), axis),
    kind="opaque",
    linear=True,
)
