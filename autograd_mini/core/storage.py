"""When a tensor's memory may be changed in place: while nothing else can see it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from sys import getrefcount
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from autograd_mini.core.tensor import Tensor

UNSHARED = 2  # references to an attribute's value: the attribute's, and getrefcount's own
Holdings = Iterable[tuple["Tensor", Callable[[], Any]]]  # each with a weak reference to an array


def is_unshared(tensor: Tensor) -> bool:
    return getrefcount(tensor._array) == UNSHARED


def is_alone(tensor: Tensor) -> bool:
    if getrefcount(tensor._array) > UNSHARED or not tensor._array.flags.writeable:
        return False
    if tensor._array.base is None:
        return True
    if getrefcount(tensor._array.base) > UNSHARED:
        return False
    base = tensor._array.base
    return type(base) is np.ndarray and base.flags.owndata and base.size == tensor._array.size


def still_hold(shared: Holdings, alone: Holdings, grads: Holdings) -> bool:
    """Whether tensors have those arrays; the second with no sharing, and the third as `.grad`."""
    for tensor, array in shared:
        if tensor._array is not array():
            return False
    for tensor, array in alone:
        if tensor._array is not array() or getrefcount(tensor._array) > UNSHARED or tensor._alias:
            return False
    for tensor, array in grads:
        if getrefcount(tensor._grad) > UNSHARED or (grad := tensor._grad) is None:
            return False
        if grad._array is not array() or getrefcount(grad._array) > UNSHARED or grad._alias:
            return False
    return True


def still_are(weights: Iterable[Tensor], constants: Iterable[Tensor]) -> bool:
    for tensor in weights:
        if not tensor._requires_grad or tensor._node is not None:
            return False
    for tensor in constants:  # noqa: SIM110  # a loop is twice as fast as all()
        if tensor._requires_grad:
            return False
    return True
