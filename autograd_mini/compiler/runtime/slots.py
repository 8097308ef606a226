"""Keeps each of a plan's buffers from outside pointing at the right memory.

A plan updates a tensor's array in place, but only while nothing else refers to that array.
Otherwise the tensor first gets a new one, so a value that was taken earlier never changes.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable

from autograd_mini.compiler.passes.strides import View
from autograd_mini.compiler.runtime.arena import Block, allocate
from autograd_mini.compiler.runtime.plan import Plan
from autograd_mini.core.arrays import Array
from autograd_mini.core.hooks import Change
from autograd_mini.core.storage import UNSHARED, is_unshared
from autograd_mini.core.tensor import Tensor, alias_of, array_of, grad_of, rebind, wrap
from autograd_mini.core.views import Family, base_of, make_stale, sever, view_of


class Slot:
    def __init__(self, plan: Plan, view: View) -> None:
        self.plan, self.view = plan, view
        self.strides = tuple(stride * view.dtype.itemsize for stride in view.strides)
        self.current: Callable[[], Array | None] = lambda: None  # weak, to stay out of the count
        self.copy: Array | None = None

    def fits(self, array: Array) -> bool:
        sizes = zip(array.shape, array.strides, self.strides, strict=True)
        same = array.strides == self.strides or all(
            n == 1 or have == want for n, have, want in sizes
        )
        return same and array.flags.aligned

    def fresh(self) -> Array:
        return allocate(self.view.shape, self.view.dtype, self.strides)

    def lend(self, array: Array) -> Array:
        """Read from `array`, or from a copy if it is laid out in another way."""
        if self.current() is array:
            return array
        if not self.fits(array):  # on every call, since another plan may update `array`
            self.copy = self.fresh() if self.copy is None else self.copy
            self.copy[...] = array
            array = self.copy
        self.current = weakref.ref(array)
        self.plan.point(self.view.buffer, array)
        return array

    def claim(self, tensor: Tensor) -> None:
        """Give a tensor an array that the plan may overwrite."""
        alone = is_unshared(tensor) and type(array_of(tensor).base) is Block
        if not (alone and self.fits(array_of(tensor))):
            array = self.fresh()
            array[...] = array_of(tensor)
            rebind(tensor, wrap(array), "refresh")
        self.lend(array_of(tensor))

    def next_grad(self, owner: Tensor, keep_value: bool) -> Tensor:
        """A tensor to write a gradient into: the present one, unless somebody else holds it."""
        is_shared = sys.getrefcount(grad_of(owner)) > UNSHARED
        grad = grad_of(owner)
        if grad is None or is_shared or grad.requires_grad or alias_of(grad):
            array = self.fresh()
            if keep_value and grad is not None:
                array[...] = array_of(grad)
            grad = wrap(array)
            del array
        self.claim(grad)
        return grad


def settle_views(tensor: Tensor, changes: set[Change], others: list[Tensor]) -> bool:
    """Do to a tensor's views what the eager changes would. False if only they can."""
    has_views = sys.getrefcount(alias_of(tensor)) > UNSHARED
    family = alias_of(tensor)
    if type(family) is not Family:
        if view_of(tensor) and "write" in changes:
            return False
    elif family.refusal:
        return False
    elif has_views and "write" in changes:
        if "assign" in changes or any(base_of(x) is tensor for x in others if x is not tensor):
            return False
        make_stale(family)
        return True
    sever(tensor)
    return True
