"""Reading and writing elements: by slices, and by one integer array for each leading axis."""

from typing import Any

import numpy as np

from autograd_mini.core.arrays import Array, Shape, Value
from autograd_mini.core.backward import Patch
from autograd_mini.core.op import Op, Update

Key = tuple[Any, ...]  # of integers, slices and None, with one Ellipsis


def _update_slice(value: Value, target: Array, key: Key, add: bool) -> Array:
    if add and len(key) == 2 and type(key[0]) is int:  # an element is sooner had than its view
        target[key[0]] += value
    elif add:
        target[key] += value
    else:
        target[key] = value
    return target


def _gather(x: Array, *indices: Value) -> Value:
    is_list = len(indices) == 1 and getattr(indices[0], "ndim", 0) == 1
    if is_list and x.ndim > 1 and x.size and x.flags.c_contiguous and indices[0].dtype.kind == "i":
        return x.take(indices[0], 0)  # which copies rows faster
    return x[indices]


def _scatter(value: Value, target: Array, *indices: Value, add: bool) -> Array:
    if add and len(indices) == 1 and target.ndim > 1 and np.size(value) >= 1024:
        add_rows(target, indices[0], value)
    elif add:
        np.add.at(target, indices, value)
    else:
        target[indices] = value
    return target


def add_rows(target: Array, rows: Array, value: Value) -> None:
    """`np.add.at` is several times faster on single elements of a flat array."""
    count, width = len(target), target[:1].size
    if not (target.flags.c_contiguous and rows.size and -count <= rows.min() <= rows.max() < count):
        return np.add.at(target, rows, value)
    places = rows.astype(np.intp).reshape(-1, 1) * width + np.arange(width)
    value = np.broadcast_to(value, rows.shape + target.shape[1:])
    return np.add.at(target.reshape(-1), places.ravel(), value.ravel())


def overwritten(op: Update, *indices: Value, **params: Any) -> Patch:
    """The gradient for a write's target: what arrives, except where the old elements are gone."""
    return Patch(None if params["add"] else op, (0, *indices), params, of_arriving=True)


def scatter_rule(index: int, grad: Value, out: Value, inputs: list[Value], add: bool) -> Value:
    _, target, *indices = inputs
    if index:
        return overwritten(scatter, *indices, add=add)
    picked = gather(grad, *indices)
    if add or all(np.size(each) == 1 for each in indices):
        return picked
    lasts = is_last(*indices, shape=target.shape[: len(indices)])
    return np.where(lasts.reshape(lasts.shape + (1,) * (picked.ndim - lasts.ndim)), picked, 0)


def _is_last(*indices: Array, shape: Shape) -> Array:
    """Of several writes to one place, the last one stays."""
    places = np.ravel_multi_index(indices, shape, mode="wrap") if all(shape) else indices[0]
    lasts = np.zeros(places.size, bool)
    lasts[-1 - np.unique(places.ravel()[::-1], return_index=True)[1]] = True
    return lasts.reshape(places.shape)


def _partition_order(x: Array, kth: Any, axis: int) -> Array:
    """Where `np.partition` takes each element from. `np.argpartition` may choose another order."""
    ranks = np.partition(x, kth, axis).argsort(axis, stable=True).argsort(axis)
    return np.take_along_axis(x.argsort(axis, stable=True), ranks, axis)


def _check_range(x: Value, size: int, what: str) -> Value:
    if x.size and not 0 <= x.flat[x.argmin()] <= x.flat[x.argmax()] < size:  # sooner than min
        bad = x[(x < 0) | (x >= size)].flat[0]
        raise IndexError(f"{what} {bad} is out of range: it must be from 0 to {size - 1}")
    return x


slice_ = Op(
    "slice",
    lambda x, key: x[key],
    lambda g, out, x, key: Patch(update_slice, (g,), {"key": key, "add": True}),
    kind="view",
)
update_slice: Update = Update(
    "update_slice",
    _update_slice,
    lambda g, out, value, target, key, add: np.copy(g[key]),  # the next rule changes g
    lambda g, out, value, target, **params: overwritten(update_slice, **params),
)
gather = Op(
    "gather",
    _gather,
    lambda i, g, out, inputs: Patch(scatter, (g, *inputs[1:]), {"add": True}),
    kind="gather",
    variadic=True,
)
scatter: Update = Update("scatter", _scatter, scatter_rule, variadic=True)
is_last = Op("is_last", _is_last, None, kind="opaque", variadic=True)
argsort = Op("argsort", np.argsort, None, kind="opaque")
searchsorted = Op("searchsorted", np.searchsorted, None, None, kind="opaque")
partition_order = Op("partition_order", _partition_order, None, kind="opaque")
# For labels and token ids, where -1 is a mistake and not "the last".
check_range = Op("check_range", _check_range, None, kind="elementwise")
