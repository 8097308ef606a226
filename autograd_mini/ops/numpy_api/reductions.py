"""Sums, products, extremes and moments along axes."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd_mini.core.arrays import Value
from autograd_mini.core.tensor import array_of
from autograd_mini.ops.numpy_api.dispatch import implements
from autograd_mini.ops.numpy_api.shapes import laid_out
from autograd_mini.ops.primitives.reductions import (
    argmax,
    argmin,
    as_axes,
    cumsum,
    kept,
    max_,
    min_,
    sum_,
)


def in_dtype(x: Value, dtype: Any) -> Value:
    return x if dtype is None else x.astype(dtype, copy=False)


@implements(np.sum)
def _sum(x: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    return in_dtype(sum_(in_dtype(x, dtype), axis=as_axes(axis, x.ndim), keepdims=keepdims), dtype)


@implements(np.max, np.amax)
def _max(x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return max_(x, axis=as_axes(axis, x.ndim), keepdims=keepdims)


@implements(np.min, np.amin)
def _min(x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return min_(x, axis=as_axes(axis, x.ndim), keepdims=keepdims)


def count(x: Value, axis: Any) -> int:
    return math.prod(x.shape[index] for index in as_axes(axis, x.ndim))


@implements(np.mean)
def _mean(x: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    # A sum of float16 overflows long before its mean does.
    wide = np.float32 if dtype is None and x.dtype == np.float16 else dtype
    mean = _sum(x, axis, wide, keepdims=keepdims) / count(x, axis)
    return in_dtype(mean, dtype if wide is dtype else x.dtype)


@implements(np.var)
def _var(
    x: Value, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Value:
    x = in_dtype(x, dtype)
    squares = np.square(x - _mean(x, axis, keepdims=True))
    return _sum(squares, axis, keepdims=keepdims) / max(count(x, axis) - ddof, 0)


@implements(np.std)
def _std(
    x: Value, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Value:
    return root(_var(x, axis, dtype, ddof=ddof, keepdims=keepdims))


def root(total: Value, degree: float = 2) -> Value:
    """The root in a norm. At zero, the tip of a cone, it takes the slope 0."""
    safe = np.where(total == 0, 1, total)
    return np.where(total == 0, 0, np.sqrt(safe) if degree == 2 else safe ** (1 / degree))


@implements(np.prod)
def _prod(x: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    """Multiply in pairs. Nothing is divided, so zeros are right at every order."""
    axes = as_axes(axis, x.ndim)
    rest = tuple(size for index, size in enumerate(x.shape) if index not in axes)
    factors = np.moveaxis(x, axes, range(len(axes))).reshape((count(x, axes), *rest))
    factors = in_dtype(factors, np.prod(np.ones(1, x.dtype), dtype=dtype).dtype)
    while len(factors) != 1:
        if len(factors) % 2 or not len(factors):
            factors = np.concatenate([factors, np.ones((1, *rest), factors.dtype)])
        else:
            factors = factors[::2] * factors[1::2]
    product = kept(factors[0], x, axes) if keepdims else factors[0]
    model = array_of(x)[tuple(slice(1 if a in axes else None) for a in range(x.ndim))]
    return laid_out(product, model if keepdims else model.squeeze(axes)) if x.size else product


@implements(np.cumsum)
def _cumsum(x: Value, axis: int | None = None, dtype: Any = None) -> Value:
    x = in_dtype(x.ravel() if axis is None else x, dtype)
    return in_dtype(cumsum(x, axis=normalize_axis_index(axis or 0, x.ndim)), dtype)


@implements(np.cumprod)
def _cumprod(x: Value, axis: int | None = None) -> Value:
    """Each round doubles the reach of every product. Nothing is divided, so zeros are right."""
    model = x.ravel() if axis is None else x
    x = np.moveaxis(model, axis or 0, 0)
    x, reach = x.astype(np.cumprod(np.ones(1, x.dtype)).dtype), 1
    while reach < len(x):
        x, reach = np.concatenate([x[:reach], x[reach:] * x[:-reach]]), 2 * reach
    return laid_out(np.moveaxis(x, 0, axis or 0), array_of(model))


@implements(np.argmax)
def _argmax(x: Value, axis: int | None = None, *, keepdims: bool = False) -> Value:
    return argmax(x, axis=axis, keepdims=keepdims)


@implements(np.argmin)
def _argmin(x: Value, axis: int | None = None, *, keepdims: bool = False) -> Value:
    return argmin(x, axis=axis, keepdims=keepdims)


@implements(np.any)
def _any(x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return _sum(x != 0, axis, keepdims=keepdims) > 0


@implements(np.all)
def _all(x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return _sum(x == 0, axis, keepdims=keepdims) == 0


@implements(np.ptp)
def _ptp(x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return _max(x, axis, keepdims=keepdims) - _min(x, axis, keepdims=keepdims)
