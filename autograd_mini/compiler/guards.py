"""The conditions under which a recorded program still stands for its function.

Whatever a function reads, it reaches from its arguments, globals and closure, through attributes
that its code names. So we walk those, and pin each link with one Python expression.
"""

from __future__ import annotations

import datetime
import enum
import functools
import operator
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import PurePath
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from autograd_mini.compiler.program import equal
from autograd_mini.compiler.record import Recorder, is_array
from autograd_mini.compiler.watch import Watch, is_library, names_in
from autograd_mini.core.context import grad_enabled
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor
from autograd_mini.core.transforms import inside_transform

VALUES = (int, float, complex, str, bytes, range, slice, np.generic, np.dtype, PurePath)
UNCHANGING = (*VALUES, type(None), type(...), enum.Enum, np.ufunc, datetime.timedelta)
# What these give is different on each call, with no change that a guard could see.
RESTLESS_MODULES = {"numpy.random", "random", "_random", "secrets", "time", "datetime", "uuid"}
TRUSTED_PACKAGES = {"autograd_mini", "numpy", "builtins", "contextlib", "typing", "abc", "math"}
MISSING = object()


def module_of(item: Any) -> str:
    name = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", None)
    return name if isinstance(name, str) else type(item).__module__


def is_trusted(item: Any) -> bool:
    return module_of(item).partition(".")[0] in TRUSTED_PACKAGES


def same_items(container: Any, items: tuple[Any, ...]) -> bool:
    return len(container) == len(items) and all(map(operator.is_, container, items))


class Guards:
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Pin the form of the arguments. `pin_state` adds the rest, after the call."""
        self.conditions: dict[str, str] = {}  # each with the words for what it pins
        self.namespace: dict[str, Any] = {"equal": equal, "same_items": same_items}
        self.arguments: dict[str, Any] = {}  # the arrays and tensors, by expression
        self.on_entry: dict[str, str] = {}  # more conditions, which the call itself may break
        self.obstacle: str | None = None
        self._pending: deque[tuple[Any, str, frozenset[str] | None, bool]] = deque()
        self._seen: dict[tuple[int, frozenset[str] | None, bool], Any] = {}
        for mode in (grad_enabled, inside_transform):
            self.conditions[f"{self.name(mode.get)}() is {mode.get()}"] = mode.name
        self._pin_container("args", args)
        self._pin_container("kwargs", kwargs)
        self.signature = tuple(self.conditions)

    def name(self, item: Any) -> str:
        """What generated code calls an object. No user's text ever goes into that code."""
        name = f"c{len(self.namespace)}"
        self.namespace[name] = item
        return name

    def test(self, conditions: Iterable[str]) -> Callable[[Any, Any], bool]:
        source = f"lambda args, kwargs: {' and '.join(conditions)}"
        check = eval(source, self.namespace)

        def holds(args: Any, kwargs: Any) -> bool:
            try:
                return bool(check(args, kwargs))
            except (LookupError, AttributeError, ValueError):  # what it pins is gone
                return False

        return holds

    def first_broken(self, args: Any, kwargs: Any) -> str | None:
        broken = (text for c, text in self.conditions.items() if not self.test([c])(args, kwargs))
        return next(broken, None)

    def _pin_container(self, path: str, container: Any) -> None:
        self.conditions[f"len({path}) == {len(container)}"] = "the number of arguments"
        keyed = isinstance(container, dict)
        if keyed and container:
            self.conditions[f"[*{path}] == {self.name([*container])}"] = "the arguments' names"
        for key, item in container.items() if keyed else enumerate(container):
            self._pin_argument(f"{path}[{self.name(key) if keyed else key}]", item)

    def _pin_argument(self, path: str, item: Any) -> None:
        nested = type(item) in (tuple, list, dict) or (
            isinstance(item, tuple) and hasattr(item, "_fields")
        )
        if not (nested or is_array(item) or isinstance(item, Tensor)):
            self._pin(path, item, "an argument")
            return
        self.conditions[f"type({path}) is {self.name(type(item))}"] = "an argument's type"
        if nested:
            self._pin_container(path, item)
            return
        if twin := next((p for p, other in self.arguments.items() if other is item), None):
            self.conditions[f"{path} is {twin}"] = "which arguments are the same"
        self.arguments[path] = item
        form = f"{path}.shape == {item.shape} and {path}.dtype == {self.name(item.dtype)}"
        if isinstance(item, Tensor):
            form += f" and {path}._requires_grad is {item._requires_grad}"
            form += f" and {path}._node is None" * item._requires_grad
        self.conditions[form] = "an argument's shape, dtype or graph"

    def _pin(
        self,
        path: str,
        item: Any,
        label: str,
        names: frozenset[str] | None = None,
        named: bool = True,
    ) -> None:
        """Require `path` to go on giving `item`, and look inside it."""
        condition = f"{path} is {(name := self.name(item))}"
        if isinstance(item, VALUES):
            condition = f"({condition} or equal({path}, {name}))"
        self.conditions[condition] = label
        self._pending.append((item, label, names, named))

    def pin_state(self, function: Any, watch: Watch, recorder: Recorder) -> None:
        self._pending.append((function, "the function", None, True))
        for (code, _), variables in watch.user_globals.items():
            self._pin_globals(code, variables)
        while self._pending:
            item, label, names, named = self._pending.popleft()
            key = id(item), names if isinstance(item, ModuleType) else None, named
            if key not in self._seen and not isinstance(item, UNCHANGING):
                self._seen[key] = item
                self._look_inside(item, label, names, named, watch)
        self._pin_tensors(recorder)
        self.arguments, self._seen = {}, {}  # the recorded call's data must not stay alive

    def _pin_globals(self, code: CodeType, variables: dict[str, Any]) -> None:
        names, table = names_in(code), self.name(variables)
        where = f" in {code.co_qualname} ({code.co_filename}:{code.co_firstlineno})"
        for name in sorted(names.globals & variables.keys()):
            path = f"{table}[{self.name(name)}]"
            self._pin(path, variables[name], f"`{name}`{where}", names.attributes)
        for name in names.imports:
            self._pending.append((sys.modules.get(name), f"`{name}`{where}", None, True))

    def _pin_tensors(self, recorder: Recorder) -> None:
        captured = recorder.program.captured
        self.namespace.update(captured)
        reached = {id(item): item for item in self._seen.values() if isinstance(item, Tensor)}
        reached.update((id(tensor), tensor) for tensor in captured.values())
        for tensor in reached.values():
            frozen = "" if tensor._requires_grad else "not "
            self.conditions[f"{frozen}{self.name(tensor)}._requires_grad"] = "requires_grad"
        # A tensor that came two ways is one value in the program, so the ways must stay joined.
        # And arguments that were apart must stay apart, since the program may assign to one.
        apart: dict[int, str] = {}
        self.on_entry |= {
            f"{holder}._grad is {'not ' * had}None": "a gradient"
            for holder, had in recorder.had_grad.items()
        }
        for path, tensor in recorder.indirect.items():
            if id(tensor) in reached:
                self.on_entry[f"{path} is {self.name(tensor)}"] = "an argument"
            elif (first := apart.setdefault(id(tensor), path)) != path:
                self.on_entry[f"{path} is {first}"] = "an argument"
        if passed := [f"id({path})" for path in apart.values() if path in self.arguments]:
            others = f"{{{', '.join(passed)}}} - {self.name(frozenset(reached))}"
            self.on_entry[f"len({others}) == {len(passed)}"] = "which arguments are the same"

    def _look_inside(
        self, item: Any, label: str, names: frozenset[str] | None, named: bool, watch: Watch
    ) -> None:
        def follow(*items: Any) -> None:
            self._pending.extend((inner, label, None, named) for inner in items)

        module = module_of(item)
        if isinstance(item, Tensor):
            return
        if named and {module, ".".join(module.split(".")[:2])} & RESTLESS_MODULES:
            self.obstacle = f"{label} uses {module}, whose results change from call to call"
        elif isinstance(item, np.ndarray):
            self.conditions[f"equal({self.name(item)}, {self.name(item.copy())})"] = label
            follow(*(item.flat if item.dtype == object else ()))
        elif isinstance(item, ModuleType):
            wanted = watch.attributes if names is None else names
            if item is np and "random" in (names or ()):
                follow(np.random)
            elif not is_trusted(item):
                self._pin_entries(vars(item), wanted, watch.lists_anything, label, named)
        elif isinstance(item, FunctionType):
            if item.__code__ in watch.ran:
                self._pin_closure(item, label)
                follow(item.__defaults__, item.__kwdefaults__)
            self._pin_entries(vars(item), watch.attributes, False, label, named)
        elif isinstance(item, type):
            for base in item.__mro__:
                if not is_trusted(base):
                    self.conditions[f"len({self.name(vars(base))}) == {len(vars(base))}"] = label
                    self._pin_entries(
                        vars(base), watch.attributes, watch.lists_anything, label, named
                    )
        elif isinstance(item, Op):
            follow(item.forward, *item.rules)
        elif isinstance(item, functools.partial):
            follow(item.func, item.args, item.keywords)
        elif isinstance(item, property | staticmethod | classmethod):
            follow(getattr(item, "fget", None), getattr(item, "__func__", None))
        elif callable(item) and hasattr(type(item), "__self__"):  # a method, or a C function
            owner = item.__self__
            follow(
                getattr(item, "__func__", None), None if isinstance(owner, ModuleType) else owner
            )
        elif module == "autograd_mini.compiler.function" or hasattr(item, "cache_info"):
            follow(item.__wrapped__)
        elif not (
            self._pin_items(item, label, named) | self._pin_object(item, label, named, watch)
        ):
            harmless = hasattr(type(item), "__get__") or (is_trusted(item) and callable(item))
            if named and not harmless:
                self.obstacle = f"{label} is a {type(item).__name__}, whose state cannot be watched"

    def _pin_closure(self, function: FunctionType, label: str) -> None:
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                item = cell.cell_contents
            except ValueError:  # not assigned yet
                continue
            if is_library(code):
                self._pending.append((item, label, None, True))
            else:
                where = f"`{name}` in {code.co_qualname} ({code.co_filename}:{code.co_firstlineno})"
                self._pin(
                    f"{self.name(cell)}.cell_contents", item, where, names_in(code).attributes
                )

    def _pin_entries(
        self, table: Any, wanted: Iterable[str], everything: bool, label: str, named: bool
    ) -> None:
        wanted, owner = set(wanted), self.name(table)
        for key, item in list(table.items()):
            if key in wanted or (everything and not key.startswith("__")):
                path = f"{owner}[{self.name(key)}]"
                self._pin(path, item, f"`{key}` of {label}", None, named and key in wanted)

    def _pin_items(self, item: Any, label: str, named: bool) -> bool:
        if isinstance(item, dict):
            name, inner = self.name(item), tuple(item.values())
            self.conditions[f"equal([*{name}], {self.name([*item])})"] = label
            self.conditions[f"same_items({name}.values(), {self.name(inner)})"] = label
        elif isinstance(item, list | set | deque | tuple | frozenset):
            name, inner = self.name(item), tuple(item)
            if type(item) is list and len(item) <= 32:  # faster when spelled out
                checks = (f" and {name}[{i}] is {self.name(v)}" for i, v in enumerate(inner))
                self.conditions[f"len({name}) == {len(item)}{''.join(checks)}"] = label
            elif not isinstance(item, tuple | frozenset):
                self.conditions[f"same_items({name}, {self.name(inner)})"] = label
        else:
            return False
        self._pending.extend((value, label, None, named) for value in inner)
        return True

    def _pin_object(self, item: Any, label: str, named: bool, watch: Watch) -> bool:
        """Pin an instance's attributes. False if it may have state that Python cannot see."""
        kind = type(item)
        if kind.__module__ == "contextlib":
            return True
        self._pending.append((kind, label, None, named))
        slots = [
            name
            for base in kind.__mro__
            if "__slots__" in vars(base)
            for name, member in vars(base).items()
            if isinstance(member, MemberDescriptorType)
        ]
        for name in slots:
            if name in watch.attributes or watch.lists_anything:
                path = f"getattr({self.name(item)}, {self.name(name)}, {self.name(MISSING)})"
                self._pin(path, getattr(item, name, MISSING), f"`{name}` of {label}", None, named)
        if hasattr(item, "__dict__"):
            table, everything = vars(item), watch.lists_anything or id(item) in watch.listed
            self.conditions[f"len({self.name(table)}) == {len(table)}"] = label
            self._pin_entries(table, watch.attributes, everything, label, named)
        visible = bool(slots) or hasattr(item, "__dict__") or kind is object
        return visible and not isinstance(item, threading.local)
