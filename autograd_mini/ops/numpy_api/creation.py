"""New tensors: to fill, from lists, and as ranges and grids."""

import operator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd_mini.core.arrays import NUMBERS, Value
from autograd_mini.core.tensor import Tensor, adopt, array_of, as_tensor, lists_tensors
from autograd_mini.ops.numpy_api.dispatch import NotCovered, implements
from autograd_mini.ops.numpy_api.reductions import inexact
from autograd_mini.ops.numpy_api.shapes import at_least


@implements(np.full_like, as_is=True)
def _full_like(
    x: Tensor, fill_value: Value, dtype: Any = None, order: Any = "K", *, shape: Any = None
) -> Tensor:
    if type(fill_value) in NUMBERS:
        return adopt(np.full_like(array_of(x), fill_value, dtype, order, shape=shape))
    out = _full_like(x, 0, dtype, order, shape=shape)
    out[...] = fill_value
    return out


def filled(
    number: int, x: Tensor, dtype: Any = None, order: Any = "K", *, shape: Any = None
) -> Tensor:
    return _full_like(x, number, dtype, order, shape=shape)


implements(np.zeros_like, np.empty_like, as_is=True)(partial(filled, 0))
implements(np.ones_like, as_is=True)(partial(filled, 1))


@implements(np.full, as_is=True)
def _full(shape: Any, fill_value: Value, dtype: Any = None, order: Any = "C") -> Tensor:
    return _full_like(as_tensor(fill_value), fill_value, dtype, order, shape=shape)


@implements(np.asarray, np.asanyarray, as_is=True, sequences=True)
def _asarray(data: Value, dtype: Any = None) -> Value:
    if lists_tensors(data):
        data = np.stack([_asarray(item, dtype) for item in data])
    tensor = data if isinstance(data, Tensor) else Tensor(data, dtype=dtype)
    return tensor.astype(dtype or tensor.dtype, copy=False)


@implements(np.array, as_is=True, sequences=True)
def array(nested: ArrayLike | list[Any], dtype: DTypeLike | None = None, ndmin: int = 0) -> Tensor:
    """`np.array` for nested lists that hold tensors, which stay in the graph."""
    return as_tensor(at_least(_asarray(nested, dtype), ndmin)).copy("K")


@implements(np.linspace)
def _linspace(
    start: Value,
    stop: Value,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Value:
    start, stop = (x if type(x) in NUMBERS else inexact(as_tensor(x)) for x in (start, stop))
    step = (stop - start) / max(num - endpoint, 1)
    counts = np.arange(operator.index(num), dtype=step.dtype).reshape(-1, *[1] * step.ndim)
    points = counts * step + start
    points = np.where(counts == num - 1, stop, points) if endpoint and num > 1 else points
    if dtype is not None:
        points = (np.floor(points) if np.issubdtype(dtype, np.integer) else points).astype(dtype)
    points = np.moveaxis(points.copy(), 0, axis)
    return (points, step if num > endpoint else np.nan) if retstep else points


@implements(np.logspace)
def _logspace(
    start: Value, stop: Value, num: int = 50, endpoint: bool = True, base: Value = 10.0
) -> Value:
    return np.power(base, np.linspace(start + 0 * base, stop, num, endpoint))


@implements(np.geomspace)
def _geomspace(start: Value, stop: Value, num: int = 50, endpoint: bool = True) -> Value:
    return np.exp(np.linspace(0, np.log(np.divide(stop, start)), num, endpoint)) * start


@implements(np.meshgrid)
def _meshgrid(*axes: Value, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Value:
    if not copy:
        raise NotCovered("copy=False")
    tensors = [as_tensor(each).ravel() for each in axes]
    models = np.meshgrid(*(np.empty(x.size) for x in tensors), sparse=True, indexing=indexing)  # type: ignore[call-overload]
    grids = [x.reshape(model.shape) for x, model in zip(tensors, models, strict=True)]
    return tuple(grid.copy() for grid in (grids if sparse else np.broadcast_arrays(*grids)))


@implements(np.vander, order="C")
def _vander(x: Value, N: int | None = None, increasing: bool = False) -> Value:
    powers = np.arange(len(x) if N is None else N)
    return x[:, None] ** (powers if increasing else powers[::-1])
