"""What is in force while an op runs: grad mode, the module being called, and the observers.

Each is a `ContextVar`, so one thread's setting never reaches another.
"""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import AsyncGenerator, Callable, Generator
from contextvars import ContextVar, Token
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar, cast

from autograd_mini.core.arrays import Value
from autograd_mini.core.sites import Site

if TYPE_CHECKING:
    from autograd_mini.core.graph import Node, Source
    from autograd_mini.core.op import Op
    from autograd_mini.core.tensor import Tensor

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
Change = Literal["assign", "write", "refresh"]


class Scope(NamedTuple):
    """One call of a module, inside the call that made it."""

    module: Any
    parent: Scope | None
    site: Site | None = None  # for a layer of ours, the line that declared it


class Observer:
    """Hears what the engine does. Observers form a stack, and each of them hears everything."""

    traces = False  # whether backward must compute on tensors too, where each op is heard

    def needs(self, tensor: Tensor) -> bool:
        """Whether it will look at this value after a write, which then must not be in place."""
        return True

    def computing(self, op: Op, inputs: tuple[Any, ...], forward: Any, *values: Value) -> Value:
        """Wrap the call of an op's forward."""
        return forward(*values)

    def applied(self, op: Op, inputs: tuple[Any, ...], params: dict[str, Any], out: Tensor) -> None:
        """An op has made `out`."""

    def created(self, tensor: Tensor, source: Tensor | None) -> None:
        """A tensor was made with no op, from another one's value or from plain data."""

    def recalled(self, node: Node, out: Tensor, inputs: list[Value]) -> None:
        """A node's values were made into tensors again, for its rules."""

    def differentiated(self, node: Node, index: int, grad: Value, share: Value) -> None:
        """The rule for input `index` of `node` has turned `grad` into `share`."""

    def changing(self, tensor: Tensor, value: Tensor, how: Change) -> None:
        """A tensor is about to take another one's value."""

    def touching_grad(self, tensor: Tensor, *, writing: bool) -> None:
        """`tensor.grad` is about to be read or set."""

    def escaped(self, tensor: Tensor, how: str) -> None:
        """A tensor's numbers were handed to plain Python."""


grad_enabled: ContextVar[bool] = ContextVar("grad_enabled", default=True)
inside_transform: ContextVar[bool] = ContextVar("inside_transform", default=False)
current_scope: ContextVar[Scope | None] = ContextVar("current_scope", default=None)
observers: ContextVar[tuple[Observer, ...]] = ContextVar("observers", default=())
# Backward calls it with each node, its gradient, and whether its arrays are about to go.
Visitor = Callable[["Source", Value, bool], None]
# `Tensor.backward` first calls each with the nodes, oldest first, the seed, and whether it frees.
backward_hooks: list[Callable[[list[Source], Value, bool], Visitor | None]] = []


class Setting(Generic[T]):
    """A context variable's value inside a `with` block, or inside a function that it decorates."""

    def __init__(self, variable: ContextVar[T], change: Callable[[T], T]) -> None:
        self.variable, self.change = variable, change
        self.tokens: list[Token[T]] = []

    def __enter__(self) -> None:
        self.tokens.append(self.variable.set(self.change(self.variable.get())))

    def __exit__(self, *error: object) -> None:
        self.variable.reset(self.tokens.pop())

    def __call__(self, function: F) -> F:
        def call(*args: Any, **kwargs: Any) -> Any:
            with Setting(self.variable, self.change):
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from self.steps(function(*args, **kwargs)))

        async def wait(*args: Any, **kwargs: Any) -> Any:
            return await self.steps(function(*args, **kwargs))

        async def stream(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
            items, end = function(*args, **kwargs), object()
            while (item := await self.steps(anext(items, end))) is not end:
                yield item

        kinds = {
            generate: inspect.isgeneratorfunction,
            wait: inspect.iscoroutinefunction,
            stream: inspect.isasyncgenfunction,
        }
        wrapper: Any = next((each for each, test in kinds.items() if test(function)), call)
        return cast(F, functools.wraps(function, updated=())(wrapper))

    @types.coroutine
    def steps(self, body: Any) -> Generator[Any, Any, Any]:
        """Drive a generator with the setting, and leave its caller without it."""
        inside, resume, message = self.change(self.variable.get()), body.send, None
        while True:
            token = self.variable.set(inside)
            try:
                item = resume(message)
            except StopIteration as stop:
                return stop.value
            finally:
                inside = self.variable.get()
                self.variable.reset(token)
            try:
                resume, message = body.send, (yield item)
            except BaseException as error:
                resume, message = body.throw, error


def setting(variable: ContextVar[T], value: T) -> Setting[T]:
    return Setting(variable, lambda _: value)


def no_grad() -> Setting[bool]:
    """Record no graph inside this `with` block, or inside the function that it decorates."""
    return setting(grad_enabled, False)


def observing(*added: Observer) -> Setting[tuple[Observer, ...]]:
    return Setting(observers, lambda stack: (*stack, *added))


def is_traced() -> bool:
    """Whether work that could run on bare arrays has to run on tensors."""
    return bool(stack := observers.get()) and any(observer.traces for observer in stack)
