"""Functions that make a new array from the elements of others."""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd_mini.core.arrays import Value, abstract
from autograd_mini.core.tensor import array_of, as_tensor
from autograd_mini.ops.numpy_api.dispatch import implements
from autograd_mini.ops.numpy_api.indexing import as_index
from autograd_mini.ops.numpy_api.shapes import as_shape, at_least, laid_out
from autograd_mini.ops.primitives.indexing import argsort, gather, scatter, update_slice
from autograd_mini.ops.primitives.shapes import along, concatenate, reshape


@implements(np.concatenate)
def _concatenate(parts: Value, axis: int | None = 0, *, dtype: Any = None) -> Value:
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
def _stack(parts: Value, axis: int = 0, *, dtype: Any = None) -> Value:
    if len(shapes := dict.fromkeys(map(np.shape, parts))) > 1:
        raise ValueError(f"stack cannot take shapes {' and '.join(map(str, shapes))}")
    shape = np.expand_dims(np.broadcast_to(0, next(iter(shapes))), axis).shape
    items = map(as_tensor, parts)
    return _concatenate([reshape(item, shape=shape) for item in items], axis, dtype=dtype)


@implements(np.hstack)
def _hstack(parts: Value) -> Value:
    return _concatenate([at_least(part, 1) for part in parts], int(np.ndim(parts[0]) > 1))


@implements(np.vstack)
def _vstack(parts: Value) -> Value:
    return _concatenate([at_least(part, 2) for part in parts])


@implements(np.column_stack)
def _column_stack(parts: Value) -> Value:
    return _concatenate([p if np.ndim(p) > 1 else np.reshape(p, (-1, 1)) for p in parts], 1)


@implements(np.tile, order="C")
def _tile(x: Value, reps: Any) -> Value:
    x = at_least(x, len(as_shape(reps)))
    pairs = list(zip((1,) * (x.ndim - len(as_shape(reps))) + as_shape(reps), x.shape, strict=True))
    spaced = x.reshape([size for _, n in pairs for size in (1, n)])
    return np.broadcast_to(spaced, sum(pairs, ())).reshape([math.prod(pair) for pair in pairs])


@implements(np.append)
def _append(x: Value, values: Value, axis: int | None = None) -> Value:
    return np.concatenate([x, values], axis)


@implements(np.take, order="C")
def _take(x: Value, indices: Value, axis: int | None = None) -> Value:
    x = np.ravel(x) if axis is None else x
    x = as_tensor(x)
    if getattr(indices := as_index(indices), "dtype", None) == np.bool_:
        indices = indices.astype(np.intp)  # here NumPy reads no mask, but 0 and 1
    return x[along(normalize_axis_index(axis or 0, x.ndim), indices)]


@implements(np.take_along_axis)
def _take_along_axis(x: Value, indices: Value, axis: int | None = -1) -> Value:
    x = np.ravel(x) if axis is None else x
    if np.ndim(indices) != x.ndim:
        raise ValueError(f"take_along_axis cannot take shapes {x.shape} and {np.shape(indices)}")
    key = list(np.indices(x.shape, sparse=True))
    key[axis or 0] = indices
    return gather(x, *key)


@implements(np.argsort)
def _argsort(x: Value, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Value:
    return argsort(x, axis=axis, kind="stable" if stable else kind)


@implements(np.sort)
def _sort(x: Value, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Value:
    ordered = _take_along_axis(x, argsort(x, axis=axis, kind="stable"), axis)
    return ordered if axis is None else laid_out(ordered, array_of(x))


def reindex(x: Value, axis: int | None, arrange: Any) -> Value:
    """Do to one axis what a NumPy function does to the positions along it."""
    return _take(x, arrange(np.arange(np.size(x, axis))), axis)


@implements(np.repeat, order="C")
def _repeat(x: Value, repeats: Any, axis: int | None = None) -> Value:
    return reindex(x, axis, lambda positions: np.repeat(positions, repeats))


@implements(np.roll)
def _roll(x: Value, shift: Any, axis: Any = None) -> Value:
    out = x
    for by, over in np.broadcast(shift, axis):
        out = reindex(out, over, partial(np.roll, shift=by)).reshape(x.shape)
    return out.copy() if axis is None else laid_out(out, array_of(x))


@implements(np.diff, as_is=True)
def _diff(x: Value, n: int = 1, axis: int = -1) -> Value:
    axis = normalize_axis_index(axis, x.ndim)
    for _ in range(n):
        x = x[along(axis, slice(1, None))] - x[along(axis, slice(-1))]
    return x


@implements(np.pad)
def pad(x: Value, pad_width: Any, mode: str = "constant", constant_values: Value = 0) -> Value:
    if np.asarray(pad_width).dtype.kind not in "iu":
        raise TypeError(f"np.pad on a tensor takes integers or pairs of them, not {pad_width!r}")
    widths: Sequence[Sequence[int]] = np.broadcast_to(pad_width, (x.ndim, 2)).tolist()
    if min(itertools.chain(*widths), default=0) < 0:
        raise ValueError(f"np.pad got a negative width in {pad_width}")
    order = "F" if array_of(x).flags.fnc else "C"
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        for axis, width in enumerate(widths):
            x = _take(x, np.pad(np.arange(x.shape[axis]), width, mode), axis)  # type: ignore[call-overload]
        return x.copy(order)
    if mode != "constant":
        raise TypeError(f"np.pad with mode={mode!r} is not supported on tensors")
    if np.ndim(constant_values):
        constant_values = np.pad(abstract(x), widths, constant_values=constant_values)
    return padded(x, widths, constant_values).copy(order)


def padded(x: Value, widths: Sequence[Sequence[int]], fill: Value) -> Value:
    """In the memory order of `x`."""
    key = tuple(slice(low, low + n) for (low, _), n in zip(widths, x.shape, strict=True))
    shape = tuple(sum(width) + n for width, n in zip(widths, x.shape, strict=True))
    return update_slice(x, np.full_like(x, fill, shape=shape), key=(*key, ...), add=False)


@implements(np.trace)
def _trace(x: Value, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return np.diagonal(x, offset, axis1, axis2).sum(axis=-1)


@implements(np.diag, as_is=True)
def _diag(x: Value, k: int = 0) -> Value:
    if x.ndim not in (1, 2):
        raise ValueError(f"np.diag takes a vector or a matrix, not shape {x.shape}")
    if x.ndim == 2:
        return np.diagonal(x, k)
    steps = np.arange(len(x))
    zeros = np.zeros((len(x) + abs(k),) * 2, x.dtype)
    return scatter(x, zeros, steps + max(-k, 0), steps + max(k, 0), add=True)


@implements(np.tril)
def _tril(x: Value, k: int = 0) -> Value:
    return np.where(np.tril(np.ones(x.shape[-2:], bool), k), x, np.zeros((), x.dtype))


@implements(np.triu)
def _triu(x: Value, k: int = 0) -> Value:
    return np.where(np.triu(np.ones(x.shape[-2:], bool), k), x, np.zeros((), x.dtype))
