"""Reading and replacing what an object holds, without running any of its own code."""

from __future__ import annotations

import keyword
import types
from collections.abc import Callable
from functools import partial
from typing import Any

from autograd_mini.compiler.frontend.provenance import file_of, is_ours
from autograd_mini.compiler.frontend.swapping import Location

MISSING = object()
PLAIN: tuple[Any, ...] = tuple(
    kind.__getattribute__ for kind in (object, types.ModuleType, types.SimpleNamespace)
)
Namer = Callable[[Any], str]  # gives an object's name in generated code


def table_of(owner: Any) -> Any:
    """Its `__dict__`, or None."""
    if isinstance(owner, type):
        return vars(owner)
    return object.__getattribute__(owner, "__dict__") if type(owner).__dictoffset__ else None


def spell_table(owner: Any, name: Namer) -> str:
    if isinstance(owner, type) or type(owner).__getattribute__ in PLAIN:
        return f"{name(owner)}.__dict__"
    return f"{name(table_of)}({name(owner)})"


def spell_entry(owner: Any, key: str, name: Namer) -> str:
    kind = type(owner)
    is_plain = not isinstance(owner, type) and kind.__getattribute__ in PLAIN
    is_word = key.isascii() and key.isidentifier() and not keyword.iskeyword(key)
    if is_plain and is_word and not any(key in vars(base) for base in kind.__mro__):
        return f"{name(owner)}.{key}"  # which is far faster
    return f"{spell_table(owner, name)}[{name(key)}]"


def slots_of(kind: type) -> list[Any]:
    bases = (b for b in kind.__mro__ if "__slots__" in vars(b) and not is_ours(file_of(b)))
    members = (member for base in bases for member in vars(base).values())
    return [member for member in members if type(member) is types.MemberDescriptorType]


def read_slot(slot: Any, owner: Any) -> Any:
    try:
        return slot.__get__(owner)
    except AttributeError:
        return MISSING


def contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return MISSING


def item_of(container: Any, key: Any) -> Location:
    return Location(partial(container.__getitem__, key), partial(container.__setitem__, key))


def entry_of(owner: Any, key: str) -> Location:
    if isinstance(owner, type):
        return Location(partial(vars(owner).get, key), partial(type.__setattr__, owner, key))
    return item_of(table_of(owner), key)


def slot_of(slot: Any, owner: Any) -> Location:
    return Location(partial(read_slot, slot, owner), partial(slot.__set__, owner))


def cell_of(cell: Any) -> Location:
    return Location(partial(contents, cell), partial(setattr, cell, "cell_contents"))
