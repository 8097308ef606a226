"""Lets an update of leaves run on their bare arrays, which is faster, unless it is observed."""

import numpy as np

from autograd_mini.core.arrays import Value, read_only
from autograd_mini.core.hooks import observers
from autograd_mini.core.storage import is_alone
from autograd_mini.core.tensor import Tensor
from autograd_mini.core.views import sever


def to_read(tensor: Tensor) -> Value:
    if observers.get():
        return tensor.detach()
    return read_only(tensor._array) if tensor._array.ndim else tensor._array[()]


def take_out(tensor: Tensor) -> Value:
    """A leaf's numbers, to write to before `put_back`. Values taken earlier do not see that."""
    if observers.get():
        return tensor.copy("K")
    if tensor._alias is not None:
        sever(tensor)
    if not is_alone(tensor):
        tensor._array = tensor._array.__copy__()  # in the same order, sooner than copy("K")
    tensor._leaf = None
    return tensor._array


def put_back(tensor: Tensor, value: Value) -> None:
    """Assign, without the copy, a value that nobody else will write to."""
    if isinstance(value, Tensor):
        tensor.assign(value)
    elif value is not tensor._array:
        tensor._array = np.asarray(value, tensor._array.dtype)
