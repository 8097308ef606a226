"""Averages, order statistics and integrals."""

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd_mini.core.arrays import Value
from autograd_mini.ops.numpy_api.dispatch import implements
from autograd_mini.ops.primitives.shapes import along


@implements(np.average)
def _average(x: Value, axis: Any = None, weights: Value = None, *, keepdims: bool = False) -> Value:
    if weights is None:
        return np.mean(x, axis, keepdims=keepdims)
    if np.shape(weights) != np.shape(x):
        if np.ndim(weights) != 1 or not isinstance(axis, int) or len(weights) != np.size(x, axis):
            raise ValueError(f"average cannot take shapes {np.shape(x)} and {np.shape(weights)}")
        trailing = np.ndim(x) - 1 - axis % np.ndim(x)
        weights = np.broadcast_to(np.reshape(weights, (-1,) + (1,) * trailing), np.shape(x))
    total = np.sum(np.multiply(x, weights), axis, keepdims=keepdims)
    return total / np.sum(weights, axis, keepdims=keepdims)


@implements(np.median)
def _median(x: Value, axis: int | None = None) -> Value:
    ordered, axis = np.sort(x, axis), normalize_axis_index(axis or 0, x.ndim or 1)
    size, last = ordered.shape[axis], ordered[along(axis, -1)]
    middle = ordered[along(axis, slice((size - 1) // 2, size // 2 + 1))].mean(axis)
    return np.where(np.isnan(last), last, middle)


@implements(np.nansum)
def _nansum(x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return np.sum(np.where(np.isnan(x), 0, x), axis, keepdims=keepdims)


@implements(np.nanmean)
def _nanmean(x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    present = np.sum(~np.isnan(x), axis, np.result_type(x, 1.0), keepdims=keepdims)
    return _nansum(x, axis, keepdims=keepdims) / present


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
