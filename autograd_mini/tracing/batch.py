"""Records what a function does to one example, so that it can be done to all of them at once."""

from __future__ import annotations

import gc
import itertools
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.hooks import Change, grad_enabled, observers, setting
from autograd_mini.core.op import Op
from autograd_mini.core.sites import Site, describe_site, user_site
from autograd_mini.core.tensor import Tensor, adopt, array_of, grad_of, node_of, source_of, wrap
from autograd_mini.tracing.program import Var
from autograd_mini.tracing.recorder import Recorder

DETACH = Op("detach", lambda x: x, None, kind="view")
RETURN_IT = "return the value from the function instead"


class MappedValueError(TypeError):
    """A value that differs from example to example was used as if it were one."""


class BatchRecorder(Recorder):
    """Only mapped values have Vars. Any other operand stands in an instruction as a tensor."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.batches: dict[Var, Tensor] = {}  # the inputs, with the examples along axis 0
        self.tracked: set[Var] = set()  # made in grad mode
        self.quiet: set[Var] = set()  # made where NaN deserves no warning, as in a rule
        self._sites: dict[Var, Site] = {}
        self._local: set[int] = set()  # the ids of tensors that the call has made

    def take(self, example: Tensor, batch: Tensor) -> Tensor:
        self.batches[self.define(example)] = batch
        self._local.add(id(example))
        return example

    def outside(self, tensor: Tensor) -> Any:
        """As it is now, since the function may go on to write to it."""
        frozen = wrap(array_of(tensor), source_of(tensor) if tensor.requires_grad else None)
        for observer in itertools.takewhile(lambda outer: outer is not self, observers.get()):
            if isinstance(observer, Recorder):
                observer.recalled_as(frozen, tensor)
        return frozen

    def needs(self, tensor: Tensor) -> bool:
        return not self.known(tensor)

    def applied(self, op: Op, inputs: tuple[Any, ...], params: dict[str, Any], out: Tensor) -> None:
        self._local.add(id(out))
        if any(map(self.known, inputs)):
            operands = tuple(map(self.operand, inputs))
            self.emit(op, operands, params, out)
            self.remember(out, operands)
            self._sites[var := self.instructions[-1].out] = user_site()
            if grad_enabled.get():
                self.tracked.add(var)
            if np.geterr()["invalid"] == "ignore":
                self.quiet.add(var)

    def recalled(self, node: Any, out: Tensor, inputs: list[Value]) -> None:
        super().recalled(node, out, inputs)
        self._local.update(map(id, (out, *inputs)))

    def created(self, tensor: Tensor, source: Tensor | None) -> None:
        self._local.add(id(tensor))
        if var := self.known(source):
            self.emit(DETACH, (var,), {}, tensor)

    def changing(self, tensor: Tensor, value: Tensor, how: Change) -> None:
        if self.known(value) and id(tensor) not in self._local:
            self._refuse(f"is written to a tensor that all examples share; {RETURN_IT}")
        super().changing(tensor, value, how)

    def touching_grad(self, tensor: Tensor, *, writing: bool) -> None:
        if writing and id(tensor) not in self._local:
            self._refuse("would go into a .grad that all examples share; use am.grad")

    def escaped(self, tensor: Tensor, how: str) -> None:
        if self.known(tensor) and how not in ("printing", "formatting"):
            self._refuse(f"is taken into Python by {how}; use np.where to choose by a value")

    def _refuse(self, reason: str, site: Site | None = None) -> None:
        where = describe_site(site or user_site())
        raise MappedValueError(f"under vmap, a mapped value {reason}\n  at {where}")

    def refuse_leftovers(self) -> None:
        """Once the results are let go, a mapped tensor that lives on has been stored somewhere."""
        for generation in range(3):  # unless it is garbage in a cycle
            if not self._living():
                return
            gc.collect(generation)
        for var in self._living():
            reason = f"is kept after the call, as that of one example; {RETURN_IT}"
            self._refuse(reason, self._sites.get(var))

    def _living(self) -> list[Var]:
        held = [(var, reference()) for var, reference in list(self._vars.values())]
        weights = [t for _, t in held if t is not None and t.requires_grad and not node_of(t)]
        in_graphs = {id(None), *map(id, weights), *(id(grad_of(weight)) for weight in weights)}
        return [var for var, tensor in held if id(tensor) not in in_graphs]


def example_numbers() -> list[Tensor]:
    """For each vmap that is running, the mapped number of the example."""
    numbers, stack = [], observers.get()
    for depth, recorder in enumerate(stack):
        if isinstance(recorder, BatchRecorder):
            with setting(observers, stack[:depth]):
                batch = adopt(np.arange(recorder.size, dtype=np.uint32))
            numbers.append(recorder.take(adopt(np.zeros((), np.uint32)), batch))
    return numbers


def is_mapped(tensor: Tensor) -> bool:
    return any(isinstance(each, BatchRecorder) and each.known(tensor) for each in observers.get())
