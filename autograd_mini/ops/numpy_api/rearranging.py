"""Functions that make a new array from the elements of others."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd_mini.core.arrays import Array, Value, abstract
from autograd_mini.core.tensor import array_of, as_tensor
from autograd_mini.ops.numpy_api.dispatch import NotCovered, implements, plain
from autograd_mini.ops.numpy_api.indexing import as_index
from autograd_mini.ops.numpy_api.shapes import as_shape, at_least, laid_out
from autograd_mini.ops.primitives.indexing import (
    argsort,
    gather,
    partition_order,
    scatter,
    update_slice,
)
from autograd_mini.ops.primitives.shapes import along


def arranged(arrange: Callable[..., Array], *sources: Value) -> Value:
    """What a function that only moves elements does, seen on their numbers. 0 stands for zero."""
    tensors, places, start = list(map(as_tensor, sources)), [], 1
    for x in tensors:
        places.append(np.empty_like(array_of(x), np.intp))
        places[-1][...] = np.arange(start, start := start + x.size).reshape(x.shape)
    model = np.asarray(arrange(*places))
    return laid_out(gather(np.concatenate([False, *tensors], axis=None), model), model)


implements(np.resize)(lambda x, new_shape: arranged(partial(np.resize, new_shape=new_shape), x))
implements(np.diagflat)(lambda x, k=0: arranged(partial(np.diagflat, k=k), x))
implements(np.extract)(lambda condition, x: arranged(partial(np.extract, plain(condition)), x))


@implements(np.delete)
def _delete(x: Value, obj: Any, axis: int | None = None) -> Value:
    return arranged(lambda places: np.delete(places, plain(obj), axis), x)


@implements(np.compress)
def _compress(condition: Value, x: Value, axis: int | None = None) -> Value:
    return arranged(lambda places: np.compress(plain(condition), places, axis), x)


@implements(np.unique)
def _unique(
    x: Value,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> Value:
    _, firsts, *others = np.unique(plain(x), True, return_inverse, return_counts, axis)  # type: ignore[call-overload]
    extras = [firsts] * return_index + others
    return (_take(x, firsts, axis), *extras) if extras else _take(x, firsts, axis)


@implements(np.apply_along_axis, sequences=True)
def _apply_along_axis(f: Any, axis: int, x: Value, *args: Any, **options: Any) -> Value:
    rows, axis = np.moveaxis(x, axis, -1), normalize_axis_index(axis, x.ndim)
    results: Value = as_tensor(
        [f(rows[at], *args, **options) for at in np.ndindex(rows.shape[:-1])]
    )
    new = range(results.ndim - 1)
    whole = results.reshape(rows.shape[:-1] + results.shape[1:])
    return np.moveaxis(whole, [x.ndim - 1 + n for n in new], [axis + n for n in new])


@implements(np.tile, order="C")
def _tile(x: Value, reps: Any) -> Value:
    x = at_least(x, len(as_shape(reps)))
    pairs = list(zip((1,) * (x.ndim - len(as_shape(reps))) + as_shape(reps), x.shape, strict=True))
    spaced = x.reshape([size for _, n in pairs for size in (1, n)])
    return np.broadcast_to(spaced, sum(pairs, ())).reshape([math.prod(pair) for pair in pairs])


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


def _top_k(x: Value, k: int, *, axis: Any = -1, mode: str = "largest", sorted: bool = True) -> Any:
    x, axis = (np.ravel(x), 0) if axis is None else (x, axis)
    if mode not in ("largest", "smallest") or not 0 <= k <= x.shape[axis]:
        raise ValueError(f"top_k cannot take the {k} {mode} along axis {axis} of shape {x.shape}")
    keys = x if mode == "smallest" else ~x if x.dtype.kind in "iub" else -x  # NaN stays last
    indices = np.take(argsort(keys, axis=axis, kind="stable"), np.arange(k), axis)
    return np.take_along_axis(x, indices, axis), indices


if hasattr(np, "top_k"):  # in the newest NumPy
    implements(np.top_k, as_is=True)(_top_k)


@implements(np.partition)
def _partition(x: Value, kth: Any, axis: int | None = -1) -> Value:
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    order = partition_order(x, kth=tuple(np.ravel(kth).tolist()), axis=axis)
    return laid_out(_take_along_axis(x, order, axis), array_of(x))


def reindex(x: Value, axis: int | None, arrange: Any) -> Value:
    """Do to one axis what a NumPy function does to the positions along it."""
    return _take(x, arrange(np.arange(np.size(x, axis))), axis)


@implements(np.repeat, order="C")
def _repeat(x: Value, repeats: Any, axis: int | None = None) -> Value:
    return reindex(x, axis, lambda positions: np.repeat(positions, plain(repeats)))


@implements(np.roll)
def _roll(x: Value, shift: Any, axis: Any = None) -> Value:
    out = x
    for by, over in np.broadcast(shift, axis):
        out = reindex(out, over, partial(np.roll, shift=by)).reshape(x.shape)
    return out.copy() if axis is None else laid_out(out, array_of(x))


@implements(np.pad)
def pad(x: Value, pad_width: Any, mode: str = "constant", constant_values: Value = 0) -> Value:
    if np.asarray(pad_width).dtype.kind not in "iu":
        raise NotCovered(f"pad_width={pad_width!r}")
    widths: Sequence[Sequence[int]] = np.broadcast_to(pad_width, (x.ndim, 2)).tolist()
    if min(itertools.chain(*widths), default=0) < 0:
        raise ValueError(f"np.pad got a negative width in {pad_width}")
    order = "F" if array_of(x).flags.fnc else "C"
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        for axis, width in enumerate(widths):
            x = _take(x, np.pad(np.arange(x.shape[axis]), width, mode), axis)  # type: ignore[call-overload]
        return x.copy(order)
    if mode != "constant":
        raise NotCovered(f"mode={mode!r}")
    if np.ndim(constant_values):
        constant_values = np.pad(abstract(x), widths, constant_values=constant_values)
    return padded(x, widths, constant_values).copy(order)


def padded(x: Value, widths: Sequence[Sequence[int]], fill: Value) -> Value:
    """In the memory order of `x`."""
    key = tuple(slice(low, low + n) for (low, _), n in zip(widths, x.shape, strict=True))
    shape = tuple(sum(width) + n for width, n in zip(widths, x.shape, strict=True))
    whole = np.full_like(x, fill, shape=shape)
    update = update_slice.modify if type(whole) is np.ndarray else update_slice
    return update(x, whole, key=(*key, ...), add=False)


@implements(np.trace)
def _trace(x: Value, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Value:
    return np.diagonal(x, offset, axis1, axis2).sum(-1, dtype)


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
