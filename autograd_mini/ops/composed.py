"""NumPy functions that are a few lines of other NumPy functions, and so need no rule."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd_mini.core.dispatch import REGISTRY, implements
from autograd_mini.ops.shapes import along


@implements(np.average)
def _average(x: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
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
def _median(x: Any, axis: int | None = None) -> Any:
    ordered = np.moveaxis(np.sort(x, axis), operator.index(axis or 0), 0)
    middle = ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1].mean(0)
    return np.where(np.isnan(ordered[-1]), ordered[-1], middle)


@implements(np.cumprod)
def _cumprod(x: Any, axis: int | None = None) -> Any:
    """Each round doubles the reach of every product. Nothing is divided, so zeros are right."""
    x = np.moveaxis(x.ravel() if axis is None else x, axis or 0, 0)
    x, reach = x.astype(np.cumprod(np.ones(1, x.dtype)).dtype), 1
    while reach < len(x):
        x, reach = np.concatenate([x[:reach], x[reach:] * x[:-reach]]), 2 * reach
    return np.moveaxis(x, 0, axis or 0)


@implements(np.nansum)
def _nansum(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(np.where(np.isnan(x), 0, x), axis, keepdims=keepdims)


@implements(np.nanmean)
def _nanmean(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    present = np.sum(~np.isnan(x), axis, np.result_type(x, 1.0), keepdims=keepdims)
    return _nansum(x, axis, keepdims=keepdims) / present


@implements(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    if x is not None:
        dx = np.diff(x if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))
    y = np.moveaxis(y, axis, -1)
    return np.sum(dx * (y[..., 1:] + y[..., :-1]) / 2, axis=-1)


@implements(np.polyval)
def _polyval(coefficients: Any, x: Any) -> Any:
    coefficients, x = (v if hasattr(v, "dtype") else np.asarray(v) for v in (coefficients, x))
    return functools.reduce(lambda total, c: total * x + c, coefficients, np.zeros_like(x))


@implements(np.cross)
def _cross(a: Any, b: Any) -> Any:
    if np.shape(a)[-1:] != (3,) or np.shape(b)[-1:] != (3,):
        raise ValueError(f"cross cannot take shapes {np.shape(a)} and {np.shape(b)}")
    return np.roll(a, -1, -1) * np.roll(b, 1, -1) - np.roll(a, 1, -1) * np.roll(b, -1, -1)


@implements(np.append)
def _append(x: Any, values: Any, axis: int | None = None) -> Any:
    return np.concatenate([x, values], axis)


@implements(np.unstack)
def _unstack(x: Any, *, axis: int = 0) -> tuple[Any, ...]:
    axis = normalize_axis_index(axis, x.ndim)
    return tuple(x[along(axis, index)] for index in range(x.shape[axis]))


@implements(np.broadcast_arrays)
def _broadcast_arrays(*items: Any) -> tuple[Any, ...]:
    shape = np.broadcast_shapes(*map(np.shape, items))
    return tuple(np.broadcast_to(item, shape) for item in items)


@implements(np.linalg.det)
def _det(a: Any) -> Any:
    sign, log_size = np.linalg.slogdet(a)
    return sign * np.exp(log_size)


REGISTRY[np.ptp] = lambda x, axis=None, *, keepdims=False: (
    x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims)
)
REGISTRY[np.vdot] = lambda a, b: np.ravel(a) @ np.ravel(b)
REGISTRY[np.matrix_transpose] = lambda x: x.mT
REGISTRY[np.add, "reduce"] = functools.partial(np.sum, axis=0)
REGISTRY[np.multiply, "reduce"] = functools.partial(np.prod, axis=0)
REGISTRY[np.maximum, "reduce"] = functools.partial(np.max, axis=0)
REGISTRY[np.minimum, "reduce"] = functools.partial(np.min, axis=0)
