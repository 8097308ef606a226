"""The conditions under which a recorded program still stands for its function, as Python."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import Any

import numpy as np

from autograd_mini.compiler.arguments import is_array
from autograd_mini.compiler.program import equal
from autograd_mini.compiler.record import Recorder
from autograd_mini.core.context import grad_enabled
from autograd_mini.core.dispatch import is_nested
from autograd_mini.core.tensor import Tensor
from autograd_mini.core.transforms import inside_transform

GONE = (LookupError, AttributeError, ValueError)  # from a condition on what is not there
VALUES = (int, float, complex, str, bytes, range, slice, np.number, np.bool_, np.dtype, PurePath)


def same_items(container: Any, items: tuple[Any, ...]) -> bool:
    return len(container) == len(items) and all(map(operator.is_, container, items))


class Guards:
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Pin the form of the arguments. What the function reads is added after the call."""
        self.conditions: dict[str, str] = {}  # each with the words for what it pins
        self.on_entry: dict[str, str] = {}  # more conditions, which the call itself may break
        self.namespace: dict[str, Any] = {"equal": equal, "same_items": same_items}
        self.arguments: dict[str, Any] = {}  # the arrays and tensors, by expression
        self.objects: list[Any] = []  # the other arguments
        for mode in (grad_enabled, inside_transform):
            self.conditions[f"{self.name(mode.get)}() is {mode.get()}"] = mode.name
        self._pin_container("args", args)
        self._pin_container("kwargs", kwargs)
        self.signature = tuple(self.conditions)

    @property
    def before_a_call(self) -> list[str]:
        return [*self.conditions, *self.on_entry]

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
            except GONE:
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
        nested = is_nested(item)
        if not (nested or is_array(item) or isinstance(item, Tensor)):
            self.pin(path, item, "an argument")
            self.objects.append(item)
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

    def pin(self, path: str, item: Any, label: str) -> None:
        """Require `path` to go on giving `item`."""
        condition = f"{path} is {(name := self.name(item))}"
        if isinstance(item, VALUES):
            condition = f"({condition} or equal({path}, {name}))"
        self.conditions[condition] = label

    def pin_tensors(self, reached: dict[int, Tensor], recorder: Recorder) -> None:
        captured = recorder.program.captured
        self.namespace.update(captured)
        reached = reached | {id(tensor): tensor for tensor in captured.values()}
        for tensor in reached.values():
            frozen = "" if tensor._requires_grad else "not "
            self.conditions[f"{frozen}{self.name(tensor)}._requires_grad"] = "requires_grad"
        for holder, had in recorder.had_grad.items():
            self.on_entry[f"{holder}._grad is {'not ' * had}None"] = "a gradient"
        # A tensor that came two ways is one value in the program, so the ways must stay joined.
        # And arguments that were apart must stay apart, since the program may assign to one.
        apart: dict[int, str] = {}
        for path, tensor in recorder.indirect.items():
            if id(tensor) in reached:
                self.on_entry[f"{path} is {self.name(tensor)}"] = "an argument"
            elif (first := apart.setdefault(id(tensor), path)) != path:
                self.on_entry[f"{path} is {first}"] = "an argument"
        if not self.arguments.keys().isdisjoint(apart.values()):
            ids = ", ".join(f"id({path})" for path in apart.values())
            others = f"{{{ids}}} - {self.name(frozenset(reached))}"
            self.on_entry[f"len({others}) == {len(apart)}"] = "which arguments are the same"
        self.arguments = {}  # the recorded call's data must not stay alive
