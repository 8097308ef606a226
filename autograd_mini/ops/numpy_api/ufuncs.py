"""A ufunc's methods and options: `reduce`, `outer`, `at`, `out=`, `where=`, `dtype=`, and `+=`."""

import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.foreign import is_sparse
from autograd_mini.core.operators import REGISTRY
from autograd_mini.core.tensor import SCALAR, Tensor, alias_of, as_tensor, node_of
from autograd_mini.ops.numpy_api.dispatch import call_outside_graph, store
from autograd_mini.ops.numpy_api.sparse import sparse_product
from autograd_mini.ops.numpy_api.writing import combine_at

ALONG_AXES: dict[tuple[np.ufunc, str], Any] = {
    (np.add, "reduce"): np.sum,
    (np.multiply, "reduce"): np.prod,
    (np.maximum, "reduce"): np.max,
    (np.minimum, "reduce"): np.min,
    (np.logical_or, "reduce"): np.any,
    (np.logical_and, "reduce"): np.all,
    (np.fmax, "reduce"): np.nanmax,
    (np.fmin, "reduce"): np.nanmin,
    (np.add, "accumulate"): np.cumsum,
    (np.multiply, "accumulate"): np.cumprod,
}
# What registers a module's ufuncs. It waits until the user has imported that module.
LATE_UFUNCS: dict[str, Callable[[], Any]] = {}


def call_ufunc(ufunc: Any, how: str, inputs: tuple[Value, ...], options: dict[str, Any]) -> Value:
    if ufunc not in REGISTRY:
        for module in [name for name in LATE_UFUNCS if name in sys.modules]:
            LATE_UFUNCS[module]()
    rest = {name: value for name, value in options.items() if value is not None or name == "axis"}
    out, *_ = rest.pop("out", [None])
    if (ufunc, how) in ALONG_AXES:
        result = ALONG_AXES[ufunc, how](*inputs, **{"axis": 0} | rest)
        return result if out is None else store(result, out, "unsafe", exact=True)
    mask, dtype = rest.pop("where", True), rest.pop("dtype", None)
    casting = rest.pop("casting", "same_kind")
    if ufunc is np.vecdot and set(rest) == {"axis"} and out is None and dtype is None:
        return REGISTRY[ufunc](*inputs, **rest)
    if ufunc not in REGISTRY or rest or how not in ("__call__", "outer", "at"):
        name = ufunc.__name__ + ("" if how == "__call__" else f".{how}")
        name += "".join(f" with {option}=" for option in rest)
        return call_outside_graph(name, getattr(ufunc, how), inputs, options)
    if how == "at":
        return combine_at(ufunc, *inputs)
    if dtype is not None:
        inputs = tuple(as_tensor(x).astype(dtype, copy=False) for x in inputs)
    if how == "outer":
        x, y = map(as_tensor, inputs)
        inputs = x.reshape(x.shape + (1,) * y.ndim), y
    if mask is True:
        result = ufunc(*inputs)
    else:
        with np.errstate(all="ignore"):  # NumPy does not compute what is masked out
            result = ufunc(*inputs)
        if out is None:
            return np.where(mask, result, result.dtype.type(0))
        np.copyto(out, result, casting, mask)
        return out
    return result if out is None else store(result, out, casting)


def in_place(ufunc: np.ufunc, x: Tensor, other: Value) -> Value:
    result = ufunc(x, other)
    is_weight = x.requires_grad and node_of(x) is None
    return result if alias_of(x) is SCALAR and not is_weight else store(result, x)


def with_foreign(ufunc: np.ufunc, *operands: Any) -> Any:
    """An operator between a tensor and something that may have ideas of its own."""
    for item in operands:
        if getattr(type(item), "__array_ufunc__", True) is None:  # NumPy's way to opt out
            return NotImplemented
        if is_sparse(item):
            return sparse_product(ufunc, *operands)
        if isinstance(item, np.matrix) and ufunc is np.multiply:
            raise TypeError(
                "`*` with an np.matrix is a matrix product, and with a tensor it is not; write "
                "`@`, or convert the matrix with np.asarray"
            )
    return REGISTRY[ufunc].apply(operands, {})


REGISTRY[operator.call] = with_foreign
REGISTRY[np.ufunc], REGISTRY[operator.iadd] = call_ufunc, in_place
