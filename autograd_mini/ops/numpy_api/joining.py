"""Functions that make one array of several."""

import itertools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd_mini.core.arrays import Value
from autograd_mini.core.tensor import as_value, lists_tensors
from autograd_mini.core.trees import leaves, with_leaves
from autograd_mini.ops.numpy_api.dispatch import implements, plain
from autograd_mini.ops.numpy_api.rearranging import arranged
from autograd_mini.ops.numpy_api.shapes import at_least
from autograd_mini.ops.primitives.indexing import check_range
from autograd_mini.ops.primitives.shapes import concatenate, reshape


def each_an_array(parts: Value) -> list[Value]:
    return [as_value(part) if lists_tensors(part) else part for part in parts]


@implements(np.concatenate, sequences=True)
def _concatenate(parts: Value, axis: int | None = 0, *, dtype: Any = None) -> Value:
    if dtype is not None:
        return _concatenate(parts, axis).astype(dtype, copy=False)
    parts = each_an_array(parts)
    if axis is None:
        parts, axis = [np.ravel(part) for part in parts], 0
    shapes = [np.shape(part) for part in parts]
    if len({len(shape) for shape in shapes}) > 1:
        raise ValueError(f"concatenate cannot take shapes {' and '.join(map(str, shapes))}")
    axis = normalize_axis_index(axis, len(shapes[0]))
    edges = (0, *itertools.accumulate(shape[axis] for shape in shapes))
    return concatenate(*parts, axis=axis, edges=edges)


@implements(np.stack, sequences=True)
def _stack(parts: Value, axis: int = 0, *, dtype: Any = None) -> Value:
    parts = each_an_array(parts)
    if len(shapes := dict.fromkeys(map(np.shape, parts))) > 1:
        raise ValueError(f"stack cannot take shapes {' and '.join(map(str, shapes))}")
    (each,) = shapes
    axis = normalize_axis_index(axis, len(each) + 1)
    shape = (*each[:axis], 1, *each[axis:])
    items = map(as_value, parts)
    return _concatenate([reshape(item, shape=shape) for item in items], axis, dtype=dtype)


@implements(np.hstack, sequences=True)
def _hstack(parts: Value, *, dtype: Any = None) -> Value:
    parts = [at_least(part, 1) for part in each_an_array(parts)]
    return _concatenate(parts, int(np.ndim(parts[0]) > 1), dtype=dtype)


@implements(np.vstack, sequences=True)
def _vstack(parts: Value, *, dtype: Any = None) -> Value:
    return _concatenate([at_least(part, 2) for part in each_an_array(parts)], dtype=dtype)


@implements(np.dstack, sequences=True)
def _dstack(parts: Value) -> Value:
    return _concatenate([np.atleast_3d(part) for part in each_an_array(parts)], 2)


@implements(np.column_stack, sequences=True)
def _column_stack(parts: Value) -> Value:
    parts = each_an_array(parts)
    return _concatenate([p if np.ndim(p) > 1 else np.reshape(p, (-1, 1)) for p in parts], 1)


@implements(np.block, sequences=True)
def _block(blocks: Value) -> Value:
    return arranged(lambda *places: np.block(with_leaves(blocks, list(places))), *leaves(blocks))


@implements(np.insert)
def _insert(x: Value, obj: Any, values: Value, axis: int | None = None) -> Value:
    x = as_value(x)
    values = as_value(values).astype(x.dtype, copy=False)
    return arranged(lambda old, new: np.insert(old, plain(obj), new, axis), x, values)


@implements(np.select, sequences=True, order="C")
def _select(conditions: Value, choices: Value, default: Value = 0) -> Value:
    for condition, choice in reversed(list(zip(conditions, each_an_array(choices), strict=True))):
        default = np.where(condition, choice, default)
    return default


@implements(np.choose, sequences=True, order="C")
def _choose(index: Value, choices: Value) -> Value:
    index, *choices = np.broadcast_arrays(index, *each_an_array(choices))
    index = check_range(as_value(index).astype(np.intp), size=len(choices), what="the choice")
    return np.take_along_axis(as_value(np.stack(choices)), index[None], 0)[0]


@implements(np.append)
def _append(x: Value, values: Value, axis: int | None = None) -> Value:
    return np.concatenate([x, values], axis)
