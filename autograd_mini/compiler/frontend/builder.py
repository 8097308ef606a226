"""Finds all the Python state that a call can have read, and pins it.

Whatever a function reads, it reaches from its arguments, its globals and its closure, through
items, and through attributes that the lines which ran name. So we walk those. Each thing on the
way is known to be harmless, or is taken apart and guarded, or is a reason to run eagerly.
"""

from __future__ import annotations

import builtins
import collections
import functools
import gc
import importlib.util
import inspect
import sys
import types
import weakref
from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from autograd_mini.compiler.frontend import harmless, lookups, provenance
from autograd_mini.compiler.frontend.bytecode import Chain, Names, names_in
from autograd_mini.compiler.frontend.guards import Guards, is_array
from autograd_mini.compiler.frontend.lookups import MISSING, contents, item_of
from autograd_mini.compiler.frontend.profiler import IMPORTING, SPIED, Log
from autograd_mini.compiler.frontend.provenance import descends_from_ours, is_fixed, is_in_c
from autograd_mini.compiler.frontend.swapping import Location
from autograd_mini.core.foreign import is_sparse
from autograd_mini.core.hooks import Setting
from autograd_mini.core.op import Op
from autograd_mini.core.sites import Site, describe_site
from autograd_mini.core.tensor import Tensor
from autograd_mini.core.trees import held_by, is_nested
from autograd_mini.ops.custom import CustomOp

MOST_OBJECTS = 50_000
# NumPy and the engine read these of whatever they are given.
IMPLIED = {"shape", "dtype", "ndim", "size", "__array_interface__", "__array_priority__"}
SPARSE_PARTS = {"data", "indices", "indptr"}
READS_ALL = {"__dict__", "__getattribute__", "__getstate__", "__reduce_ex__", "__reduce__"}
NO_METHODS = {"__wrapped__", "__dict__", "__weakref__", "__signature__", "__orig_class__"}
CACHED = type(functools.cache(print))
MOVE_OUT = "move that out of the function, and pass in what it gives as an array"


class Label(NamedTuple):
    """How a warning speaks of a thing: by a name, and the user's line that leads to it."""

    name: str
    site: Site | None = None

    def __str__(self) -> str:
        return self.name + (f" ({describe_site(self.site)})" if self.site else "")

    def then(self, name: str, site: Any) -> Label:
        is_better = isinstance(site, tuple) and provenance.is_users(site[0].co_filename)
        return Label(f"`{name}`", site) if is_better else self


class GuardBuilder:
    def __init__(self, guards: Guards, log: Log, roots: Iterable[tuple[Any, Label]]) -> None:
        self.guards, self.log, self.name = guards, log, guards.name
        self.reason: str | None = None  # why the call cannot be accounted for
        self.names, self._our_names = Names(), Names()  # ours count for our own classes only
        self.asks_type: Label | None = None
        self.codes: set[CodeType] = set()
        self.cached: set[CodeType | None] = set()
        self.tensors: dict[int, Tensor] = {}
        self.ops: dict[Op, Label] = {}
        # Each array, with the places that hold it; None for one that cannot be written to.
        self.arrays: dict[int, tuple[Any, Label, list[Location | None]]] = {}
        self._pending: collections.deque[tuple[Any, Label]] = collections.deque()
        self._seen: dict[int, Any] = {}
        self._owners: list[tuple[Any, Label, set[Any]]] = []  # with what of each is pinned
        for item, label in roots:
            self._follow(label, item)
        known = -1
        while self._pending or known < len(self.names.attributes):
            while self._pending:
                self._look_inside(*self._pending.popleft())
            known = len(self.names.attributes)
            for owner in self._owners:  # again, since more functions bring more names
                self._pin_attributes(*owner)
        for owner, label, _ in self._owners:
            self._pin_keys(owner, label)
        for name, site in (self.names.attributes | self.names.methods).items():
            if name in harmless.WAYS_OUT:
                self._refuse(Label(f"`{name}`", site), "reaches outside the call")

    def _refuse(self, label: Label, reason: str) -> None:
        remedy = "draw with am.rand, or pass the numbers in" if "random" in reason else MOVE_OUT
        self.reason = self.reason or f"{label} {reason}; {remedy}"

    def _follow(self, label: Label, *items: Any, at: Location | None = None) -> None:
        for item in items:
            if is_array(item):
                self.arrays.setdefault(id(item), (item, label, []))[2].append(at)
            elif issubclass(type(item), tuple) and is_nested(item):
                self._follow(label, type(item), *item, at=at)
            elif id(item) not in self._seen and not harmless.is_harmless(item):
                self._seen[id(item)] = item
                if len(self._seen) < MOST_OBJECTS:
                    self._pending.append((item, label))
                else:
                    self._refuse(label, "leads to too many objects to check on each call")

    def _pin(self, path: str, item: Any, label: Label, at: Location | None = None) -> None:
        self.guards.pin(path, item, label)
        self._follow(label, item, at=at)

    def _look_inside(self, item: Any, label: Label) -> None:
        kind = type(item)
        of_engine = provenance.is_engine(provenance.file_of(kind))
        if kind is FunctionType:
            self._pin_function(item, label)
        elif kind in (types.BuiltinFunctionType, types.MethodWrapperType):
            if isinstance(item.__self__, ModuleType | None):
                self._refuse(label, f"calls {item.__name__}(), which a replay would leave out")
            self._follow(label, item.__self__)
        elif kind in harmless.WRAPPERS:
            self._follow(label, *gc.get_referents(item))
        elif kind is weakref.ref:
            self._pin(f"{self.name(item)}()", item(), label)
        elif kind is CACHED:
            self._pin_cache(item, label)
        elif issubclass(kind, type):
            self._pin_class(item, label)
        elif kind is CustomOp:
            rules = [vars(rule)["as_op"] for rule in item.rules if rule]
            self.ops |= dict.fromkeys([item, *rules], label)
            self._follow(label, *item.definition[1:])
        elif issubclass(kind, Tensor):
            self.tensors[id(item)] = item
            if not is_fixed(kind := item.__class__):
                self._pin_object(item, label)
        elif of_engine and hasattr(item, "__wrapped__"):  # a compiled function
            self._follow(label, item.__wrapped__)
        elif of_engine:
            if not issubclass(kind, Op | Setting):
                self._refuse(label, "comes from an earlier call of a transform")
        elif any(is_in_c(base) and base not in harmless.TRANSPARENT for base in kind.__mro__):
            module = getattr(item, "__module__", None) or kind.__module__
            what = f"{module}.{getattr(item, '__name__', kind.__name__)}".removeprefix("builtins.")
            self._refuse(label, f"uses {what}, whose state cannot be checked")
        else:
            self._pin_items(item, label)
            self._pin_object(item, label)

    # Code

    def _pin_function(self, function: FunctionType, label: Label) -> None:
        code, name = function.__code__, self.name(function)
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if provenance.is_engine(code.co_filename):  # such as what am.grad returns
            self._follow(label, *map(contents, cells.values()))
            return
        if not (is_standard := provenance.is_standard(code.co_filename)) or vars(function):
            self._owners.append((function, label, set()))
        if code not in self.log.lines:
            return
        if code is IMPORTING:
            self._refuse(label, "finds a module by a name that is not in the code")
        for part in () if is_standard else ("__code__", "__defaults__", "__kwdefaults__"):
            self.guards.pin(f"{name}.{part}", getattr(function, part), label)
        self._follow(label, function.__defaults__, function.__kwdefaults__)
        self._pin_code(code, function.__globals__, cells, label)

    def _pin_code(self, code: CodeType, variables: Any, cells: Any, label: Label) -> None:
        lines, is_ours = self.log.lines[code], provenance.is_ours(code.co_filename)
        names = names_in(code, None if lines is None else frozenset(lines))
        self.codes.add(code)
        known = self._our_names if is_ours else self.names
        known.attributes = names.attributes | self.log.looked_up.get(code, {}) | known.attributes
        known.methods = names.methods | known.methods
        known.compares_identity |= names.compares_identity
        if names.asks_type and not is_ours:
            self.asks_type = self.asks_type or label.then("type", names.asks_type)
        for chain, site in names.globals.items():
            key, here = chain[0], label.then(".".join(chain), site)
            table, word = self.name(variables), self.name(key)
            if key in variables:
                if not is_ours:  # a patch to the library is not looked for
                    self.guards.pin(f"{table}[{word}]", variables[key], label.then(key, site))
                self._follow_chain(variables[key], chain, label, site, item_of(variables, key))
            else:
                if not is_ours:
                    self.guards.require(f"{word} not in {table}", here)
                self._follow(here, None if key in SPIED else getattr(builtins, key, None))
        for chain, site in names.cells.items():
            if (cell := cells.get(chain[0])) is not None and contents(cell) is not MISSING:
                path, here = f"{self.name(cell)}.cell_contents", label.then(chain[0], site)
                self.guards.pin(path, contents(cell), here)
                self._follow_chain(contents(cell), chain, label, site, lookups.cell_of(cell))
        for (module, level), site in names.imports.items():
            name = importlib.util.resolve_name("." * level + module, variables.get("__package__"))
            while name:
                path = f"{self.name(sys.modules)}.get({self.name(name)})"
                self._pin(path, sys.modules.get(name), label.then(name, site))
                name = name.rpartition(".")[0]
        for inner in code.co_consts:
            if isinstance(inner, CodeType) and inner in self.log.lines:
                self._pin_code(inner, variables, cells, label)

    def _follow_chain(self, item: Any, chain: Chain, label: Label, site: Site, at: Any) -> None:
        """Of a module that is only named on the way to an attribute, nothing else is read."""
        name = chain[0]
        for key in chain[1:]:
            if type(item) is not ModuleType or key not in vars(item):
                break
            name, at = f"{name}.{key}", lookups.entry_of(item, key)
            if not is_fixed(item):
                path = lookups.spell_entry(item, key, self.name)
                self.guards.pin(path, at.get(), label.then(name, site))
            item = at.get()
        self._follow(label.then(name, site), item, at=at)

    def _pin_cache(self, cached: Any, label: Label) -> None:
        code = getattr(inspect.unwrap(cached), "__code__", None)
        if code and provenance.is_engine(code.co_filename):
            return
        held, name = gc.get_referents(cached), self.name
        name(held)  # so that their ids are not used again
        now = f"map(id, {name(gc.get_referents)}({name(cached)}))"
        condition = f"{name(frozenset(map(id, held)))}.issubset({now})"
        self.guards.require(condition, f"the cache of {label}", 200 + 50 * len(held))
        # The function will not run again while its results are there.
        self.cached.add(code)
        parts = (cached.__wrapped__, vars(cached), CACHED)
        self._follow(label, *(x for x in held if not any(x is part for part in parts)))

    # Data

    def _pin_items(self, item: Any, label: Label) -> None:
        name, require = self.name(item), self.guards.require
        if isinstance(item, dict | types.MappingProxyType):
            keys, values = tuple(item), tuple(item.values())
            if type(item) is dict and len(item) <= 8 and all(type(key) is str for key in keys):
                checks = (f" and {name}[{self.name(k)}] is {self.name(v)}" for k, v in item.items())
                order = f"[*{name}] == {self.name([*keys])}" if item else f"not {name}"
                require(order + "".join(checks), label, 100)  # faster when spelled out
            else:
                require(f"same_items({name}, {self.name(keys)})", label, 100 + 20 * len(keys))
                require(f"same_items({name}.values(), {self.name(values)})", label, 20 * len(keys))
            if isinstance(item, collections.defaultdict):
                self._pin(f"{name}.default_factory", item.default_factory, label)
            for key, value in zip(keys, values, strict=True):
                self._follow(label, key)
                self._follow(label, value, at=item_of(item, key) if type(item) is dict else None)
        elif isinstance(item, list | set | collections.deque | tuple | frozenset):
            if type(item) is list and len(item) <= 32:  # faster when spelled out
                checks = (f" and {name}[{i}] is {self.name(v)}" for i, v in enumerate(item))
                require(f"len({name}) == {len(item)}{''.join(checks)}", label)
            else:
                require(f"same_items({name}, {self.name(tuple(item))})", label, 20 * len(item))
            for index, value in enumerate(item):
                self._follow(label, value, at=item_of(item, index) if type(item) is list else None)
        elif isinstance(item, np.ndarray):  # of a subclass, or of no numbers
            self.arrays[id(item)] = item, label, [None]
            self._follow(label, *(item.flat if item.dtype == object else ()))

    def _pin_class(self, kind: type, label: Label) -> None:
        if is_in_c(kind):
            self._refuse(label, f"uses {kind.__module__}.{kind.__name__}, which cannot be checked")
        elif not provenance.is_engine(provenance.file_of(kind)):
            if not is_fixed(kind):
                self.guards.pin(f"{self.name(kind)}.__mro__", kind.__mro__, label)
            self._owners.append((kind, label, set()))
            bases = (base for base in kind.__bases__ if base not in harmless.TRANSPARENT)
            self._follow(label, type(kind), *bases)

    def _pin_object(self, item: Any, label: Label) -> None:
        if isinstance(item, Tensor):  # whose type() is another while a step is writing to it
            self._pin(f"{self.name(item)}.__class__", item.__class__, label)
        elif not is_in_c(type(item)):
            self._pin(f"type({self.name(item)})", type(item), label)
        self._owners.append((item, label, set()))

    def _is_read(self, owner: Any, key: str, value: Any) -> Site | bool:
        """Whether an attribute may have been read, and if that is known, where."""
        is_module, kind = isinstance(owner, ModuleType), type(owner)
        is_ours = (
            is_fixed(owner)
            if is_module
            else descends_from_ours(owner if issubclass(kind, type) else kind)
        )
        is_callable = callable(value) or hasattr(type(value), "__get__")
        for names in (self.names, self._our_names)[: 1 + is_ours]:
            if site := names.attributes.get(key) or (is_callable and names.methods.get(key)):
                return site
        if type(value) in (property, staticmethod, classmethod):
            value = getattr(value, "fget", None) or getattr(value, "__func__", None)
        # Python calls special methods by no name, and NumPy may call any.
        if type(value) is FunctionType and not provenance.is_engine(value.__code__.co_filename):
            return value.__code__ in self.log.lines and (not is_module or key == "__getattr__")
        is_special = key.startswith("__") and is_callable and key not in NO_METHODS
        is_implied = key in IMPLIED or (key in SPARSE_PARTS and is_sparse(owner))
        return not is_module and (is_implied or is_special)

    def _is_listed(self, owner: Any) -> bool:
        """Whether all of its attributes may have been read."""
        if id(owner) in self.log.listed and not self.log.listed[id(owner)][1]:
            return True
        is_instance = not isinstance(owner, type | ModuleType | FunctionType)
        return is_instance and not READS_ALL.isdisjoint(
            [*self.names.attributes, *self.names.methods]
        )

    def _pin_attributes(self, owner: Any, label: Label, done: set[Any]) -> None:
        is_listed, fixed = self._is_listed(owner), is_fixed(owner)
        for key, value in list((lookups.table_of(owner) or {}).items()):
            if key in done or type(key) is not str:
                continue
            site = self._is_read(owner, key, value) or (is_listed and not key.startswith("__"))
            # As `parameters()` lists a module, to find its tensors and modules only.
            if site or (id(owner) in self.log.listed and holds_a_member(value)):
                done.add(key)
                here = label.then(key, site)
                if not fixed:
                    self.guards.pin(lookups.spell_entry(owner, key, self.name), value, here)
                self._follow(here, value, at=lookups.entry_of(owner, key))
                if key == "__match_args__" and isinstance(site, tuple):
                    self.names.attributes = dict.fromkeys(value, site) | self.names.attributes
        for slot in () if isinstance(owner, type) else lookups.slots_of(type(owner)):
            value, key = lookups.read_slot(slot, owner), slot.__name__
            if slot not in done and (site := self._is_read(owner, key, value) or is_listed):
                done.add(slot)
                path = f"{self.name(lookups.read_slot)}({self.name(slot)}, {self.name(owner)})"
                self._pin(path, value, label.then(key, site), lookups.slot_of(slot, owner))

    def _pin_keys(self, owner: Any, label: Label) -> None:
        """An attribute that comes later may hide another, or answer a `hasattr`."""
        if (table := lookups.table_of(owner)) is None or is_fixed(owner):
            return
        path, label = (
            lookups.spell_table(owner, self.name),
            Label(f"what is in {label.name}", label.site),
        )
        named = self.names.attributes.keys() | self.names.methods.keys()
        if isinstance(owner, ModuleType) and not self._is_listed(owner):  # such as __main__
            absent = frozenset(named - table.keys())
            self.guards.require(
                f"{path}.keys().isdisjoint({self.name(absent)})", label, 20 * len(absent)
            )
        elif type(owner) is not FunctionType or table or self.log.looked_up:
            condition = f"[*{path}] == {self.name([*table])}" if table else f"not {path}"
            self.guards.require(condition, label, 60 + 5 * len(table))
        if id(owner) in self.log.listed:
            others = [key for key, value in table.items() if not holds_a_member(value)]
            found = f"map({self.name(holds_a_member)}, map({path}.get, {self.name(others)}))"
            self.guards.require(f"not any({found})", label, 100 * len(others))


def holds_a_member(value: Any) -> bool:
    """Whether it is or holds a tensor or a module."""
    if type(value) in (int, float, str, bool, type(None)):
        return False
    return descends_from_ours(type(value)) or any(holds_a_member(x) for _, x in held_by(value))
