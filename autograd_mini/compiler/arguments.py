"""While a call is recorded, tensors stand in for its array arguments, so each use is heard."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from autograd_mini.core.dispatch import is_nested, leaves, map_nested
from autograd_mini.core.face import ArrayFace
from autograd_mini.core.graph import Array
from autograd_mini.core.tensor import ArrayStandIn, Tensor, wrap

set_class = vars(object)["__class__"].__set__


class Disguise(ArrayFace):
    """What a stand-in is for the moment of an `isinstance`: an array, and no tensor."""

    __slots__ = Tensor.__slots__
    __class__ = np.ndarray  # type: ignore[assignment]


def is_array(item: Any) -> bool:
    return type(item) is np.ndarray and item.dtype.kind in "fiub" and item.dtype.isnative


def swap_leaves(change: Callable[[Any], Any], item: Any) -> Any:
    """As `map_nested`, but lists and dicts stay the objects that their owners hold."""
    if type(item) in (list, dict):
        for key in list(item) if type(item) is dict else range(len(item)):
            item[key] = swap_leaves(change, item[key])
        return item
    if not is_nested(item):
        return change(item)
    swapped = [swap_leaves(change, inner) for inner in item]
    if all(new is old for new, old in zip(swapped, item, strict=True)):
        return item
    return tuple(swapped) if type(item) is tuple else type(item)(*swapped)


class StandIns:
    def __init__(self) -> None:
        self._arguments: dict[int, tuple[Array, Tensor]] = {}
        self._all: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()
        self.containers_changed = False

    def add(self, tensor: Tensor) -> Tensor:
        """Make a tensor stand for an array, as what is computed from arrays alone must."""
        set_class(tensor, ArrayStandIn)
        self._all[id(tensor)] = tensor
        return tensor

    def for_argument(self, array: Array) -> Tensor | None:
        """A new stand-in, unless the array has one. It has a copy, since a graph may keep it."""
        if id(array) in self._arguments:
            return None
        self._arguments[id(array)] = array, self.add(wrap(array.copy("K")))
        return self._arguments[id(array)][1]

    def disguise(self, wanted: bool) -> None:
        for tensor in self._all.values():
            set_class(tensor, Disguise if wanted else ArrayStandIn)

    def as_array(self, item: Any) -> Any:
        if type(item) is not ArrayStandIn:
            return item
        originals = (array for array, stand_in in self._arguments.values() if stand_in is item)
        return next(originals, item._array.copy()[()])

    @contextlib.contextmanager
    def in_place_of(self, arguments: list[Any]) -> Iterator[None]:
        """Put the stand-ins among the arguments, and afterwards the arrays, with any changes."""
        swap_leaves(lambda x: self._arguments[id(x)][1] if is_array(x) else x, arguments)
        held, before = leaves(arguments), map_nested(id, arguments)
        try:
            yield
        finally:
            self.containers_changed = map_nested(id, arguments) != before
            del held  # kept until now, so that no id was used again
            swap_leaves(self.as_array, arguments)
            for array, stand_in in self._arguments.values():
                if not np.array_equal(array, stand_in._array, equal_nan=True):
                    array[...] = stand_in._array
