"""Indexing, as two adjoint pairs: slice and unslice, gather and scatter-add."""

import itertools
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from autograd_mini.core.dispatch import implements
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor
from autograd_mini.ops.shapes import along, hollow


def _unslice(x: Any, key: tuple[Any, ...], shape: tuple[int, ...]) -> Any:
    out = np.zeros_like(x, shape=shape)  # in the memory order of x
    out[key] = x
    return out


def _scatter_add(x: Any, *indices: Any, shape: tuple[int, ...]) -> Any:
    out = np.zeros(shape, x.dtype)
    np.add.at(out, indices, x)
    return out


def _check_range(x: Any, size: int, what: str) -> Any:
    if x.size and not 0 <= x.min() <= x.max() < size:
        bad = x[(x < 0) | (x >= size)].flat[0]
        raise IndexError(f"{what} {bad} is out of range: it must be from 0 to {size - 1}")
    return x


slice_: Op = Op(
    "slice",
    lambda x, key: x[key],
    lambda g, out, x, key: unslice(g, key=key, shape=x.shape),
    kind="view",
)
unslice: Op = Op(
    "unslice", _unslice, lambda g, out, x, key, shape: slice_(g, key=key), kind="unview"
)
# These two take one integer array for each of the leading axes.
gather: Op = Op(
    "gather",
    lambda x, *indices: x[indices],
    lambda i, g, out, x, *indices: scatter_add(g, *indices, shape=x.shape),
    kind="gather",
    variadic=True,
)
scatter_add: Op = Op(
    "scatter_add",
    _scatter_add,
    lambda i, g, out, x, *indices, shape: gather(g, *indices),
    kind="opaque",
    variadic=True,
)
# For labels and token ids, where -1 is a mistake and not "the last".
check_range = Op("check_range", _check_range, None, kind="elementwise")


def is_basic(part: Any) -> bool:
    return part is None or part is Ellipsis or isinstance(part, slice) or type(part) is int


def as_index(part: Any) -> Any:
    if isinstance(part, slice):
        bounds = (part.start, part.stop, part.step)
        return slice(*(None if bound is None else operator.index(bound) for bound in bounds))
    if isinstance(part, np.integer):
        return int(part)
    if not (is_basic(part) or isinstance(part, Tensor | np.ndarray)):
        part = np.asarray(part, None if np.size(part) else np.intp)
    if not is_basic(part) and part.dtype.kind not in "iub":
        raise IndexError(f"an index must hold integers or booleans, not {part.dtype}")
    return part


def axes_taken(part: Any) -> int:
    if part is None or part is Ellipsis:
        return 0
    return 1 if is_basic(part) or part.dtype != bool else int(part.ndim)


@implements(operator.getitem)
def getitem(x: Any, key: Any) -> Any:
    """NumPy's indexing: the slices first, then one gather on the axes that arrays index."""
    if type(key) is np.ndarray and key.dtype.kind == "i":  # picking a batch, the usual case
        return gather(x, key)
    parts = [as_index(part) for part in (key if isinstance(key, tuple) else (key,))]
    if (dots := sum(part is Ellipsis for part in parts)) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if not dots:
        parts.append(Ellipsis)  # so that one element comes out as a view too
    if all(map(is_basic, parts)):
        return slice_(x, key=tuple(parts))

    spare = x.ndim - sum(map(axes_taken, parts))
    basic: list[Any] = []
    axes: list[int] = []
    indices, places, masks = [], [], []
    axis = 0
    for place, part in enumerate(parts):
        if is_basic(part) and type(part) is not int:
            basic.append(part)
            axis += spare if part is Ellipsis else 1
            continue
        arrays = [part]
        if type(part) is not int and part.dtype == bool:
            arrays = list(np.nonzero(np.atleast_1d(part)))
            masks.append((axis, part.shape))
        basic += [slice(None) if axes_taken(part) else None] * len(arrays)
        indices += arrays
        axes += range(axis, axis + len(arrays))
        places.append(place)
        axis += len(arrays)
    if not all(part is Ellipsis or part == slice(None) for part in basic) or spare < 0:
        x = slice_(x, key=tuple(basic))
    for axis, shape in masks:
        if x.shape[axis : axis + len(shape)] != shape:
            raise IndexError(f"a mask of shape {shape} does not fit axis {axis} of {x.shape}")

    leading = list(range(len(axes)))
    picked = gather(x if axes == leading else np.moveaxis(x, axes, leading), *indices)
    if axes[0] == 0 or places[-1] - places[0] >= len(places):
        return picked
    new = range(picked.ndim - x.ndim + len(axes))  # adjacent indices leave their axes in place
    return np.moveaxis(picked, new, [axes[0] + axis for axis in new])


@implements(np.take)
def _take(x: Any, indices: Any, axis: int | None = None) -> Any:
    x = np.ravel(x) if axis is None else x
    x = x if isinstance(x, Tensor) else Tensor(x)
    if getattr(indices := as_index(indices), "dtype", None) == np.bool_:
        indices = indices.astype(np.intp)  # here NumPy reads no mask, but 0 and 1
    return x[along(normalize_axis_index(axis or 0, x.ndim), indices)]


@implements(np.take_along_axis)
def _take_along_axis(x: Any, indices: Any, axis: int | None = -1) -> Any:
    x = np.ravel(x) if axis is None else x
    if np.ndim(indices) != x.ndim:
        raise ValueError(f"take_along_axis cannot take shapes {x.shape} and {np.shape(indices)}")
    key = list(np.indices(x.shape, sparse=True))
    key[axis or 0] = indices
    return gather(x, *key)


@implements(np.sort)
def _sort(x: Any, axis: int | None = -1) -> Any:
    return _take_along_axis(x, argsort(x, axis=axis), axis)


argsort = Op("argsort", lambda x, axis: np.argsort(x, axis, kind="stable"), None, kind="opaque")


def reindex(x: Any, axis: int | None, arrange: Any) -> Any:
    """Do to one axis what a NumPy function does to the positions along it."""
    return _take(x, arrange(np.arange(np.size(x, axis))), axis)


@implements(np.repeat)
def _repeat(x: Any, repeats: Any, axis: int | None = None) -> Any:
    return reindex(x, axis, lambda positions: np.repeat(positions, repeats))


@implements(np.roll)
def _roll(x: Any, shift: Any, axis: Any = None) -> Any:
    for by, over in np.broadcast(shift, axis):
        x = reindex(x, over, partial(np.roll, shift=by)).reshape(x.shape)
    return x


@implements(np.flip)
def _flip(x: Any, axis: Any = None) -> Any:
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if a in axes else 1) for a in range(x.ndim))]


@implements(np.diff)
def _diff(x: Any, n: int = 1, axis: int = -1) -> Any:
    axis = normalize_axis_index(axis, x.ndim)
    for _ in range(n):
        x = x[along(axis, slice(1, None))] - x[along(axis, slice(-1))]
    return x


def splitter(split: Any) -> Any:
    def pieces(x: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
        axis = normalize_axis_index(axis, x.ndim)
        runs = split(np.arange(x.shape[axis]), indices_or_sections)
        return [
            x[along(axis, slice(run[0], run[-1] + 1) if len(run) else slice(0))] for run in runs
        ]

    return implements(split)(pieces)


splitter(np.split)
splitter(np.array_split)


@implements(np.pad)
def pad(x: Any, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Any:
    if np.asarray(pad_width).dtype.kind not in "iu":
        raise TypeError(f"np.pad on a tensor takes integers or pairs of them, not {pad_width!r}")
    widths: Sequence[Sequence[int]] = np.broadcast_to(pad_width, (x.ndim, 2)).tolist()
    if min(itertools.chain(*widths), default=0) < 0:
        raise ValueError(f"np.pad got a negative width in {pad_width}")
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        for axis, width in enumerate(widths):
            x = _take(x, np.pad(np.arange(x.shape[axis]), width, mode), axis)  # type: ignore[call-overload]
        return x
    if mode != "constant":
        raise TypeError(f"np.pad with mode={mode!r} is not supported on tensors")
    key = tuple(slice(low, low + n) for (low, _), n in zip(widths, x.shape, strict=True))
    shape = tuple(sum(width) + n for width, n in zip(widths, x.shape, strict=True))
    padded = unslice(x, key=(*key, ...), shape=shape)
    if isinstance(constant_values, Tensor) or np.any(constant_values):
        if np.ndim(constant_values):
            constant_values = np.pad(hollow(x), widths, constant_values=constant_values)
        inside = np.pad(np.ones(x.shape, bool), widths)
        return np.where(inside, padded, constant_values).astype(x.dtype, copy=False)
    return padded


@implements(np.diagonal)
def _diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    x = np.moveaxis(x, (axis1, axis2), (-2, -1))
    row, column = max(-offset, 0), max(offset, 0)
    steps = np.arange(max(min(x.shape[-2] - row, x.shape[-1] - column), 0))
    return x[..., steps + row, steps + column]


@implements(np.trace)
def _trace(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return _diagonal(x, offset, axis1, axis2).sum(axis=-1)


@implements(np.diag)
def _diag(x: Any, k: int = 0) -> Any:
    if x.ndim not in (1, 2):
        raise ValueError(f"np.diag takes a vector or a matrix, not shape {x.shape}")
    if x.ndim == 2:
        return _diagonal(x, k)
    steps = np.arange(len(x))
    return scatter_add(x, steps + max(-k, 0), steps + max(k, 0), shape=(len(x) + abs(k),) * 2)


@implements(np.tril)
def _tril(x: Any, k: int = 0) -> Any:
    return np.where(np.tril(np.ones(x.shape[-2:], bool), k), x, np.zeros((), x.dtype))


@implements(np.triu)
def _triu(x: Any, k: int = 0) -> Any:
    return np.where(np.triu(np.ones(x.shape[-2:], bool), k), x, np.zeros((), x.dtype))
