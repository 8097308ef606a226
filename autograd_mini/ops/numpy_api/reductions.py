"""Sums, products, extremes and moments along axes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import array_of
from autograd_mini.ops.numpy_api.dispatch import NotCovered, implements
from autograd_mini.ops.numpy_api.shapes import laid_out
from autograd_mini.ops.primitives.reductions import (
    argmax,
    argmin,
    as_axes,
    cumsum,
    kept,
    max_,
    min_,
    norm,
    squared,
    sum_,
)

Version = Callable[..., Value]


def in_dtype(x: Value, dtype: Any) -> Value:
    return x if dtype is None else x.astype(dtype, copy=False)


def inexact(x: Value) -> Value:
    return x if x.dtype.kind in "fc" else x.astype(np.float64)


def with_mask(combine: np.ufunc, neutral: Any) -> Callable[[Version], Version]:
    """Give a reduction `where=` and `initial=`."""

    def decorate(reduce: Version) -> Version:
        def masked(
            x: Value,
            axis: Any = None,
            dtype: Any = None,
            *,
            keepdims: bool = False,
            initial: Value = None,
            where: Value = True,
        ) -> Value:
            if where is not True:
                if neutral is None and initial is None:
                    raise ValueError("with where=, a maximum or a minimum needs initial=")
                x = np.where(where, x, initial if neutral is None else x.dtype.type(neutral))
            if initial is None:
                return reduce(x, axis, dtype, keepdims=keepdims)
            if not x.size:
                return np.full_like(
                    reduce(np.sum(x, axis, keepdims=True), axis, dtype, keepdims=keepdims), initial
                )
            total = reduce(x, axis, dtype, keepdims=keepdims)
            return in_dtype(combine(total, initial), total.dtype)

        return masked

    return decorate


def plain_sum(x: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    return in_dtype(sum_(in_dtype(x, dtype), axis=as_axes(axis, x.ndim), keepdims=keepdims), dtype)


def extreme(op: Op, x: Value, axis: Any, out: Any, *, keepdims: bool) -> Value:
    if out is not None:
        raise NotCovered("`out` by position")
    return op(x, axis=as_axes(axis, x.ndim), keepdims=keepdims)


_sum = implements(np.sum)(with_mask(np.add, 0)(plain_sum))
_max = implements(np.max, np.amax)(with_mask(np.maximum, None)(partial(extreme, max_)))
_min = implements(np.min, np.amin)(with_mask(np.minimum, None)(partial(extreme, min_)))


def count(x: Value, axis: Any, where: Value = True, keepdims: bool = False) -> Value:
    if where is True:
        return math.prod(x.shape[index] for index in as_axes(axis, x.ndim))
    dtype = np.finfo(np.result_type(x, 1.0)).dtype
    return np.sum(np.broadcast_to(where, x.shape), axis, dtype, keepdims=keepdims)


@implements(np.mean)
def _mean(
    x: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Value = True
) -> Value:
    # A sum of float16 or of integers overflows long before its mean does.
    x = x if dtype else inexact(x)
    wide = np.float32 if dtype is None and x.dtype == np.float16 else dtype
    mean = _sum(x, axis, wide, keepdims=keepdims, where=where) / count(x, axis, where, keepdims)
    return in_dtype(mean, dtype if wide is dtype else x.dtype)


def spread(
    root: bool,
    x: Value,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Value = True,
    correction: float = 0,
) -> Value:
    """The variance, or its root. That is a norm, so that a constant has the slope 0."""
    x, axes = in_dtype(x, dtype), as_axes(axis, x.ndim)
    deviations = x - _mean(x, axes, keepdims=True, where=where)
    deviations = deviations if where is True else np.where(where, deviations, 0)
    free = count(x, axes, where, keepdims) - (ddof or correction)
    free = free * (free > 0)
    if root:
        return norm(deviations, axis=axes, keepdims=keepdims, power=2) / free**0.5
    return plain_sum(squared(deviations), axes, keepdims=keepdims) / free


implements(np.var)(partial(spread, False))
implements(np.std)(partial(spread, True))


@implements(np.prod)
@with_mask(np.multiply, 1)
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
    return like_reduced(product, x, axes, keepdims)


def like_reduced(out: Value, x: Value, axis: Any, keepdims: bool) -> Value:
    """In the memory order that a reduction of `x` has."""
    axes = as_axes(axis, x.ndim)
    model = array_of(x)[tuple(slice(1 if a in axes else None) for a in range(x.ndim))]
    return laid_out(out, model if keepdims else model.squeeze(axes)) if x.size else out


@implements(np.cumsum)
def _cumsum(x: Value, axis: int | None = None, dtype: Any = None) -> Value:
    x = in_dtype(x.ravel() if axis is None else x, dtype)
    return in_dtype(cumsum(x, axis=normalize_axis_index(axis or 0, x.ndim)), dtype)


@implements(np.cumprod)
def _cumprod(x: Value, axis: int | None = None, dtype: Any = None) -> Value:
    """Each round doubles the reach of every product. Nothing is divided, so zeros are right."""
    model = x.ravel() if axis is None else x
    x = np.moveaxis(model, axis or 0, 0)
    x, reach = x.astype(np.cumprod(np.ones(1, x.dtype), dtype=dtype).dtype), 1
    while reach < len(x):
        x, reach = np.concatenate([x[:reach], x[reach:] * x[:-reach]]), 2 * reach
    return laid_out(np.moveaxis(x, 0, axis or 0), array_of(model))


def cumulative(
    accumulate: Version,
    first: int,
    x: Value,
    *,
    axis: int | None = None,
    dtype: Any = None,
    include_initial: bool = False,
) -> Value:
    if axis is None and x.ndim > 1:
        raise ValueError("for more than one axis, `axis` is required")
    out = accumulate(np.atleast_1d(x), axis or 0, dtype)
    return np.insert(out, 0, first, axis or 0) if include_initial else out


implements(np.cumulative_sum)(partial(cumulative, _cumsum, 0))
implements(np.cumulative_prod)(partial(cumulative, _cumprod, 1))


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


def _minmax(x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return np.min(x, axis, keepdims=keepdims), np.max(x, axis, keepdims=keepdims)


if hasattr(np, "minmax"):  # from NumPy 2.6
    implements(np.minmax, as_is=True)(_minmax)
