"""Lets code that needs no graph run on bare arrays, which is faster, unless it is observed."""

import numpy as np

from autograd_mini.core.arrays import Value, read_only
from autograd_mini.core.hooks import observers
from autograd_mini.core.storage import is_alone
from autograd_mini.core.tensor import Tensor, array_of, rebind, wrap
from autograd_mini.core.views import sever


def to_read(tensor: Tensor) -> Value:
    if observers.get():
        return tensor.detach()
    return read_only(array_of(tensor)) if tensor.ndim else array_of(tensor)[()]


def take_out(tensor: Tensor) -> Value:
    """A leaf's numbers, to write to before `put_back`. Values taken earlier do not see that."""
    if observers.get():
        return tensor.copy("K")
    sever(tensor)
    return array_of(tensor) if is_alone(tensor) else array_of(tensor).copy("K")


def put_back(tensor: Tensor, value: Value) -> None:
    """`tensor.assign(value)`, without the copy, for a value that nobody else will write to."""
    if isinstance(value, Tensor):
        tensor.assign(value)
    else:
        sever(tensor)
        rebind(tensor, wrap(np.asarray(value, tensor.dtype)), "assign")
