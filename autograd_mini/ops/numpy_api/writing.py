"""`x[key] = value`, and NumPy's functions that write."""

import operator
from functools import partial
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Shape, Value, abstract
from autograd_mini.core.hooks import grad_enabled
from autograd_mini.core.operators import REGISTRY
from autograd_mini.core.tensor import Tensor, array_of, as_tensor
from autograd_mini.core.views import View, base_of, modify, positions, replace, view_of
from autograd_mini.ops.numpy_api.dispatch import for_array, implements, plain, require_cast
from autograd_mini.ops.numpy_api.indexing import is_basic, parsed, pick, unraveled
from autograd_mini.ops.primitives.indexing import scatter, slice_, update_slice
from autograd_mini.ops.primitives.shapes import copy


def setitem(x: Tensor, key: Any, value: Value, add: bool = False, is_new: bool = False) -> None:
    """Write `value`, or add it. Nobody else holds one that `is_new`, so it needs no copy."""
    parts, view = parsed(key), view_of(x)
    if isinstance(value, Tensor):
        if not add and is_view_by(value, x, parts):  # the end of `x[key] += y`
            return
        value = value.astype(x.dtype, copy=False)
    else:
        value = Tensor(value, dtype=x.dtype)
    if not all(map(is_basic, parts)):
        write_by_arrays(x, parts, value, add)
        return
    value = fitting(value, abstract(x)[parts].shape)
    is_whole = all(part is Ellipsis or part == slice(None) for part in parts)
    if view is None and is_whole and not add and is_laid_out_like(value, x):
        may_join = grad_enabled.get() or not value.requires_grad
        replace(x, value if is_new and may_join else copy(value, order="K"))
    elif view is None:
        modify(x, update_slice, value, key=parts, add=add)
    elif is_whole and view.parent is None and (key := slice_key(view)):
        modify(x, update_slice, value, key=key, add=add)
    else:
        write_to_places(x, slice_(positions(x), key=parts), value, add)


REGISTRY[operator.setitem] = setitem


def slice_key(view: View) -> Any:
    take = view.take
    return take.keywords["key"] if isinstance(take, partial) and take.func is slice_ else None


def is_view_by(value: Tensor, x: Tensor, parts: tuple[Any, ...]) -> bool:
    view = view_of(value)
    if not (view and view.base is base_of(x) and view.parent is view_of(x)):
        return False
    same = all(map(is_basic, parts)) and slice_key(view) == parts
    return same and (view.tracks or not grad_enabled.get()) and view.writable


def is_laid_out_like(value: Tensor, x: Tensor) -> bool:
    return value.shape == x.shape and array_of(value).strides == array_of(x).strides


def fitting(value: Tensor, shape: Shape) -> Tensor:
    """`value` without the leading axes of size 1 that NumPy ignores."""
    given, extra = value.shape, value.ndim - len(shape)
    if extra > 0 and set(given[:extra]) == {1}:
        value = value.reshape(given[extra:])
    pairs = zip(reversed(value.shape), reversed(shape), strict=False)
    if value.ndim > len(shape) or any(have not in (1, want) for have, want in pairs):
        raise ValueError(f"cannot write a value of shape {given} into shape {shape}")
    return value


def write_by_arrays(x: Tensor, parts: tuple[Any, ...], value: Tensor, add: bool) -> None:
    *leading, last = parts
    if last is Ellipsis and not any(map(is_basic, leading)):
        first, others = leading[0], leading[1:]
        rest = x.shape[first.ndim :]
        is_mask = first.dtype == bool and not others and first.shape == x.shape[: first.ndim]
        if is_mask and value.ndim <= len(rest):  # then no shape depends on the mask's numbers
            mask, value = first.reshape(first.shape + (1,) * len(rest)), fitting(value, rest)
            setitem(x, ..., np.where(mask, x + value if add else value, x), is_new=True)
            return
        rows = all(index.dtype != bool and index.shape == first.shape for index in leading)
        if rows and view_of(x) is None and len(leading) <= x.ndim and first.ndim == 1:
            value = fitting(value, first.shape + x.shape[len(leading) :])
            modify(x, scatter, value, *leading, add=add)
            return
    write_to_places(x, pick(positions(x), parts), value, add)


def write_to_places(x: Tensor, places: Value, value: Value, add: bool) -> None:
    """Any write at all: `places` says where in the base each element lands."""
    value = np.broadcast_to(fitting(value, places.shape), places.shape).ravel()
    if shape := base_of(x).shape:
        modify(x, scatter, value, *unraveled(places.ravel(), shape), add=add)
    elif value.size:
        modify(x, update_slice, value.sum(dtype=x.dtype) if add else value[-1], key=(...,), add=add)


def combine_at(ufunc: np.ufunc, x: Value, key: Any, *operands: Value) -> None:
    """`ufunc.at`, which applies the ufunc once for each time that the key names an element."""
    if not isinstance(x, Tensor):
        key = tuple(map(plain, key)) if type(key) is tuple else plain(key)
        ufunc.at(x, key, *map(for_array, operands))
    elif ufunc in (np.add, np.subtract):
        value = as_tensor(operands[0]).astype(x.dtype, copy=False)
        setitem(x, key, value if ufunc is np.add else -value, add=True)
    else:
        places = plain(pick_any(np.arange(x.size).reshape(x.shape), key))
        others = [np.broadcast_to(operand, places.shape).ravel() for operand in operands]
        waiting, places = np.arange(places.size), places.ravel()
        while waiting.size:  # each round takes every element's first remaining turn
            turns = np.unique(places[waiting], return_index=True)[1]
            now, waiting = waiting[turns], np.delete(waiting, turns)
            at = np.unravel_index(places[now], x.shape)
            x[at] = ufunc(x[at], *(other[now] for other in others))


def pick_any(x: Value, key: Any) -> Value:
    parts = parsed(key)
    return slice_(x, key=parts) if all(map(is_basic, parts)) else pick(x, parts)


def write(x: Value, key: Any, value: Value) -> None:
    """The target may be a plain array, where only another argument is a tensor."""
    x[key] = value if isinstance(x, Tensor) else for_array(value)


@implements(np.copyto)
def _copyto(dst: Value, src: Value, casting: str = "same_kind", where: Value = True) -> None:
    is_number = type(src) in (int, float)
    src = Tensor(src, dtype=np.result_type(dst.dtype, src)) if is_number else as_tensor(src)
    require_cast(src, dst, casting)
    src = fitting(src, dst.shape).astype(dst.dtype, copy=False)
    write(dst, ..., src if where is True else np.where(where, src, dst))


@implements(np.put)
def _put(x: Value, indices: Value, values: Value) -> None:
    if np.size(values):
        places = pick_any(np.arange(x.size), as_tensor(indices).ravel().astype(np.intp))
        write(x, tuple(unraveled(places, x.shape)), repeated(values, places.size))


def repeated(values: Value, size: int) -> Value:
    return np.ravel(values)[np.arange(size) % np.size(values)]


@implements(np.putmask)
def _putmask(x: Value, mask: Value, values: Value) -> None:
    values = as_tensor(repeated(values, x.size)).reshape(x.shape).astype(x.dtype)
    write(x, ..., np.where(np.reshape(mask, x.shape), values, x))


@implements(np.place)
def _place(x: Value, mask: Value, values: Value) -> None:
    _put(x, np.flatnonzero(mask), values)


@implements(np.put_along_axis)
def _put_along_axis(x: Value, indices: Value, values: Value, axis: int) -> None:
    key: list[Value] = list(np.indices(x.shape, sparse=True))
    key[axis] = indices
    write(x, tuple(key), values)


@implements(np.fill_diagonal)
def _fill_diagonal(x: Value, values: Value, wrap: bool = False) -> None:
    marks = np.zeros(x.shape, bool)
    np.fill_diagonal(marks, True, wrap)
    _put(x, np.flatnonzero(marks), values)
