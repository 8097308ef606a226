"""Averages, covariances, order statistics, the `nan*` family and integrals."""

import functools
from typing import Any

import numpy as np

from autograd_mini.core.arrays import NUMBERS, Value
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.ops.numpy_api.dispatch import NotCovered, implements, plain
from autograd_mini.ops.numpy_api.reductions import count, inexact, like_reduced
from autograd_mini.ops.primitives.elementwise import conj
from autograd_mini.ops.primitives.indexing import scatter
from autograd_mini.ops.primitives.reductions import as_axes


@implements(np.average)
def _average(
    x: Value,
    axis: Any = None,
    weights: Value = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Value:
    x = as_tensor(x)
    axes = as_axes(axis, x.ndim)
    if weights is None:
        mean, total = np.mean(x, axis, keepdims=keepdims), count(x, axis)
    else:
        x, weights = inexact(x), as_tensor(weights)
        weights = weights.astype(np.result_type(x, weights), copy=False)
        if weights.shape != x.shape:
            if axis is None or weights.shape != tuple(x.shape[each] for each in axes):
                raise ValueError(f"average cannot take shapes {x.shape} and {weights.shape}")
            others = [each for each in range(x.ndim) if each not in axes]
            weights = np.expand_dims(weights.transpose(np.argsort(axes)), others)
        total = weights.sum(axis, keepdims=keepdims)
        mean = np.sum(x * weights, axis, keepdims=keepdims) / total
    return (mean, np.full_like(mean, total)) if returned else mean


@implements(np.cov)
def _cov(
    m: Value,
    y: Value = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Value = None,
    aweights: Value = None,
    *,
    dtype: Any = None,
) -> Value:
    given = [as_tensor(each) for each in (m, y) if each is not None]
    if max(each.ndim for each in given) > 2:
        raise ValueError("cov takes vectors and matrices")
    rows = np.vstack([x if rowvar or x.ndim < 2 else x.T for x in given])
    rows = rows.astype(dtype or np.result_type(rows, np.float64))
    ones, ddof = np.ones(rows.shape[1], rows.real.dtype), (not bias) if ddof is None else ddof
    aweights = ones if aweights is None else as_tensor(aweights)
    weights = aweights if fweights is None else aweights * fweights
    free = weights.sum() - ddof * (weights * aweights).sum() / weights.sum()
    rows = rows - _average(rows, 1, weights, keepdims=True)
    return (rows @ conj(rows * weights).T / np.maximum(free, 0)).squeeze()


@implements(np.corrcoef)
def _corrcoef(x: Value, y: Value = None, rowvar: bool = True, *, dtype: Any = None) -> Value:
    covariance = _cov(x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    spread = np.sqrt(np.diag(covariance).real)
    ratios = covariance / spread[:, None] / spread
    if ratios.dtype.kind == "c":
        return ratios
    return ratios + (np.clip(ratios, -1, 1) - ratios).detach()  # only rounding is clipped


@implements(np.bincount)
def _bincount(x: Value, weights: Value = None, minlength: int = 0) -> Value:
    counts = np.bincount(plain(x), minlength=minlength)
    if weights is None:
        return counts
    if np.shape(weights) != np.shape(x):
        raise ValueError(f"bincount cannot take shapes {np.shape(x)} and {np.shape(weights)}")
    places = as_tensor(x).astype(np.intp)
    return scatter(as_tensor(weights).astype(float), np.zeros(len(counts)), places, add=True)


def order_statistic(x: Value, axis: Any, keepdims: bool, skip_nan: bool, place: Any) -> Value:
    """What lies at `place(last)` among the sorted elements, which are numbered from 0 to `last`."""
    x, axes = inexact(as_tensor(x)), as_axes(axis, np.ndim(x))
    rows = np.moveaxis(x, axes, range(-len(axes), 0))
    rows = np.sort(rows.reshape(*rows.shape[: x.ndim - len(axes)], count(x, axes)))
    last = rows.shape[-1] - 1
    places = place(
        np.maximum(last - np.isnan(rows).sum(-1, keepdims=True), 0) if skip_nan else last
    )
    places = np.broadcast_to(places, (*rows.shape[:-1], np.shape(places)[-1]))
    below = np.floor(places).astype(np.intp)
    low = np.take_along_axis(rows, below, -1)
    is_between = (places > below) | (getattr(places, "requires_grad", False) & (below < last))
    high = np.take_along_axis(rows, below + is_between, -1)
    share = (places - below).astype(x.dtype)
    with np.errstate(invalid="ignore"):  # 0 · inf, on the side that is not taken
        out = np.where(is_between, low * (1 - share) + high * share, low)
    out = np.moveaxis(out if skip_nan else np.where(np.isnan(rows[..., -1:]), np.nan, out), -1, 0)
    return np.expand_dims(out, [each + 1 for each in axes]) if keepdims else out


def quantile(
    whole: int,
    skip_nan: bool,
    x: Value,
    q: Value,
    axis: Any = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Value:
    shares = np.ravel(q) / whole
    if method != "linear" and (skip_nan or isinstance(q, Tensor)):
        raise NotCovered(f"method={method!r}")
    if not isinstance(q, Tensor) and not np.all((shares >= 0) & (shares <= 1)):
        raise ValueError(f"quantiles must be from 0 to {whole}, not {q}")

    def place(last: Value) -> Value:
        if method == "linear":
            return np.where((shares >= 0) & (shares <= 1), shares * last, np.max(last) + 1)
        return np.quantile(np.arange(last + 1.0), shares, method=method)  # type: ignore[call-overload]

    out = order_statistic(x, axis, keepdims, skip_nan, place)
    out = out.reshape(np.shape(q) + out.shape[1:])
    return out if type(q) in NUMBERS else out.astype(np.result_type(out, shares))


def median(skip_nan: bool, x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return like_reduced(quantile(1, skip_nan, x, 0.5, axis, keepdims=keepdims), x, axis, keepdims)


for prefix in ("", "nan"):
    implements(getattr(np, f"{prefix}median"))(functools.partial(median, bool(prefix)))
    for name, whole in (("quantile", 1), ("percentile", 100)):
        version = functools.partial(quantile, whole, bool(prefix))
        implements(getattr(np, prefix + name), order="C")(version)


def nan_as(number: int, reduce: Any, x: Value, *args: Any, **options: Any) -> Value:
    return reduce(np.where(np.isnan(x), x.dtype.type(number), x), *args, **options)


def nan_masked(reduce: Any, x: Value, *args: Any, where: Value = True, **options: Any) -> Value:
    return reduce(x, *args, where=~np.isnan(x) & where, **options)


def nan_extreme(
    reduce: Any, worst: float, x: Value, axis: Any = None, *, keepdims: bool = False
) -> Value:
    if x.dtype.kind != "f":
        return reduce(x, axis, keepdims=keepdims)
    best = reduce(np.where(np.isnan(x), worst, x), axis, keepdims=keepdims)
    return np.where(np.isnan(x).all(axis, keepdims=keepdims), np.nan, best)


for name, number in {"sum": 0, "cumsum": 0, "prod": 1, "cumprod": 1}.items():
    implements(getattr(np, f"nan{name}"))(functools.partial(nan_as, number, getattr(np, name)))
for name in ("mean", "var", "std"):
    implements(getattr(np, f"nan{name}"))(functools.partial(nan_masked, getattr(np, name)))
implements(np.nanmax)(functools.partial(nan_extreme, np.max, -np.inf))
implements(np.nanmin)(functools.partial(nan_extreme, np.min, np.inf))


@implements(np.trapezoid)
def _trapezoid(y: Value, x: Value = None, dx: Value = 1.0, axis: int = -1) -> Value:
    if x is not None:
        dx = np.diff(x if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))
    y = np.moveaxis(y, axis, -1)
    return np.sum(dx * (y[..., 1:] + y[..., :-1]) / 2, axis=-1)


@implements(np.polyval)
def _polyval(coefficients: Value, x: Value) -> Value:
    coefficients, x = (v if hasattr(v, "dtype") else np.asarray(v) for v in (coefficients, x))
    return functools.reduce(lambda total, c: total * x + c, coefficients, np.zeros_like(x))
