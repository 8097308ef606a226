"""Views and writes. A write is a pure op, after which the tensor points at that op's result.

A view knows its base and the steps that lead from there. A write makes the views of its base
stale, and each takes its steps again when it is next used.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd_mini.core.arrays import Array, Value, abstract
from autograd_mini.core.graph import Node
from autograd_mini.core.hooks import Observer, grad_enabled, observers, setting
from autograd_mini.core.storage import is_alone
from autograd_mini.core.tensor import SCALAR, Tensor, rebind, wrap

if TYPE_CHECKING:
    from autograd_mini.core.op import Update

LARGE = 1024  # elements; copying fewer at each write costs no more than avoiding it


class Family:
    """What a base shares with its views."""

    former: Tensor | None = None  # the views' base, once theirs was assigned another value
    in_place = False  # whether writes reuse the base's memory, so that no node may hold it
    positions: Array | None = None
    refusal: str | None = None  # why nothing may be written
    refuses_whole = True  # or only writes to a part
    witnesses: tuple[Observer, ...] = ()  # of the last write
    taken = 0  # large views, so far

    def __init__(self) -> None:
        self.fresh: dict[int, weakref.ref[Tensor]] = {}  # by id, so dead ones get overwritten


class View:
    __slots__ = ("family", "parent", "root", "take", "tracks", "writable")

    family: Family
    root: Tensor
    parent: View | None
    take: Callable[[Value], Value]
    tracks: bool  # whether it was taken in grad mode
    writable: bool

    @property
    def in_place(self) -> bool:
        return self.family.in_place

    @property
    def base(self) -> Tensor:
        return self.root if self.family.former is None else self.family.former

    def of(self, base: Value) -> Value:
        """The same view of another array or tensor."""
        steps = [self]
        while parent := steps[-1].parent:
            steps.append(parent)
        for step in reversed(steps):
            base = step.take(base)
        return base


def view_of(tensor: Tensor) -> View | None:
    return tensor._alias if type(tensor._alias) is View else None


def family_of(tensor: Tensor) -> Family:
    if tensor._alias is None or tensor._alias is SCALAR:
        tensor._alias = Family()
    return tensor._alias if type(tensor._alias) is Family else tensor._alias.family


def base_of(tensor: Tensor) -> Tensor:
    return tensor._alias.base if type(tensor._alias) is View else tensor


def take_view(x: Value, take: Callable[[Value], Value], writable: bool = True) -> Value:
    """`take(x)`, joined to `x` so that each sees what is written to the other."""
    return link(take(x), x, take, writable)


def link(out: Value, x: Value, take: Callable[[Value], Value], writable: bool = True) -> Value:
    if isinstance(x, Tensor) and x._alias is not SCALAR:
        view = out._alias = View()
        view.family, view.take = family_of(x), take
        view.root, view.parent, view.tracks, view.writable = x, None, grad_enabled.get(), writable
        if type(parent := x._alias) is View:
            view.root, view.parent = parent.root, parent
            view.tracks, view.writable = view.tracks and parent.tracks, writable and parent.writable
        view.family.fresh[id(out)] = weakref.ref(out)
        view.family.taken += out._array.size > LARGE
    return out


def unlink(tensor: Tensor, scalar: bool) -> None:
    """Make a new result a value of its own, whatever views it was composed from."""
    if scalar and tensor._array.base is not None:
        tensor._array = tensor._array.copy()
    tensor._alias = SCALAR if scalar else None


def living_views(family: Family) -> list[Tensor]:
    """Those that are not stale."""
    tensors = (reference() for reference in family.fresh.values())
    return [t for t in tensors if t is not None and (v := view_of(t)) and v.family is family]


class StaleView(Tensor):
    """What a view is from a write until its next use. So reading a tensor needs no check."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        view = object.__getattribute__(self, "_alias")
        stack = tuple(each for each in observers.get() if each in view.family.witnesses)
        with setting(grad_enabled, view.tracks), setting(observers, stack):
            value = view.of(view.base)
            self.__class__ = Tensor  # type: ignore[assignment]
            rebind(self, value, "refresh")
        view.family.fresh[id(self)] = weakref.ref(self)
        return getattr(self, name)


def make_stale(family: Family) -> None:
    for view in living_views(family):
        view._array, view.__class__ = abstract(view._array), StaleView
    family.fresh.clear()


def begin_write(tensor: Tensor, whole: bool) -> Tensor:
    """Refuse the write, or make the views stale and return their base."""
    base, alias = base_of(tensor), tensor._alias
    if base._requires_grad and base._node is None and grad_enabled.get():
        raise RuntimeError(
            "a weight in a graph cannot change in place; update it under `with am.no_grad():`, "
            "or write into its .copy()"
        )
    if type(alias) is View and not alias.writable:
        raise ValueError("this view is read-only, as in NumPy; write into its .copy()")
    if alias is not None and alias is not SCALAR:
        family = family_of(tensor)
        if family.refusal and (family.refuses_whole or not whole or base is not tensor):
            raise RuntimeError(family.refusal)
        family.refusal, family.witnesses = None, observers.get()
        make_stale(family)
    return base


def replace(tensor: Tensor, value: Tensor) -> None:
    """Write all of a base. `value` is new, and has the base's shape, dtype and memory order."""
    rebind(begin_write(tensor, whole=True), value, "write")


def modify(tensor: Tensor, op: Update, *operands: Value, **params: Any) -> None:
    """Write to part of the base of `tensor`. The operands are a value and any indices."""
    family, base = family_of(tensor), base_of(tensor)
    value, *indices = (
        x.copy() if isinstance(x, Tensor) and base_of(x) is base else x for x in operands
    )
    if isinstance(value, Tensor) and value._requires_grad and not grad_enabled.get():
        value = value.detach()
    begin_write(tensor, whole=False)
    family.in_place = base.size > LARGE
    reuse = family.in_place and is_alone(base) and not any(x.needs(base) for x in observers.get())
    # Even under no_grad, the elements that stay keep their gradients.
    with setting(grad_enabled, base._node is not None or grad_enabled.get()):
        result = op.apply((value, base, *indices), params, op.modify if reuse else None)
    rebind(base, result, "write")


def unpin(node: Node, inputs: tuple[Value, ...]) -> None:
    """Keep a node from holding memory that will be written again, or each write would copy it."""
    moves_elements = node.op.kind in ("view", "gather", "update")  # so its rules read no values
    for index, item in enumerate(inputs):
        if isinstance(item, Tensor) and item._alias is not None and item._alias.in_place:
            if moves_elements and item.dtype.kind not in "iub":
                node.values[index] = abstract(item)
            elif item.size < base_of(item).size:
                node.values[index] = item._array.copy("K")
    if node.op.kind in ("view", "update") and node.out is not None:
        node.out = abstract(node.out) if node.out.size > LARGE else node.out.copy("K")


def sever(tensor: Tensor) -> None:
    """Part a tensor from its base or its views, which keep the value that they have."""
    if tensor._alias is None:
        return
    for observer in observers.get():
        observer.changing(tensor, tensor, "assign")
    if type(family := tensor._alias) is Family:
        family.former = wrap(tensor._array)
        for observer in observers.get():
            observer.created(family.former, tensor)
    tensor._alias = None


def protect(tensor: Tensor, refusal: str, whole: bool = True) -> Tensor:
    family = family_of(tensor)
    family.refusal, family.refuses_whole = refusal, whole
    return tensor


def positions(tensor: Tensor) -> Value:
    """For each element, its number in the base, counted in C order."""
    family, base = family_of(tensor), base_of(tensor)
    if family.positions is None:
        # In the base's memory order, so that what is a view of the base is one of this too.
        family.positions = np.empty_like(base._array, np.intp)
        family.positions[...] = np.arange(base.size).reshape(base.shape)
    return view.of(family.positions) if (view := view_of(tensor)) else family.positions
