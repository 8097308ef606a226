"""Writes the Python function that checks the guards, points a plan at its inputs, and runs it.

A plan updates a tensor's array in place, but only while nothing else refers to that array.
Otherwise the tensor first gets a new one, so a value that was taken earlier never changes.
"""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

from autograd_mini.compiler.guards import GONE, Guards
from autograd_mini.compiler.memory import Block, allocate, pointer_to
from autograd_mini.compiler.pacer import Pacer
from autograd_mini.compiler.plan import Plan
from autograd_mini.compiler.program import Place, Program, Result
from autograd_mini.compiler.statements import View
from autograd_mini.core.graph import Array
from autograd_mini.core.tensor import Tensor, wrap

DECLINED: Any = object()  # a guard does not hold
FAILED: Any = object()  # the step met an error, before it changed anything
UNSHARED = 2  # references to an attribute's value: the attribute's, and getrefcount's own
COPIED_BYTES = 16384  # a smaller array is copied sooner than its address is found


class Slot:
    """Keeps one of a plan's outside buffers pointing at the right memory."""

    def __init__(self, plan: Plan, view: View) -> None:
        self.view, self.addresses, self.number = view, plan.addresses, plan.numbers[view.buffer]
        self.strides = tuple(stride * view.dtype.itemsize for stride in view.strides)
        self.current: Callable[[], Array | None] = lambda: None  # weak, to stay out of the count
        self.copy: Array | None = None

    def fits(self, array: Array) -> bool:
        sizes = zip(array.shape, array.strides, self.strides, strict=True)
        return array.flags.aligned and all(n == 1 or have == want for n, have, want in sizes)

    def fresh(self) -> Array:
        array = allocate(self.view.shape, self.view.dtype, self.strides)
        self.addresses[self.number] = pointer_to(array)
        return array

    def lend(self, array: Array) -> None:
        """Read from `array`, or from a copy if it is laid out in another way."""
        if not self.fits(array):  # on every call, since another plan may update `array`
            self.copy = self.fresh() if self.copy is None else self.copy
            self.copy[...] = array
            array = self.copy
        self.current = weakref.ref(array)
        self.addresses[self.number] = pointer_to(array)

    def claim(self, tensor: Tensor) -> None:
        """Give a tensor an array that the plan may overwrite."""
        alone = sys.getrefcount(tensor._array) == UNSHARED and type(tensor._array.base) is Block
        if not (alone and self.fits(tensor._array)):
            array = self.fresh()
            array[...] = tensor._array
            tensor._array = array
        self.lend(tensor._array)

    def next_grad(self, owner: Tensor, keep_value: bool) -> Tensor:
        """A tensor to write a gradient into: the present one, unless somebody else holds it."""
        grad = owner._grad
        if grad is None or grad._requires_grad or sys.getrefcount(owner._grad) > UNSHARED + 1:
            grad = wrap(self.fresh())
            if keep_value:
                grad._array[...] = owner._grad._array  # type: ignore[union-attr]
        self.claim(grad)
        return grad


def binding(place: Place, slot: Slot, program: Program, name: Callable[[Any], str]) -> list[str]:
    """The lines that point a slot at a place, with the usual case inline."""
    holder, this, written = place.holder, name(slot), program.writes.get(place) is not None
    array = f"{holder}._grad._array" if place.part == "grad" else f"{holder}._array"
    moved = f"{this}.current() is not {array}"
    shared = f"{moved} or count({array}) > {UNSHARED}"
    if place.part == "array" and slot.view.buffer.size * slot.view.dtype.itemsize <= COPIED_BYTES:
        return [f"{name(slot.fresh())}[...] = {holder}"]
    if place.part == "array":
        return [f"{this}.lend({holder})"]
    if not written:
        return [f"if {moved}: {this}.lend({array})"]
    if place.part == "data":
        return [f"if {shared}: {this}.claim({holder})"]
    taken = f"{holder}._grad is None or count({holder}._grad) > {UNSHARED} or {shared}"
    renewed = f"{this}.next_grad({holder}, {place in program.reads})"
    return [f"grad{slot.number} = {renewed} if {taken} else {holder}._grad"]


def spelled(item: Any, leaf: Callable[[Any], str], name: Callable[[Any], str]) -> str:
    """An expression that builds a nested result anew."""
    if type(item) is dict:
        return f"{{{', '.join(f'{name(k)}: {spelled(v, leaf, name)}' for k, v in item.items())}}}"
    if not isinstance(item, list | tuple):
        return leaf(item)
    inner = "".join(spelled(value, leaf, name) + ", " for value in item)
    if type(item) is list:
        return f"[{inner}]"
    return f"({inner})" if type(item) is tuple else f"{name(type(item))}({inner})"


def build_replay(plan: Plan, program: Program, guards: Guards) -> Callable[[Any, Any], Any]:
    name = guards.name
    slots = {place: Slot(plan, view) for place, view in plan.places.items()}
    body = [line for place, slot in slots.items() for line in binding(place, slot, program, name)]
    runners = plan.runners()
    if plan.threads > 1:
        runners = [Pacer(runners, plan.threads, plan.use_team).run]
    body += [f"if {name(runner)}(): return FAILED" for runner in runners]
    for place, var in program.writes.items():
        if place.part == "grad":
            body.append(f"{place.holder}._grad = {var and f'grad{slots[place].number}'}")

    def result(item: Any) -> str:
        if not isinstance(item, Result):
            return name(item)
        if isinstance(item.source, str):
            return item.source
        array = f"{name(plan.array(plan.results[item.source]))}.copy()"
        return f"{array}[()]" if item.bare else f"wrap({array})"

    body.append(f"return {spelled(program.result, result, name)}")
    separator = "\n        "
    source = f"""def replay(args, kwargs):
    try:
        if not ({" and ".join(guards.before_a_call)}): return DECLINED
    except {name(GONE)}:
        return DECLINED
    with lock:
        {separator.join(body)}"""
    helpers = {"count": sys.getrefcount, "wrap": wrap, "lock": threading.Lock()}
    namespace = {
        **guards.namespace,
        **helpers,
        "DECLINED": DECLINED,
        "FAILED": FAILED,
        "plan": plan,
    }
    exec(source, namespace)
    return namespace["replay"]  # type: ignore[no-any-return]
