"""Ops that rearrange elements, and NumPy's questions about a tensor's form."""

import functools
import itertools
import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from autograd_mini.core.dispatch import REGISTRY, implements, map_nested
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor, plain


@functools.cache
def inverse(permutation: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(range(len(permutation)), key=permutation.__getitem__))


copy = Op("copy", lambda x: x, lambda g, out, x: g, kind="view")
reshape = Op(
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda g, out, x, shape: g.reshape(x.shape),
    kind="view",
)
transpose = Op(
    "transpose",
    lambda x, axes: x.transpose(axes),
    lambda g, out, x, axes: g.transpose(inverse(axes)),
    kind="view",
)
# The engine sums over broadcast axes, which is all that this rule would have to do.
broadcast = Op("broadcast_to", np.broadcast_to, lambda g, out, x, shape: g, kind="view")
concatenate = Op(
    "concatenate",
    lambda *parts, axis, edges: np.concatenate(parts, axis),
    lambda i, g, out, *parts, axis, edges: g[along(axis, slice(edges[i], edges[i + 1]))],
    kind="join",
    variadic=True,
)


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The key that applies `index` to one axis."""
    return (slice(None),) * axis + (index,)


def hollow(item: Any) -> Any:
    """An array of a tensor's shape and dtype that takes no memory: NumPy can work out shapes."""
    if not isinstance(item, Tensor):
        return item
    return np.broadcast_to(np.zeros((), item.dtype), item.shape)


def as_shape(shape: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))


@implements(np.copy)
def _copy(x: Any) -> Any:
    return copy(x)


@implements(np.reshape)
def _reshape(x: Any, shape: Any) -> Any:
    return reshape(x, shape=as_shape(shape))


@implements(np.ravel)
def _ravel(x: Any) -> Any:
    return reshape(x, shape=(x.size,))


@implements(np.squeeze)
def _squeeze(x: Any, axis: Any = None) -> Any:
    return reshape(x, shape=np.squeeze(hollow(x), axis).shape)


@implements(np.expand_dims)
def _expand_dims(x: Any, axis: Any) -> Any:
    return reshape(x, shape=np.expand_dims(hollow(x), axis).shape)


@implements(np.transpose)
def _transpose(x: Any, axes: Any = None) -> Any:
    axes = range(x.ndim - 1, -1, -1) if axes is None else normalize_axis_tuple(axes, x.ndim)
    return transpose(x, axes=tuple(axes))


@implements(np.swapaxes)
def _swapaxes(x: Any, axis1: int, axis2: int) -> Any:
    axes = list(range(x.ndim))
    first, second = normalize_axis_tuple((axis1, axis2), x.ndim, allow_duplicate=True)
    axes[first], axes[second] = second, first
    return transpose(x, axes=tuple(axes))


@implements(np.moveaxis)
def _moveaxis(x: Any, source: Any, destination: Any) -> Any:
    # NumPy moves the axes of an empty array whose sizes are the axes' numbers.
    return transpose(x, axes=np.moveaxis(np.empty(range(x.ndim)), source, destination).shape)


@implements(np.broadcast_to)
def _broadcast_to(x: Any, shape: Any) -> Any:
    return broadcast(x, shape=as_shape(shape))


@implements(np.concatenate)
def _concatenate(parts: Any, axis: int | None = 0, *, dtype: Any = None) -> Any:
    if dtype is not None:
        return _concatenate(parts, axis).astype(dtype, copy=False)
    if axis is None:
        parts, axis = [np.ravel(part) for part in parts], 0
    shapes = [np.shape(part) for part in parts]
    if len({len(shape) for shape in shapes}) > 1:
        raise ValueError(f"concatenate cannot take shapes {' and '.join(map(str, shapes))}")
    axis = normalize_axis_index(axis, len(shapes[0]))
    edges = (0, *itertools.accumulate(shape[axis] for shape in shapes))
    return concatenate(*parts, axis=axis, edges=edges)


@implements(np.stack)
def _stack(parts: Any, axis: int = 0, *, dtype: Any = None) -> Any:
    if len(shapes := dict.fromkeys(map(np.shape, parts))) > 1:
        raise ValueError(f"stack cannot take shapes {' and '.join(map(str, shapes))}")
    return _concatenate([np.expand_dims(part, axis) for part in parts], axis, dtype=dtype)


def at_least(x: Any, ndim: int) -> Any:
    return x if np.ndim(x) >= ndim else np.reshape(x, (1,) * (ndim - np.ndim(x)) + np.shape(x))


@implements(np.hstack)
def _hstack(parts: Any) -> Any:
    return _concatenate([at_least(part, 1) for part in parts], int(np.ndim(parts[0]) > 1))


@implements(np.vstack)
def _vstack(parts: Any) -> Any:
    return _concatenate([at_least(part, 2) for part in parts])


@implements(np.column_stack)
def _column_stack(parts: Any) -> Any:
    return _concatenate([p if np.ndim(p) > 1 else np.reshape(p, (-1, 1)) for p in parts], 1)


@implements(np.tile)
def _tile(x: Any, reps: Any) -> Any:
    x = at_least(x, len(as_shape(reps)))
    pairs = list(zip((1,) * (x.ndim - len(as_shape(reps))) + as_shape(reps), x.shape, strict=True))
    spaced = x.reshape([size for _, n in pairs for size in (1, n)])
    return _broadcast_to(spaced, sum(pairs, ())).reshape([math.prod(pair) for pair in pairs])


def answer_without_gradient(function: Any, view: Any) -> None:
    REGISTRY[function] = lambda *args, **options: function(
        *map_nested(view, args), **map_nested(view, options)
    )


REGISTRY[np.atleast_1d] = lambda x: at_least(x, 1)
REGISTRY[np.atleast_2d] = lambda x: at_least(x, 2)
REGISTRY[np.full_like] = lambda x, fill_value, dtype=None: (
    np.zeros(x.shape, dtype or x.dtype) + fill_value
).astype(dtype or x.dtype)
for about_form in (
    *(np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj),
    *(np.zeros_like, np.ones_like, np.empty_like),
):
    answer_without_gradient(about_form, hollow)
for about_order in (
    *(np.nonzero, np.argsort, np.argwhere, np.flatnonzero, np.searchsorted, np.count_nonzero),
    *(np.isin, np.allclose, np.isclose, np.array_equal),
):
    answer_without_gradient(about_order, plain)
