"""Products of vectors, matrices and tensors."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd_mini.core.arrays import Value
from autograd_mini.core.operators import REGISTRY
from autograd_mini.core.tensor import as_value
from autograd_mini.ops.numpy_api.dispatch import alias, implements
from autograd_mini.ops.numpy_api.shapes import at_least
from autograd_mini.ops.primitives.elementwise import conj
from autograd_mini.ops.primitives.products import contract, matmul


@implements(np.tensordot, as_is=True)
def _tensordot(a: Value, b: Value, axes: Any = 2) -> Value:
    left, right = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    pair = normalize_axis_tuple(left, np.ndim(a)), normalize_axis_tuple(right, np.ndim(b))
    return contract(a, b, axes=pair)


@implements(np.dot)
def _dot(a: Value, b: Value) -> Value:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(a, b)
    return matmul(a, b) if np.ndim(b) <= 2 else _tensordot(a, b, (-1, -2))


@implements(np.inner)
def _inner(a: Value, b: Value) -> Value:
    return _tensordot(a, b, (-1, -1)) if np.ndim(a) and np.ndim(b) else np.multiply(a, b)


@implements(np.outer)
def _outer(a: Value, b: Value) -> Value:
    return np.ravel(a)[:, None] * np.ravel(b)


@implements(np.vdot)
def _vdot(a: Value, b: Value) -> Value:
    return conj(np.ravel(a)) @ np.ravel(b)


def vecdot(a: Value, b: Value, *, axis: int = -1) -> Value:
    a, b = (np.moveaxis(as_value(x), axis, -1) for x in (a, b))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vecdot cannot take shapes {a.shape} and {b.shape}")
    return np.sum(conj(a) * b, -1, np.result_type(a, b))


implements(np.linalg.vecdot)(vecdot)
REGISTRY[np.vecdot] = vecdot
if hasattr(np, "matvec"):  # from NumPy 2.2
    REGISTRY[np.matvec] = lambda a, b: (a @ as_value(b)[..., None])[..., 0].copy("K")
    REGISTRY[np.vecmat] = lambda a, b: (conj(as_value(a))[..., None, :] @ b)[..., 0, :].copy("K")


@implements(np.cross)
def _cross(
    a: Value, b: Value, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Value:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = np.moveaxis(as_value(a), axisa, -1), np.moveaxis(as_value(b), axisb, -1)
    if not {a.shape[-1], b.shape[-1]} <= {2, 3}:
        raise ValueError(f"cross cannot take shapes {a.shape} and {b.shape}")
    u: list[Value] = [*np.unstack(a, axis=-1), 0]
    v: list[Value] = [*np.unstack(b, axis=-1), 0]
    third = u[0] * v[1] - u[1] * v[0]
    if a.shape[-1] == b.shape[-1] == 2:
        return third
    whole = np.stack([u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], third], axis=-1)
    return np.moveaxis(whole.copy(), -1, axisc)


@implements(np.kron)
def _kron(a: Value, b: Value) -> Value:
    a, b = (at_least(as_value(x), max(np.ndim(a), np.ndim(b))) for x in (a, b))
    spaces = range(0, 2 * a.ndim, 2)
    product = np.expand_dims(a, [n + 1 for n in spaces]) * np.expand_dims(b, list(spaces))
    return product.reshape(np.multiply(a.shape, b.shape).astype(int))


@implements(np.linalg.multi_dot, sequences=True)
def _multi_dot(arrays: Value) -> Value:
    """The longest shared axis goes first, which keeps what lies between small."""
    factors = list(map(as_value, arrays))
    if len(factors) < 2:
        raise ValueError("multi_dot takes at least two arrays")
    while len(factors) > 1:
        at = max(range(len(factors) - 1), key=lambda index: factors[index].shape[-1])
        factors[at : at + 2] = [factors[at] @ factors[at + 1]]
    return factors[0]


alias(np.linalg.matmul, np.matmul)
alias(np.linalg.outer, np.outer)
alias(np.linalg.tensordot, np.tensordot)
alias(np.linalg.cross, np.cross)
