"""New tensors to fill: `np.zeros_like(tensor)` and its siblings, and `like=tensor`."""

from functools import partial
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.tensor import Tensor, adopt, array_of, as_tensor
from autograd_mini.ops.numpy_api.dispatch import implements


@implements(np.full_like, as_is=True)
def _full_like(
    x: Tensor, fill_value: Value, dtype: Any = None, order: Any = "K", *, shape: Any = None
) -> Tensor:
    if type(fill_value) in (bool, int, float):
        return adopt(np.full_like(array_of(x), fill_value, dtype, order, shape=shape))
    out = _full_like(x, 0, dtype, order, shape=shape)
    out[...] = fill_value
    return out


def filled(
    number: int, x: Tensor, dtype: Any = None, order: Any = "K", *, shape: Any = None
) -> Tensor:
    return _full_like(x, number, dtype, order, shape=shape)


implements(np.zeros_like, np.empty_like, as_is=True)(partial(filled, 0))
implements(np.ones_like, as_is=True)(partial(filled, 1))


@implements(np.full, as_is=True)
def _full(shape: Any, fill_value: Value, dtype: Any = None, order: Any = "C") -> Tensor:
    return _full_like(as_tensor(fill_value), fill_value, dtype, order, shape=shape)


@implements(np.asarray, np.asanyarray, as_is=True)
def _asarray(data: Value, dtype: Any = None) -> Value:
    if isinstance(data, list | tuple) and data:
        data = np.stack([_asarray(item, dtype) for item in data])
    tensor = as_tensor(data)
    return tensor.astype(dtype or tensor.dtype, copy=False)


@implements(np.array, as_is=True)
def _array(data: Value, dtype: Any = None) -> Value:
    return _asarray(data, dtype).copy("K")
