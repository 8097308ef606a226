"""Products, and `np.linalg`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd_mini.core.arrays import Value
from autograd_mini.ops.numpy_api.dispatch import implements
from autograd_mini.ops.numpy_api.reductions import root
from autograd_mini.ops.primitives.linalg import cholesky, det_sign, inv, log_abs_det, solve
from autograd_mini.ops.primitives.products import contract, flipped, matmul
from autograd_mini.ops.primitives.reductions import as_axes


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
    return np.ravel(a) @ np.ravel(b)


@implements(np.cross, order="C")
def _cross(a: Value, b: Value) -> Value:
    if np.shape(a)[-1:] != (3,) or np.shape(b)[-1:] != (3,):
        raise ValueError(f"cross cannot take shapes {np.shape(a)} and {np.shape(b)}")
    return np.roll(a, -1, -1) * np.roll(b, 1, -1) - np.roll(a, 1, -1) * np.roll(b, -1, -1)


@implements(np.linalg.inv)
def _inv(a: Value) -> Value:
    return inv(a)


@implements(np.linalg.det)
def _det(a: Value) -> Value:
    sign, log_size = np.linalg.slogdet(a)
    return sign * np.exp(log_size)


class SlogdetResult(NamedTuple):
    sign: Value
    logabsdet: Value


@implements(np.linalg.slogdet)
def _slogdet(a: Value) -> SlogdetResult:
    return SlogdetResult(det_sign(a.detach()), log_abs_det(a))


@implements(np.linalg.cholesky, order="C")
def _cholesky(a: Value, *, upper: bool = False) -> Value:
    return flipped(cholesky(flipped(a))) if upper else cholesky(a)


@implements(np.linalg.solve)
def _solve(a: Value, b: Value) -> Value:
    return solve(a, np.reshape(b, (-1, 1)))[..., 0] if np.ndim(b) == 1 else solve(a, b)


@implements(np.linalg.norm)
def _norm(x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    axes = as_axes(axis, x.ndim)
    x = x if x.dtype.kind == "f" else x.astype(float)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return root(np.square(x).sum(axes, keepdims=keepdims))
    if len(axes) == 1 and ord in (np.inf, -np.inf):
        return (np.max if ord > 0 else np.min)(abs(x), axes, keepdims=keepdims)
    if len(axes) == 1 and not isinstance(ord, str) and ord != 0:
        return root((abs(x) ** float(ord)).sum(axes, keepdims=keepdims), float(ord))
    if len(axes) == 2 and ord in (1, -1, np.inf, -np.inf):
        sums = abs(x).sum(axes[abs(ord) != 1], keepdims=True)
        return (np.max if ord > 0 else np.min)(sums, axes, keepdims=keepdims)
    raise TypeError(f"np.linalg.norm with ord={ord!r} over {len(axes)} axes is not supported")
