"""Functions that give views, as they do in NumPy."""

import operator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from autograd_mini.core.arrays import Array, Shape, Value, abstract
from autograd_mini.core.tensor import Tensor, array_of
from autograd_mini.core.views import positions, take_view, view_of
from autograd_mini.ops.numpy_api.dispatch import alias, implements
from autograd_mini.ops.numpy_api.indexing import parsed, pick
from autograd_mini.ops.primitives.shapes import along, broadcast, copy, inverse, reshape, transpose


def as_shape(shape: Any) -> Shape:
    return tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))


def layout(x: Tensor) -> Array:
    """An array whose strides are those that NumPy's `x` would have."""
    view = view_of(x)
    if view is None or np.may_share_memory(array_of(x), array_of(view.base)):
        return array_of(x)
    return places if type(places := positions(x)) is np.ndarray else array_of(x)


def is_fortran(x: Tensor, order: str | None) -> bool:
    if order not in (None, "C", "F", "A"):
        raise ValueError(f"order must be 'C', 'F' or 'A' here, not {order!r}")
    return order == "F" or (order == "A" and layout(x).flags.fnc)


def laid_out(x: Value, model: Array) -> Value:
    """`x` with its axes in the memory order of the model's. Which reshapes copy depends on it."""
    order = sorted(range(model.ndim), key=lambda axis: -abs(model.strides[axis]))
    if array_of(x).transpose(order).flags.c_contiguous:
        return x
    return transpose(copy(transpose(x, axes=tuple(order)), order="C"), axes=inverse(tuple(order)))


@implements(np.copy, as_is=True)
def _copy(x: Tensor, order: str = "K") -> Value:
    return copy(x, order=order)


@implements(np.reshape, as_is=True)
def _reshape(x: Tensor, shape: Any, order: str = "C") -> Value:
    shape = as_shape(shape)
    if order != "C" and is_fortran(x, order):
        return _reshape(x.T, shape[::-1]).T
    take, strided = partial(reshape, shape=shape), layout(x)
    if not strided.flags.c_contiguous:
        try:
            strided.reshape(shape, copy=False)
        except ValueError:
            return take(x)
    return take_view(x, take)


@implements(np.ravel, as_is=True)
def _ravel(x: Tensor, order: str = "C") -> Value:
    x = x.T if is_fortran(x, order) else x
    return _reshape(x if layout(x).flags.c_contiguous else copy(x, order="C"), x.size)


@implements(np.squeeze, as_is=True)
def _squeeze(x: Tensor, axis: Any = None) -> Value:
    return take_view(x, partial(reshape, shape=np.squeeze(abstract(x), axis).shape))


@implements(np.expand_dims, as_is=True)
def _expand_dims(x: Tensor, axis: Any) -> Value:
    return take_view(x, partial(reshape, shape=np.expand_dims(abstract(x), axis).shape))


def at_least(x: Value, ndim: int) -> Value:
    return x if np.ndim(x) >= ndim else np.reshape(x, (1,) * (ndim - np.ndim(x)) + np.shape(x))


def each_at_least(ndim: int, *items: Value) -> Value:
    def raised(x: Value) -> Value:
        x = x if isinstance(x, Tensor) else np.asarray(x)
        return at_least(x, ndim) if ndim < 3 or x.ndim > 2 else at_least(x, 2)[..., None]

    return raised(*items) if len(items) == 1 else tuple(map(raised, items))


for ndim, function in enumerate((np.atleast_1d, np.atleast_2d, np.atleast_3d), 1):
    alias(function, partial(each_at_least, ndim))


@implements(np.transpose, as_is=True)
def _transpose(x: Tensor, axes: Any = None) -> Value:
    axes = range(x.ndim - 1, -1, -1) if axes is None else normalize_axis_tuple(axes, x.ndim)
    return take_view(x, partial(transpose, axes=tuple(axes)))


@implements(np.swapaxes, as_is=True)
def _swapaxes(x: Tensor, axis1: int, axis2: int) -> Value:
    axes = list(range(x.ndim))
    first, second = normalize_axis_tuple((axis1, axis2), x.ndim, allow_duplicate=True)
    axes[first], axes[second] = second, first
    return take_view(x, partial(transpose, axes=tuple(axes)))


@implements(np.matrix_transpose, as_is=True)
def _matrix_transpose(x: Tensor) -> Value:
    return x.mT


@implements(np.moveaxis, as_is=True)
def _moveaxis(x: Tensor, source: Any, destination: Any) -> Value:
    # NumPy moves the axes of an empty array whose sizes are the axes' numbers.
    axes = np.moveaxis(np.empty(range(x.ndim)), source, destination).shape
    return take_view(x, partial(transpose, axes=axes))


@implements(np.rollaxis, as_is=True)
def _rollaxis(x: Tensor, axis: int, start: int = 0) -> Value:
    return _transpose(x, np.rollaxis(np.empty(range(x.ndim)), axis, start).shape)


@implements(np.broadcast_to, as_is=True)
def _broadcast_to(x: Tensor, shape: Any) -> Value:
    return take_view(x, partial(broadcast, shape=as_shape(shape)), writable=False)


@implements(np.broadcast_arrays, as_is=True)
def _broadcast_arrays(*items: Value) -> tuple[Value, ...]:
    shape = np.broadcast_shapes(*map(np.shape, items))
    return tuple(x if getattr(x, "shape", 0) == shape else np.broadcast_to(x, shape) for x in items)


@implements(np.flip, as_is=True)
def _flip(x: Tensor, axis: Any = None) -> Value:
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if a in axes else 1) for a in range(x.ndim))]


alias(np.flipud, lambda x: _flip(x, 0))
alias(np.fliplr, lambda x: _flip(x, 1))


@implements(np.rot90, as_is=True)
def _rot90(x: Tensor, k: int = 1, axes: Any = (0, 1)) -> Value:
    first, second = normalize_axis_tuple(axes, x.ndim)
    turned = _flip(x, ((), second, (first, second), first)[k % 4])
    return _swapaxes(turned, first, second) if k % 2 else turned


@implements(sliding_window_view, as_is=True)
def _sliding_window_view(x: Tensor, window_shape: Any, axis: Any = None) -> Value:
    key = [sliding_window_view(each, window_shape, axis) for each in np.indices(x.shape)]
    return take_view(x, partial(pick, parts=parsed(tuple(key))), writable=False)


@implements(np.diagonal, as_is=True)
def _diagonal(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    x = _moveaxis(x, (axis1, axis2), (-2, -1))
    row, column = max(-offset, 0), max(offset, 0)
    steps = np.arange(max(min(x.shape[-2] - row, x.shape[-1] - column), 0))
    key = parsed((..., steps + row, steps + column))
    return take_view(x, partial(pick, parts=key), writable=False)


@implements(np.unstack, as_is=True)
def _unstack(x: Tensor, *, axis: int = 0) -> tuple[Value, ...]:
    axis = normalize_axis_index(axis, x.ndim)
    return tuple(x[along(axis, index)] for index in range(x.shape[axis]))


def pieces(split: Any, x: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    axis = normalize_axis_index(axis, x.ndim)
    runs = split(np.arange(x.shape[axis]), indices_or_sections)
    return [x[along(axis, slice(run[0], run[-1] + 1) if len(run) else slice(0))] for run in runs]


for split in (np.split, np.array_split):
    implements(split, as_is=True)(partial(pieces, split))
alias(np.hsplit, lambda x, indices_or_sections: np.split(x, indices_or_sections, int(x.ndim > 1)))
alias(np.vsplit, lambda x, indices_or_sections: np.split(x, indices_or_sections, 0))
alias(np.dsplit, lambda x, indices_or_sections: np.split(x, indices_or_sections, 2))
