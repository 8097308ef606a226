"""The conditions under which a recorded program still stands for its function, as Python."""

from __future__ import annotations

import contextvars
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from autograd_mini.compiler.frontend.harmless import VALUES
from autograd_mini.core.hooks import grad_enabled, inside_transform
from autograd_mini.core.tensor import Tensor, node_of
from autograd_mini.core.trees import is_nested

GONE = (LookupError, AttributeError, ValueError, TypeError)  # from a condition on what is not there
Test = Callable[[Any, Any], bool]  # of a call's args and kwargs


def equal(a: Any, b: Any) -> bool:
    """Equality that is exact about types and bits, and takes other objects by identity."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, np.ndarray | np.generic | float | complex):
        a, b = np.asarray(a), np.asarray(b)
        return bool(a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes())
    if type(a) in (list, tuple):
        return len(a) == len(b) and all(map(equal, a, b))
    return isinstance(a, VALUES) and bool(a == b) and getattr(a, "__dict__", None) is None


def same_items(container: Any, items: tuple[Any, ...]) -> bool:
    return len(container) == len(items) and all(map(operator.is_, container, items))


def is_array(item: Any) -> bool:
    return type(item) is np.ndarray and item.dtype.kind in "fiubc" and item.dtype.isnative


def is_table(item: Any) -> bool:
    """Whether it is a DataFrame or a Series of numbers, or behaves like one."""
    kind = type(item)
    return hasattr(kind, "to_numpy") and hasattr(kind, "__array__") and is_array(np.asarray(item))


def error_setting() -> contextvars.ContextVar[Any]:
    """The variable in which NumPy keeps `np.errstate`. Reading it is far faster than `geterr`."""

    def find() -> Any:
        with np.errstate(all="ignore"):
            return next(iter(contextvars.copy_context()))

    return contextvars.Context().run(find)  # type: ignore[no-any-return]


ERROR_SETTING = error_setting()


def errors_are_quiet() -> bool:
    return {"ignore", "warn"}.issuperset(np.geterr().values())


class Guards:
    """Conditions in the order in which they can be evaluated, each with words for what it pins."""

    def __init__(self) -> None:
        self.conditions: dict[str, object] = {}
        self.namespace: dict[str, Any] = {
            "equal": equal, "same_items": same_items, "node_of": node_of, "asarray": np.asarray,
        }  # fmt: skip
        self.cost = 0.0  # of a check, in nanoseconds
        self.dearest: object = None
        self._names: dict[int, str] = {}

    def copy(self) -> Guards:
        twin = Guards()
        vars(twin).update({k: v.copy() if type(v) is dict else v for k, v in vars(self).items()})
        return twin

    def name(self, item: Any) -> str:
        """What generated code calls an object. No user's text ever goes into that code."""
        if id(item) not in self._names:
            self._names[id(item)] = f"c{len(self.namespace)}"
            self.namespace[self._names[id(item)]] = item
        return self._names[id(item)]

    def require(self, condition: str, label: object, cost: float = 20) -> None:
        if condition not in self.conditions:
            self.conditions[condition] = label
            self.dearest = label if cost > self.cost / 2 else self.dearest
            self.cost += cost

    def pin(self, path: str, item: Any, label: object) -> None:
        """Require `path` to go on giving `item`."""
        condition = f"{path} is {(name := self.name(item))}"
        if isinstance(item, VALUES) or type(item) is tuple:
            condition = f"({condition} or equal({path}, {name}))"
        self.require(condition, label)

    def pin_contents(self, array: Any, snapshot: Any, label: object) -> None:
        condition = f"equal({self.name(array)}, {self.name(snapshot)})"
        self.require(condition, f"the numbers in {label}", 500 + array.nbytes / 4)

    def pin_apart(self, paths: list[str], others: Iterable[int]) -> None:
        """Require the paths to give different objects, and none with one of the other ids."""
        if paths:
            ids = ", ".join(f"id({path})" for path in paths)
            condition = f"len({{{ids}}} - {self.name(frozenset(others))}) == {len(paths)}"
            self.require(condition, "which arguments are the same")

    def test(self, conditions: Iterable[str] | None = None) -> Test:
        source = " and ".join(self.conditions if conditions is None else conditions)
        check = eval(f"lambda args, kwargs: {source}", self.namespace)

        def holds(args: Any, kwargs: Any) -> bool:
            try:
                return bool(check(args, kwargs))
            except GONE:
                return False

        return holds

    def first_broken(self, args: Any, kwargs: Any) -> str | None:
        broken = (text for c, text in self.conditions.items() if not self.test([c])(args, kwargs))
        return next(map(str, broken), None)


class Signature:
    """Pins the modes and the form of the arguments, and sorts the arguments by what they are."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.guards = Guards()
        self.data: dict[str, Any] = {}  # arrays, tables and tensors, by expression
        self.objects: list[Any] = []
        name, require = self.guards.name, self.guards.require
        for mode in (grad_enabled, inside_transform):
            require(f"{name(mode.get)}() is {mode.get()}", "the grad mode")
        quiet = f"{name(errors_are_quiet)}() is {errors_are_quiet()}"
        require(
            f"({name(ERROR_SETTING.get)}() is {name(ERROR_SETTING.get())} or {quiet})", "np.seterr"
        )
        self._pin_container("args", args)
        self._pin_container("kwargs", kwargs)

    def _pin_container(self, path: str, container: Any) -> None:
        guards, keyed = self.guards, isinstance(container, dict)
        guards.require(f"len({path}) == {len(container)}", "the number of arguments")
        if keyed and container:
            guards.require(f"equal([*{path}], {guards.name([*container])})", "the arguments' names")
        for key, item in container.items() if keyed else enumerate(container):
            self._pin_argument(f"{path}[{guards.name(key) if keyed else key}]", item)

    def _pin_argument(self, path: str, item: Any) -> None:
        guards, nested, table = self.guards, is_nested(item), is_table(item)
        if not (nested or table or is_array(item) or isinstance(item, Tensor)):
            guards.pin(path, item, "an argument")
            self.objects.append(item)
            return
        kind = f"{path}.__class__" if isinstance(item, Tensor) else f"type({path})"
        guards.require(f"{kind} is {guards.name(item.__class__)}", "an argument's type")
        if nested:
            self._pin_container(path, item)
            return
        if twin := next((p for p, other in self.data.items() if other is item), None):
            guards.require(f"{path} is {twin}", "which arguments are the same")
        self.data[path] = item
        array, dtype = (f"asarray({path})", np.asarray(item).dtype) if table else (path, item.dtype)
        form = f"{path}.shape == {item.shape} and {array}.dtype == {guards.name(dtype)}"
        if isinstance(item, Tensor):
            form += f" and {path}.requires_grad is {item.requires_grad}"
            form += (
                f" and (node_of({path}) is None) is {node_of(item) is None}" * item.requires_grad
            )
        guards.require(form, "an argument's shape, dtype or graph")
