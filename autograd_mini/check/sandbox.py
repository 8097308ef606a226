"""Run a function many times from one state, and leave that state as it was."""

from __future__ import annotations

import gc
import inspect
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Array, Value
from autograd_mini.core.backward import backpropagate, paths
from autograd_mini.core.graph import Leaf, Node, Source, ancestors, next_serial
from autograd_mini.core.hooks import Change, Observer, grad_enabled, observers, observing, setting
from autograd_mini.core.op import Op
from autograd_mini.core.sites import Site, describe_site, user_site
from autograd_mini.core.tensor import Snapshot, Tensor, alias_of, grad_of, node_of, source_of, wrap
from autograd_mini.core.views import Family, make_stale
from autograd_mini.ops.neural.random import generator


class Sandbox(Observer):
    """Undoes writes, gradients and random draws. It puts back the very same arrays."""

    def __init__(self) -> None:
        self.start = next_serial()  # older nodes are not made again by a call
        self.snapshots: dict[Tensor, Snapshot] = {}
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

    def changing(self, tensor: Tensor, value: Tensor, how: Change) -> None:
        if how != "refresh" and tensor not in self.snapshots:
            self.snapshots[tensor] = Snapshot.of(tensor)

    def touching_grad(self, tensor: Tensor, *, writing: bool) -> None:
        self.grads.setdefault(tensor, grad_of(tensor))

    @contextmanager
    def entered(self, *others: Observer) -> Iterator[None]:
        try:
            with observing(self, *others), setting(grad_enabled, True):
                yield
        finally:
            for tensor, snapshot in self.snapshots.items():
                snapshot.restore()
                if type(family := alias_of(tensor)) is Family:
                    family.former = None
                    make_stale(family)
            with setting(observers, ()):
                for tensor, grad in self.grads.items():
                    tensor.grad = grad
            self.snapshots.clear()
            self.grads.clear()
            for rewind in self.rewinds:
                rewind()


@contextmanager
def holding(values: dict[Tensor, Array]) -> Iterator[None]:
    """Give leaves other arrays for the length of a `with` block."""
    before = [Snapshot.of(tensor) for tensor in values]
    try:
        for snapshot, array in zip(before, values.values(), strict=True):
            snapshot.with_array(np.asarray(array)).restore()
        yield
    finally:
        for snapshot in before:
            snapshot.restore()


class Cut:
    """A place where a tensor's numbers went on without its gradient."""

    def __init__(self, how: str, site: Site) -> None:
        self.how, self.site, self.rule_of = how, site, ""

    def __str__(self) -> str:
        return f"{self.how}{self.rule_of} at {describe_site(self.site)}"


class Witness(Observer):
    """Notes the leaves that one call makes, and where it cuts the graph."""

    def __init__(self) -> None:
        self.made: set[Tensor] = set()
        self.escapes: list[Cut] = []
        self.cut_off: dict[Source, Cut] = {}  # constants that descend from a cut
        self.since_last_rule: list[Cut] = []

    def cut(self, how: str) -> Cut:
        self.since_last_rule.append(Cut(how, user_site()))
        return self.since_last_rule[-1]

    def follow(self, out: Tensor, sources: list[Tensor], how: str) -> None:
        for source in sources:
            if cut := self.cut_off.get(source_of(source)):
                self.cut_off[source_of(out)] = cut
            elif source.requires_grad and out.dtype.kind in "fc":
                self.cut_off[source_of(out)] = self.cut(how)

    def created(self, tensor: Tensor, source: Tensor | None) -> None:
        self.made.add(tensor)
        self.follow(tensor, [] if source is None else [source], ".detach() or a new Tensor")

    def applied(self, op: Op, inputs: tuple[Any, ...], params: dict[str, Any], out: Tensor) -> None:
        if node_of(out) is None:
            tensors = [item for item in inputs if isinstance(item, Tensor)]
            self.follow(out, tensors, f"{op.name} under no_grad()")

    def escaped(self, tensor: Tensor, how: str) -> None:
        if cut := self.cut_off.get(source_of(tensor)):
            self.escapes.append(cut)
        elif tensor.requires_grad and how not in ("printing", "formatting"):
            self.escapes.append(self.cut(how))

    def differentiated(self, node: Node, index: int, grad: Value, share: Value) -> None:
        code = getattr(inspect.unwrap(node.op.rule(index) or print), "__code__", None)
        for cut in self.since_last_rule:
            if cut.site[0] is code:
                cut.rule_of = f" in the rule for input {index} of {node.op.name}"
        self.since_last_rule.clear()


def graph_of(outputs: list[Tensor], start: int) -> tuple[list[Node], list[Leaf]]:
    """The nodes made since `start` on the way to `outputs`, oldest first, and their leaves."""
    found = ancestors(*map(source_of, outputs), since=start)
    nodes = [node for node in found if type(node) is Node and node.serial > start]
    return nodes, [leaf for leaf in found if type(leaf) is Leaf]


def gradients_since(
    start: int, root: Tensor, seed: Array, variables: Iterable[Tensor], keep_graph: bool = False
) -> dict[Tensor, Tensor]:
    """Each variable's gradient, if it has one. What was computed before `start` is a constant."""
    nodes, weights = ancestors(source_of(root), since=start), set(variables)
    owners = {x: x.weight for x in nodes if type(x) is Leaf and x.weight in weights}
    found = backpropagate(
        paths(nodes, owners, start), {source_of(root): wrap(seed)}, owners, keep_graph
    )
    return {
        weight: found[leaf]
        for leaf, weight in owners.items()
        if leaf in found and weight is not None
    }
