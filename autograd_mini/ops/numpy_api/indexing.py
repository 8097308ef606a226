"""`x[key]`. Slices give a view, and arrays one gather on the axes that they index."""

import operator
from functools import partial
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Shape, Value, abstract
from autograd_mini.core.operators import REGISTRY
from autograd_mini.core.tensor import SCALAR, Tensor, alias_of
from autograd_mini.core.views import LARGE, link, positions, unlink, view_of
from autograd_mini.ops.primitives.indexing import gather, slice_

PLAIN_BOUNDS = frozenset((int, type(None)))
MANY_VIEWS = 8  # of one tensor, which suggests that a loop takes them


def is_basic(part: Any) -> bool:
    return part is None or part is Ellipsis or isinstance(part, slice) or type(part) is int


def as_index(part: Any) -> Any:
    if isinstance(part, slice):
        bounds = (part.start, part.stop, part.step)
        if PLAIN_BOUNDS.issuperset(map(type, bounds)):
            return part
        return slice(*(None if bound is None else operator.index(bound) for bound in bounds))
    if is_basic(part):
        return part
    if hasattr(type(part), "__tensor__"):
        part = part.__tensor__()
    elif isinstance(part, np.integer):
        return int(part)
    if not isinstance(part, Tensor | np.ndarray):
        part = np.asarray(part, None if np.size(part) else np.intp)
    if part.dtype.kind not in "iub":
        raise IndexError(f"an index must hold integers or booleans, not {part.dtype}")
    return part


def axes_taken(part: Any) -> int:
    if part is None or part is Ellipsis:
        return 0
    return 1 if is_basic(part) or part.dtype != bool else int(part.ndim)


def parsed(key: Any) -> tuple[Any, ...]:
    """The parts of a key, with exactly one ellipsis."""
    parts = tuple(map(as_index, key if isinstance(key, tuple) else (key,)))
    if (dots := sum([part is Ellipsis for part in parts])) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    return parts if dots else (*parts, Ellipsis)


def getitem(x: Tensor, key: Any) -> Value:
    if type(key) is np.ndarray and key.dtype.kind == "i":  # picking a batch, the usual case
        return gather(x, key)
    if type(key) is int and x.ndim == 1 and not view_of(x):  # as in a scalar loop
        unlink(element := slice_.apply((x,), {"key": (key, ...)}), True)
        return element
    parts, take = (key, ...) if type(key) is int else parsed(key), None
    if type(key) is int or all(map(is_basic, parts)):
        take = partial(slice_, key=parts)
        out = read_slice(x, take)
    else:
        out = pick(x, parts)
        arrays = [part for part in parts if not is_basic(part)]
        if all(type(a) is Tensor and alias_of(a) is SCALAR and a.dtype != bool for a in arrays):
            take = partial(pick, parts=parts)  # as x[x.argmax()], which NumPy makes a view
    is_scalar = not out.ndim and not any(p is ... for p in (key if type(key) is tuple else [key]))
    if take and not is_scalar:
        return link(out, x, take)
    unlink(out, is_scalar)
    return out


REGISTRY[operator.getitem] = getitem


def read_slice(x: Tensor, take: Any) -> Value:
    """A loop over `base.T[t]` reads the base itself, or each `.T` would need a whole gradient."""
    view = view_of(x)
    if view and view.family.taken > MANY_VIEWS and x.size > LARGE and x.requires_grad:
        base = view.base
        has_elements_of_base = base.requires_grad and base.ndim and base.dtype == x.dtype
        if has_elements_of_base and 64 * take(abstract(x)).size < x.size:
            return gather(base, *unraveled(take(positions(x)), base.shape))
    return take(x)


def unraveled(places: Value, shape: Shape) -> list[Value]:
    indices = []
    for size in reversed(shape[1:]):
        indices.append(places % max(size, 1))
        places = places // max(size, 1)
    return [places, *reversed(indices)]


def pick(x: Value, parts: tuple[Any, ...]) -> Value:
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
