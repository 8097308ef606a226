"""Finds the Python state that a call may have read, and pins it.

Whatever a function reads, it reaches from its arguments, globals and closure, through attributes
that its code names. So we walk those, and guard each link.
"""

from __future__ import annotations

import datetime
import functools
import sys
from collections import OrderedDict, defaultdict, deque
from types import (
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from autograd_mini.compiler.guards import VALUES, Guards
from autograd_mini.compiler.watch import Watch, is_library, names_in
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor

UNCHANGING = (*VALUES, type(None), type(...), np.ufunc, datetime.timedelta)
# What these give is different on each call, with no change that a guard could see.
RESTLESS_MODULES = {"numpy.random", "random", "_random", "secrets", "time", "datetime", "uuid"}
TRUSTED = {"autograd_mini", "numpy", "builtins", "contextlib", "typing", "abc", "math", "enum"}
# The types written in C that keep no state out of Python's sight.
TRANSPARENT = (object, SimpleNamespace, dict, OrderedDict, defaultdict, list, deque, set, tuple)
MISSING = object()


def module_of(item: Any) -> str:
    if isinstance(item, ModuleType):
        return item.__name__
    return str((callable(item) and getattr(item, "__module__", None)) or type(item).__module__)


def is_trusted(item: Any) -> bool:
    return module_of(item).partition(".")[0] in TRUSTED


def is_written_in_c(kind: type) -> bool:
    getters = {key for key, value in vars(kind).items() if isinstance(value, GetSetDescriptorType)}
    return bool(kind.__flags__ & (1 << 8) or getters - {"__dict__", "__weakref__"})  # 8: immutable


def where(name: str, code: CodeType) -> str:
    return f"`{name}` in {code.co_qualname} ({code.co_filename}:{code.co_firstlineno})"


class Reach:
    def __init__(self, function: Any, guards: Guards, watch: Watch) -> None:
        self.guards, self.watch, self.name = guards, watch, guards.name
        self.tensors: dict[int, Tensor] = {}
        self.obstacle: str | None = None
        # An object, the words for it, and whether code names it or has only listed it.
        self._pending = deque([(function, "the function", True)])
        self._pending.extend((item, "an argument", True) for item in guards.objects)
        for (code, _), variables in watch.user_globals.items():
            self._pin_globals(code, variables)
        seen = {(id(sys.modules), named): sys.modules for named in (False, True)}
        while self._pending and not self.obstacle:
            item, self._label, self._named = self._pending.popleft()
            if (id(item), self._named) not in seen and not issubclass(type(item), UNCHANGING):
                seen[id(item), self._named] = item
                self._look_inside(item)

    def _pin(self, path: str, item: Any, label: str, named: bool = True) -> None:
        self.guards.pin(path, item, label)
        self._pending.append((item, label, named))

    def _follow(self, *items: Any) -> None:
        self._pending.extend((item, self._label, self._named) for item in items)

    def _require(self, condition: str) -> None:
        self.guards.conditions[condition] = self._label

    def _refuse(self, reason: str) -> None:
        self.obstacle = f"{self._label} {reason}" if self._named else None

    def _pin_globals(self, code: CodeType, variables: dict[str, Any]) -> None:
        names, table = names_in(code), self.name(variables)
        for name in sorted(names.globals):
            if name in variables:
                self._pin(f"{table}[{self.name(name)}]", variables[name], where(name, code))
            else:  # a builtin, until somebody shadows it
                self.guards.conditions[f"{self.name(name)} not in {table}"] = where(name, code)
        self._pending.extend((sys.modules.get(n), where(n, code), True) for n in names.imports)

    def _look_inside(self, item: Any) -> None:
        kind, module = type(item), module_of(item)
        if {module, ".".join(module.split(".")[:2])} & RESTLESS_MODULES:
            self._refuse(f"uses {module}, whose results change from call to call")
        elif isinstance(item, Tensor):
            self.tensors[id(item)] = item
            if "name" in self.watch.names.attributes:
                self.guards.pin(f"{self.name(item)}._name", item._name, self._label)
            if not is_trusted(kind):
                self._pin_object(item)
        elif isinstance(item, np.ndarray | np.generic):
            self._require(f"equal({self.name(item)}, {self.name(item.copy())})")
            self._follow(*(item.flat if item.dtype == object else ()))
        elif isinstance(item, ModuleType):
            if item is np and "random" in self.watch.names.attributes | self.watch.names.methods:
                self._follow(np.random)
            elif not is_trusted(item):
                self._pin_entries(item)
        elif isinstance(item, FunctionType):
            self._pin_function(item)
        elif isinstance(item, type):
            for base in item.__mro__:
                if not is_trusted(base):
                    self._require(f"len({self.name(vars(base))}) == {len(vars(base))}")
                    self._pin_entries(base)
        elif isinstance(item, Op):
            self._follow(item.forward, *item.rules)
        elif isinstance(item, functools.partial):
            self._follow(item.func, item.args, item.keywords)
        elif isinstance(item, property | staticmethod | classmethod):
            self._follow(getattr(item, "fget", None), getattr(item, "__func__", None))
        elif callable(item) and hasattr(kind, "__self__"):  # a method, or a C function
            owner = None if isinstance(item.__self__, ModuleType) else item.__self__
            self._follow(getattr(item, "__func__", None), owner)
        elif module == "autograd_mini.compiler.function" or hasattr(kind, "cache_info"):
            self._follow(item.__wrapped__)
        elif module != "contextlib":
            self._pin_items(item)
            self._pin_object(item)
            in_c = (base for base in kind.__mro__ if is_written_in_c(base))
            binds, trusted = hasattr(kind, "__get__"), is_trusted(item)
            is_field = binds and (trusted or module.endswith("collections"))  # as of a named tuple
            stateless = is_field or (callable(item) and (binds or trusted))
            visible = all(
                base in TRANSPARENT or issubclass(base, (frozenset, *VALUES)) for base in in_c
            )
            if not (visible or stateless or module == "typing"):
                self._refuse(f"is a {kind.__name__}, whose state cannot be watched")

    def _pin_function(self, function: FunctionType) -> None:
        code, name = function.__code__, self.name(function)
        self._pin_entries(function)
        if code not in self.watch.ran:
            return
        self._follow(function.__defaults__, function.__kwdefaults__)
        if not is_library(code):
            self._require(f"{name}.__code__ is {self.name(code)}")
            self._require(f"{name}.__defaults__ is {self.name(function.__defaults__)}")
        for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                item = cell.cell_contents
            except ValueError:  # not assigned yet
                continue
            if is_library(code):
                self._follow(item)
            else:
                self._pin(f"{self.name(cell)}.cell_contents", item, where(variable, code))

    def _pin_entries(self, owner: Any) -> None:
        table, listed = self.name(vars(owner)), self.watch.has_listed(owner)
        for key, item in list(vars(owner).items()):
            named = self.watch.may_have_read(owner, key, item)
            if named or (listed and not key.startswith("__")):
                path = f"{table}[{self.name(key)}]"
                self._pin(path, item, f"`{key}` of {self._label}", self._named and named)

    def _pin_items(self, item: Any) -> None:
        if isinstance(item, dict):
            name, values = self.name(item), tuple(item.values())
            self._require(f"equal([*{name}], {self.name([*item])})")
            self._require(f"same_items({name}.values(), {self.name(values)})")
            self._follow(*item, *values)
        elif isinstance(item, list | set | deque | tuple | frozenset):
            name = self.name(item)
            if type(item) is list and len(item) <= 32:  # faster when spelled out
                checks = (f" and {name}[{i}] is {self.name(v)}" for i, v in enumerate(item))
                self._require(f"len({name}) == {len(item)}{''.join(checks)}")
            elif not isinstance(item, tuple | frozenset):
                self._require(f"same_items({name}, {self.name(tuple(item))})")
            self._follow(*item)

    def _pin_object(self, item: Any) -> None:
        kind = type(item)
        self._follow(kind)
        if not is_trusted(kind):
            self._require(f"type({self.name(item)}) is {self.name(kind)}")
        for base in kind.__mro__:
            members = (
                vars(base).items() if "__slots__" in vars(base) and not is_trusted(base) else ()
            )
            for slot in (
                key for key, member in members if isinstance(member, MemberDescriptorType)
            ):
                value = getattr(item, slot, MISSING)
                if self.watch.may_have_read(item, slot, value) or self.watch.has_listed(item):
                    path = f"getattr({self.name(item)}, {self.name(slot)}, {self.name(MISSING)})"
                    self._pin(path, value, f"`{slot}` of {self._label}", self._named)
        if kind.__dictoffset__:
            self._require(f"len({self.name(vars(item))}) == {len(vars(item))}")
            self._pin_entries(item)
