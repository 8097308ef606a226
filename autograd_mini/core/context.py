"""What is in force while an op runs: grad mode, the module being called and an observer.

Each is a `ContextVar`, so one thread's setting never reaches another.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, ContextDecorator, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    from autograd_mini.core.graph import Node
    from autograd_mini.core.op import Op
    from autograd_mini.core.tensor import Tensor

T = TypeVar("T")


class Scope(NamedTuple):
    """One call of a module, inside the call that made it."""

    module: Any
    parent: Scope | None


class Observer:
    """Hears what the engine does. The compiler and anomaly detection are observers."""

    # Whether backward and the optimizers must compute on tensors, where every op is heard.
    hears_everything = False

    def forward(self, op: Op, values: list[Any], params: dict[str, Any]) -> Any:
        """Compute an op's value from bare arrays."""
        return op.forward(*values, **params)

    def applied(self, op: Op, inputs: tuple[Any, ...], params: dict[str, Any], out: Tensor) -> None:
        """An op has made `out`."""

    def differentiated(self, node: Node, index: int, grad: Any, result: Any) -> None:
        """The rule for input `index` of `node` has turned `grad` into `result`."""

    def created(self, tensor: Tensor, source: Tensor | None) -> None:
        """A leaf was made, from another tensor's value or from plain data."""

    def assigning(self, tensor: Tensor, value: Tensor) -> None:
        """A leaf is about to take a new value."""

    def touching_grad(self, tensor: Tensor, *, writing: bool) -> None:
        """`tensor.grad` is about to be read or set."""

    def escaped(self, tensor: Tensor, how: str) -> None:
        """A tensor's numbers were handed to plain Python."""


grad_enabled: ContextVar[bool] = ContextVar("grad_enabled", default=True)
current_scope: ContextVar[Scope | None] = ContextVar("current_scope", default=None)
current_observer: ContextVar[Observer | None] = ContextVar("current_observer", default=None)


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Give a context variable a value for the length of a `with` block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


if TYPE_CHECKING:

    class Block(AbstractContextManager[None], ContextDecorator):
        """What `with` takes, and what also decorates a function."""


def no_grad() -> Block:
    """Record no graph inside this `with` block, or inside the function that it decorates."""
    return setting(grad_enabled, False)  # type: ignore[return-value]


def everything_is_heard() -> bool:
    """Whether work that could run on bare arrays has to run on tensors."""
    observer = current_observer.get()
    return observer is not None and observer.hears_everything
