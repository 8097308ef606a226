"""`np.linalg`: solving, determinants and norms."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.tensor import as_tensor
from autograd_mini.ops.numpy_api.dispatch import alias, implements, plain
from autograd_mini.ops.numpy_api.reductions import inexact
from autograd_mini.ops.primitives.elementwise import nonzero
from autograd_mini.ops.primitives.linalg import (
    adjoint,
    det,
    det_sign,
    inv,
    log_abs_det,
    pinv,
    solve,
)
from autograd_mini.ops.primitives.reductions import as_axes, norm, squared
from autograd_mini.tracing.batch import is_mapped

UNSET: Any = object()


class SlogdetResult(NamedTuple):
    sign: Value
    logabsdet: Value


@implements(np.linalg.inv)
def _inv(a: Value) -> Value:
    return inv(a)


@implements(np.linalg.det)
def _det(a: Value) -> Value:
    return det(a)


@implements(np.linalg.slogdet)
def _slogdet(a: Value) -> SlogdetResult:
    return SlogdetResult(det_sign(a if a.dtype.kind == "c" else a.detach()), log_abs_det(a))


@implements(np.linalg.solve)
def _solve(a: Value, b: Value) -> Value:
    return solve(a, np.reshape(b, (-1, 1)))[..., 0] if np.ndim(b) == 1 else solve(a, b)


@implements(np.linalg.pinv, order="C")
def _pinv(a: Value, rcond: Any = None, hermitian: bool = False, *, rtol: Any = UNSET) -> Value:
    a, eps = inexact(a), np.finfo(np.result_type(a, 1.0)).eps
    if rcond is None:
        rcond = 1e-15 if rtol is UNSET else max(a.shape[-2:]) * eps if rtol is None else rtol
    if hermitian:
        a = np.tril(a) + adjoint(np.tril(a, -1))
    if np.ndim(rcond) == 0 and rcond < 1e4 * eps:
        return pinv(a, rtol=float(rcond))
    # What is cut off is more than rounding, and so turns the vectors that stay.
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    stays = s > np.asarray(rcond)[..., None] * s[..., :1]
    return adjoint(u * np.where(stays, 1 / nonzero(s), 0)[..., None, :] @ vh)


@implements(np.linalg.lstsq)
def _lstsq(a: Value, b: Value, rcond: float | None = None) -> tuple[Value, ...]:
    a, b = inexact(as_tensor(a)), as_tensor(b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise np.linalg.LinAlgError(f"lstsq cannot take shapes {a.shape} and {b.shape}")
    eps, (rows, columns) = np.finfo(np.result_type(a, b)).eps, a.shape
    rcond = eps * max(a.shape) if rcond is None else rcond if rcond >= 0 else eps
    x, s = _pinv(a, rcond) @ b, np.linalg.svdvals(a)
    rank: Value = np.sum(s > rcond * s[:1], dtype=np.int32)
    residuals = np.atleast_1d(squared(a @ x - b).sum(axis=0))
    is_unique = rows > columns and (is_mapped(rank) or plain(rank) == columns)
    return x, residuals if is_unique else residuals[:0], rank, s


@implements(np.linalg.matrix_power, as_is=True)
def _matrix_power(a: Value, n: int) -> Value:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError(f"matrix_power takes square matrices, not shape {a.shape}")
    if operator.index(n) < 0:
        return _matrix_power(inv(a), -n)
    if n < 2:
        return a if n else np.full_like(a, np.eye(a.shape[-1]))
    half = _matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


@implements(np.linalg.tensorsolve)
def _tensorsolve(a: Value, b: Value) -> Value:
    return _solve(np.reshape(a, (np.size(b), -1)), np.ravel(b)).reshape(np.shape(a)[np.ndim(b) :])


@implements(np.linalg.tensorinv)
def _tensorinv(a: Value, ind: int = 2) -> Value:
    return inv(a.reshape(math.prod(a.shape[ind:]), -1)).reshape(a.shape[ind:] + a.shape[:ind])


@implements(np.linalg.vector_norm)
def _vector_norm(x: Value, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Value:
    x, axes = inexact(x), as_axes(axis, x.ndim)
    if isinstance(ord, str):
        raise ValueError(f"a vector has no norm of order {ord!r}")
    if ord in (0, 1):
        return (abs(x) if ord else abs(np.sign(x))).sum(axes, keepdims=keepdims)
    if abs(ord) == np.inf:
        return (np.max if ord > 0 else np.min)(abs(x), axes, keepdims=keepdims)
    return norm(x, axis=axes, keepdims=keepdims, power=float(ord))


@implements(np.linalg.norm)
def _norm(x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    x, axes = inexact(x), as_axes(axis, x.ndim)
    if ord is None or (ord in ("fro", "f") and len(axes) == 2):
        return _vector_norm(x, axis=axes, keepdims=keepdims)
    if len(axes) == 1:
        return _vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2 or ord not in ("nuc", 1, -1, 2, -2, np.inf, -np.inf):
        raise ValueError(f"there is no norm of order {ord!r} over {len(axes)} axes")
    if ord in ("nuc", 2, -2):
        values = np.linalg.svdvals(np.moveaxis(x, axes, (-2, -1)))
        size = values.sum(-1) if ord == "nuc" else values[..., 0 if ord > 0 else -1]
        return np.expand_dims(size, axes) if keepdims else size
    sums = abs(x).sum(axes[abs(ord) != 1], keepdims=True)
    return (np.max if ord > 0 else np.min)(sums, axes, keepdims=keepdims)


@implements(np.linalg.matrix_norm)
def _matrix_norm(x: Value, *, keepdims: bool = False, ord: Any = "fro") -> Value:
    return _norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.cond)
def _cond(x: Value, p: Any = None) -> Value:
    if p in (None, 2, -2):
        return _matrix_norm(x, ord=p or 2) / _matrix_norm(x, ord=-(p or 2))
    return _matrix_norm(x, ord=p) * _matrix_norm(inv(x), ord=p)


alias(np.linalg.matrix_transpose, np.matrix_transpose)
alias(np.linalg.diagonal, lambda x, *, offset=0: np.diagonal(x, offset, -2, -1))
alias(np.linalg.trace, lambda x, *, offset=0: np.trace(x, offset, -2, -1))
