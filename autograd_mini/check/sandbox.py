"""Run a function many times from one state, and leave that state as it was."""

from __future__ import annotations

import gc
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from autograd_mini.core.context import Observer, current_observer, grad_enabled, setting
from autograd_mini.core.graph import Array, Node, Site, describe_site, user_site
from autograd_mini.core.op import Op, next_serial
from autograd_mini.core.tensor import Tensor
from autograd_mini.ops.random import generator


class Sandbox(Observer):
    """Undoes assignments, gradients and random draws. It puts back the very same arrays."""

    def __init__(self) -> None:
        self.start = next_serial()  # older nodes are not made again by a call
        self.arrays: dict[Tensor, Array] = {}
        self.grads: dict[Tensor, Tensor | None] = {}
        self.rewinds: list[Callable[[], None]] = []
        self.hold_generator(generator().bit_generator)
        self.global_states = np.random.get_state(legacy=False), random.getstate()

    def hold_generator(self, bits: np.random.BitGenerator) -> None:
        self.rewinds.append(partial(setattr, bits, "state", bits.state))

    def hold_generators_used_by(self, call: Callable[[], Any]) -> None:
        """Rewind from now on whichever sources of random numbers `call` draws from."""
        self.rewind_globals()
        everywhere = gc.get_objects()
        found = [item for item in everywhere if issubclass(type(item), np.random.BitGenerator)]
        before = [repr(bits.state) for bits in found]
        call()
        for bits, state in zip(found, before, strict=True):
            if repr(bits.state) != state:
                self.hold_generator(bits)
        self.rewinds.append(self.rewind_globals)

    def rewind_globals(self) -> None:
        np.random.set_state(self.global_states[0])
        random.setstate(self.global_states[1])

    def drew_from_globals(self) -> bool:
        """Whether `np.random` or `random` has moved. Rewinding them is slow, so it waits for it."""
        now, then = np.random.get_state(legacy=False), self.global_states[0]
        same = all(np.array_equal(now["state"][key], then["state"][key]) for key in then["state"])
        same = same and now["has_gauss"] == then["has_gauss"]
        return not same or random.getstate() != self.global_states[1]

    def assigning(self, tensor: Tensor, value: Tensor) -> None:
        self.arrays.setdefault(tensor, tensor._array)

    def touching_grad(self, tensor: Tensor, *, writing: bool) -> None:
        self.grads.setdefault(tensor, tensor._grad)

    @contextmanager
    def entered(self, observer: Observer | None = None) -> Iterator[None]:
        try:
            with setting(current_observer, observer or self), setting(grad_enabled, True):
                yield
        finally:
            for tensor, array in self.arrays.items():
                tensor._array = array
            for tensor, grad in self.grads.items():
                tensor._grad = grad
            self.arrays.clear()
            self.grads.clear()
            for rewind in self.rewinds:
                rewind()


@contextmanager
def holding(values: dict[Tensor, Array]) -> Iterator[None]:
    """Give leaves other arrays for the length of a `with` block."""
    before = {tensor: tensor._array for tensor in values}
    try:
        for tensor, array in values.items():
            tensor._array = np.asarray(array)
        yield
    finally:
        for tensor, array in before.items():
            tensor._array = array


class Cut:
    """A place where a tensor's numbers went on without its gradient."""

    def __init__(self, how: str, site: Site) -> None:
        self.how, self.site, self.rule_of = how, site, ""

    def __str__(self) -> str:
        return f"{self.how}{self.rule_of} at {describe_site(self.site)}"


class Witness(Observer):
    """Notes, in a sandbox, the leaves that one call makes and where it cuts the graph."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.made: set[Tensor] = set()
        self.escapes: list[Cut] = []
        self.cut_off: dict[Tensor, Cut] = {}  # constants that descend from a cut
        self.since_last_rule: list[Cut] = []

    def assigning(self, tensor: Tensor, value: Tensor) -> None:
        self.sandbox.assigning(tensor, value)

    def touching_grad(self, tensor: Tensor, *, writing: bool) -> None:
        self.sandbox.touching_grad(tensor, writing=writing)

    def cut(self, how: str) -> Cut:
        self.since_last_rule.append(Cut(how, user_site()))
        return self.since_last_rule[-1]

    def follow(self, out: Tensor, sources: list[Tensor], how: str) -> None:
        for source in sources:
            if source in self.cut_off:
                self.cut_off[out] = self.cut_off[source]
            elif source._requires_grad and out.dtype.kind == "f":
                self.cut_off[out] = self.cut(how)

    def created(self, tensor: Tensor, source: Tensor | None) -> None:
        self.made.add(tensor)
        self.follow(tensor, [] if source is None else [source], ".detach() or a new Tensor")

    def applied(self, op: Op, inputs: tuple[Any, ...], params: dict[str, Any], out: Tensor) -> None:
        if out._node is None:
            tensors = [item for item in inputs if isinstance(item, Tensor)]
            self.follow(out, tensors, f"{op.name} under no_grad()")

    def escaped(self, tensor: Tensor, how: str) -> None:
        if tensor in self.cut_off:
            self.escapes.append(self.cut_off[tensor])
        elif tensor._requires_grad and how not in ("printing", "formatting"):
            self.escapes.append(self.cut(how))

    def differentiated(self, node: Node, index: int, grad: Any, result: Any) -> None:
        code = getattr(node.op.rule(index), "__code__", None)
        for cut in self.since_last_rule:
            if cut.site[0] is code:
                cut.rule_of = f" in the rule for input {index} of {node.op.name}"
        self.since_last_rule.clear()


def graph_of(outputs: list[Tensor], start: int) -> tuple[list[Tensor], list[Tensor]]:
    """The tensors computed since `start` on the way to `outputs`, oldest first, and the rest."""
    seen, pending = dict.fromkeys(outputs), list(outputs)
    computed: dict[Tensor, int] = {}
    while pending:
        tensor = pending.pop()
        if tensor._node is not None and tensor._node.serial > start:
            computed[tensor] = tensor._node.serial
            for source in tensor._node.inputs:
                if isinstance(source, Tensor) and source not in seen:
                    seen[source] = None
                    pending.append(source)
    return sorted(computed, key=computed.__getitem__), [t for t in seen if t not in computed]
