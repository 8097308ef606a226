"""Recording is an ordinary call with an observer, so it never has to be undone."""

from __future__ import annotations

import itertools
import weakref
from functools import partial
from typing import Any

from autograd_mini.core.arrays import Value
from autograd_mini.core.graph import Node
from autograd_mini.core.hooks import Change, Observer, observers
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor, array_of, node_of
from autograd_mini.core.views import StaleView
from autograd_mini.tracing.program import Instruction, Var


class Recorder(Observer):
    """Follows which Var each tensor holds. A subclass says what to do with a tensor of no Var."""

    traces = True

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self._vars: dict[int, tuple[Var, weakref.ref[Tensor]]] = {}  # by the tensor's id
        self._calls: weakref.WeakKeyDictionary[Node, tuple[Any, ...]] = weakref.WeakKeyDictionary()
        self._numbers = itertools.count()

    def known(self, tensor: Value) -> Var | None:
        if type(tensor) is StaleView:
            array_of(tensor)  # which refreshes it
        return self._vars.get(id(tensor), (None,))[0]

    def define(self, tensor: Tensor, var: Var | None = None) -> Var:
        var = var or Var(next(self._numbers), tensor.shape, tensor.dtype)
        # Its id may be used again. Keeping it alive would hold every activation until the end.
        self._vars[id(tensor)] = var, weakref.ref(tensor, partial(self._vars.pop, id(tensor)))
        return var

    def outside(self, tensor: Tensor) -> Var:
        """The Var for a tensor that no recorded op made."""
        raise NotImplementedError

    def operand(self, item: Value) -> Any:
        return (self.known(item) or self.outside(item)) if isinstance(item, Tensor) else item

    def emit(self, op: Op, operands: tuple[Any, ...], params: dict[str, Any], out: Tensor) -> None:
        self.instructions.append(Instruction(self.define(out), op, operands, params))

    def remember(self, out: Tensor, operands: tuple[Any, ...]) -> None:
        """Note the Vars of a node's values, which its rules will get."""
        if type(node := node_of(out)) is Node:
            self._calls[node] = (self.known(out), *operands)

    def as_array(self, tensor: Tensor) -> Value:
        """What to hand out where an unrecorded call would give an array."""
        return tensor.detach()

    def needs(self, tensor: Tensor) -> bool:
        return False

    def recalled_as(self, twin: Tensor, tensor: Tensor) -> None:
        """`twin` is a second handle on a tensor's present value, and on its place in the graph."""
        if var := self.known(tensor):
            self.define(twin, var)

    def computing(self, op: Op, inputs: tuple[Any, ...], forward: Any, *values: Value) -> Value:
        token = observers.set(())  # what a forward does with tensors is its own affair
        try:
            return forward(*values)
        finally:
            observers.reset(token)

    def recalled(self, node: Node, out: Tensor, inputs: list[Value]) -> None:
        for tensor, var in zip((out, *inputs), self._calls.get(node, ()), strict=False):
            if type(var) is Var:
                self.define(tensor, var)

    def changing(self, tensor: Tensor, value: Tensor, how: Change) -> None:
        if var := self.known(value):
            self.define(tensor, var)
        else:
            self._vars.pop(id(tensor), None)


def as_array(tensor: Tensor) -> Value:
    """A tensor's numbers as an array or a scalar, or what stands for one while it is recorded."""
    for observer in reversed(observers.get()):
        if isinstance(observer, Recorder):
            return observer.as_array(tensor)
    return tensor.numpy()[()]
