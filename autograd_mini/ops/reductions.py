"""Sums and extremes along axes, and the statistics composed from them."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from autograd_mini.core.dispatch import REGISTRY, implements
from autograd_mini.core.op import Op, Rule

Axes = tuple[int, ...]


def as_axes(axis: Any, ndim: int) -> Axes:
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)


def kept(reduced: Any, x: Any, axis: Axes) -> Any:
    """A reduction's result or gradient, with the reduced axes back at size 1."""
    shape = tuple(1 if index in axis else size for index, size in enumerate(x.shape))
    return reduced if reduced.shape == shape else reduced.reshape(shape)


def extreme_rule(grad: Any, out: Any, x: Any, axis: Axes, keepdims: bool) -> Any:
    """Ties share the gradient equally."""
    winners = (x == kept(out, x, axis)) | np.isnan(x)
    count = winners.astype(x.dtype).sum(axis=axis, keepdims=True)
    return np.where(winners, kept(grad, x, axis) / count, 0)


def reduction(name: str, combine: np.ufunc, rule: Rule) -> Op:
    return Op(name, combine.reduce, rule, kind="reduction")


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
)


def in_dtype(x: Any, dtype: Any) -> Any:
    return x if dtype is None else x.astype(dtype, copy=False)


@implements(np.sum)
def _sum(x: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return in_dtype(sum_(in_dtype(x, dtype), axis=as_axes(axis, x.ndim), keepdims=keepdims), dtype)


@implements(np.max, np.amax)
def _max(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return max_(x, axis=as_axes(axis, x.ndim), keepdims=keepdims)


@implements(np.min, np.amin)
def _min(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return min_(x, axis=as_axes(axis, x.ndim), keepdims=keepdims)


def count(x: Any, axis: Any) -> int:
    return math.prod(x.shape[index] for index in as_axes(axis, x.ndim))


@implements(np.mean)
def _mean(x: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    # A sum of float16 overflows long before its mean does.
    wide = np.float32 if dtype is None and x.dtype == np.float16 else dtype
    mean = _sum(x, axis, wide, keepdims=keepdims) / count(x, axis)
    return in_dtype(mean, dtype if wide is dtype else x.dtype)


@implements(np.var)
def _var(
    x: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    x = in_dtype(x, dtype)
    squares = np.square(x - _mean(x, axis, keepdims=True))
    return _sum(squares, axis, keepdims=keepdims) / max(count(x, axis) - ddof, 0)


@implements(np.std)
def _std(
    x: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    return root(_var(x, axis, dtype, ddof=ddof, keepdims=keepdims))


def root(total: Any, degree: float = 2) -> Any:
    """The root in a norm. At zero, the tip of a cone, it takes the slope 0."""
    safe = np.where(total == 0, 1, total)
    return np.where(total == 0, 0, np.sqrt(safe) if degree == 2 else safe ** (1 / degree))


@implements(np.prod)
def _prod(x: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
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
    return kept(factors[0], x, axes) if keepdims else factors[0]


@implements(np.cumsum)
def _cumsum(x: Any, axis: int | None = None, dtype: Any = None) -> Any:
    x = in_dtype(x.ravel() if axis is None else x, dtype)
    return in_dtype(cumsum(x, axis=normalize_axis_index(axis or 0, x.ndim)), dtype)


REGISTRY[np.argmax] = lambda x, axis=None, *, keepdims=False: argmax(
    x, axis=axis, keepdims=keepdims
)
REGISTRY[np.argmin] = lambda x, axis=None, *, keepdims=False: argmin(
    x, axis=axis, keepdims=keepdims
)
REGISTRY[np.any] = lambda x, axis=None, *, keepdims=False: _sum(x != 0, axis, keepdims=keepdims) > 0
REGISTRY[np.all] = lambda x, axis=None, *, keepdims=False: (
    _sum(x == 0, axis, keepdims=keepdims) == 0
)
