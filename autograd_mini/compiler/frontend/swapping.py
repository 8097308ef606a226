"""Puts tracers where a function finds its arrays, and afterwards takes every one of them away."""

from __future__ import annotations

import contextlib
import gc
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import CellType
from typing import Any, NamedTuple

from autograd_mini.core.trees import is_nested
from autograd_mini.tracing.tracer import is_tracer, real_of


class Location(NamedTuple):
    """A variable, an attribute or an item."""

    get: Callable[[], Any]
    put: Callable[[Any], None]


def swapped(change: Callable[[Any], Any], item: Any, deep: bool = True) -> Any:
    """As `map_tree`, but lists and dicts stay the objects that their owners hold."""
    if type(item) in (list, dict):
        for key in (list(item) if type(item) is dict else range(len(item))) if deep else ():
            item[key] = swapped(change, item[key])
        return item
    if not (issubclass(type(item), tuple) and is_nested(item)):
        return change(item)
    inner = [swapped(change, each, deep) for each in item]
    if all(new is old for new, old in zip(inner, item, strict=True)):
        return item
    return tuple.__new__(type(item), inner)


@contextlib.contextmanager
def tracers_at(locations: Iterable[Location], tracers: dict[int, Any]) -> Iterator[None]:
    """`tracers` has one for each array, by its id."""
    changed = []
    try:
        for location in locations:
            old = location.get()
            new = swapped(lambda item: tracers.get(id(item), item), old, deep=False)
            if new is not old:
                location.put(new)
                changed.append((location, old, new))
        yield
    finally:
        for location, old, new in changed:
            with contextlib.suppress(LookupError, AttributeError, ValueError):  # it was deleted
                if location.get() is new:
                    location.put(old)


def take_back(survivors: list[Any]) -> None:
    """Put the real arrays wherever a function has stored tracers. It takes a walk over the heap."""
    replacements = {id(tracer): real_of(tracer) for tracer in survivors}
    while survivors:
        asked = tuple(survivors)  # from Python 3.14, a call's own arguments are a holder too
        holders, tuples = gc.get_referrers(*asked), list[Any]()
        for holder in holders:
            if holder is not survivors and holder is not asked:
                if issubclass(type(holder), tuple) and is_nested(holder):
                    inner = [replacements.get(id(item), item) for item in holder]
                    replacements[id(holder)] = tuple.__new__(type(holder), inner)
                    tuples.append(holder)
                else:
                    replace_in(holder, replacements)
        survivors = tuples


def replace_in(holder: Any, replacements: dict[int, Any]) -> None:
    if is_tracer(holder):
        return
    if isinstance(holder, dict | list | deque):
        for key, item in list(holder.items() if isinstance(holder, dict) else enumerate(holder)):
            if id(item) in replacements:
                holder[key] = replacements[id(item)]
    elif type(holder) is CellType:
        holder.cell_contents = replacements[id(holder.cell_contents)]
    else:
        slots = (name for base in type(holder).__mro__ for name in vars(base).get("__slots__", ()))
        for name in (*getattr(holder, "__dict__", ()), *slots):
            if id(item := getattr(holder, name, None)) in replacements:
                object.__setattr__(holder, name, replacements[id(item)])
