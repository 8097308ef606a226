"""The graph. Its nodes never change, whatever is written to the tensors that point at them."""

from __future__ import annotations

import itertools
import operator
import weakref
from typing import TYPE_CHECKING, Any

from autograd_mini.core.arrays import NUMBERS, Array, Value
from autograd_mini.core.sites import Site

if TYPE_CHECKING:
    from autograd_mini.core.hooks import Scope
    from autograd_mini.core.op import Op
    from autograd_mini.core.tensor import Tensor

next_serial = itertools.count(1).__next__


class Node:
    """One call of an op."""

    __slots__ = (
        "__weakref__", "inputs", "name", "note", "op", "out", "params", "retained", "scope",
        "serial", "site", "values",
    )  # fmt: skip

    op: Op
    params: dict[str, Any]
    inputs: list[Any]  # a Node or a Leaf for each tensor, and Python numbers as they are
    values: list[Value]  # the inputs as the op saw them
    out: Array | None  # None once backward has freed the node's arrays
    serial: int  # grows with time, so it orders any graph
    name: str | None
    note: Any  # for `backward_hooks` to fill
    retained: weakref.ref[Tensor] | None  # the tensor that wants this gradient in its `.grad`
    scope: Scope | None
    site: Site
    requires_grad = True


class Leaf:
    """Where the graph starts: one value of a weight, a constant, or a transform's variable."""

    __slots__ = ("__weakref__", "is_variable", "name", "note", "retained", "serial", "weight")

    inputs: tuple[()] = ()

    def __init__(self, weight: Tensor | None, name: str | None, is_variable: bool = False) -> None:
        self.weight, self.name, self.is_variable = weight, name, is_variable
        self.serial = next_serial()
        self.note: Any = None
        self.retained: weakref.ref[Tensor] | None = None

    @property
    def requires_grad(self) -> bool:
        return self.is_variable if self.weight is None else self.weight._requires_grad


Source = Node | Leaf


def ancestors(*roots: Source, since: int = 0) -> list[Source]:
    """The roots and all that they were computed from, oldest first.

    It does not look behind a node that is older than `since`.
    """
    found, seen = list(dict.fromkeys(roots)), set(roots)
    for node in found:
        if node.serial >= since:
            for source in node.inputs:
                if source not in seen and type(source) not in NUMBERS:
                    seen.add(source)
                    found.append(source)
    found.sort(key=operator.attrgetter("serial"))
    return found


def is_live(source: Source | None) -> bool:
    """Whether a gradient could still flow from here."""
    return source.out is not None if type(source) is Node else bool(source and source.requires_grad)
