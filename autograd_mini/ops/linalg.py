"""Products of matrices and tensors, and `np.linalg`."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd_mini.core.dispatch import implements
from autograd_mini.core.op import Op
from autograd_mini.ops.reductions import Axes, as_axes, root
from autograd_mini.ops.shapes import inverse


def flipped(matrices: Any) -> Any:
    return matrices.swapaxes(-1, -2)


def as_matrices(grad: Any, a: Any, b: Any) -> tuple[Any, Any, Any]:
    """Matmul reads a vector as a row on the left, and as a column on the right."""
    if b.ndim == 1:
        grad, b = grad[..., None], b[:, None]
    if a.ndim == 1:
        grad, a = grad[..., None, :], a[None]
    return grad, a, b


def matmul_left_rule(grad: Any, out: Any, a: Any, b: Any) -> Any:
    grad, _, b = as_matrices(grad, a, b)
    return grad @ flipped(b)


def matmul_right_rule(grad: Any, out: Any, a: Any, b: Any) -> Any:
    grad, a, matrix = as_matrices(grad, a, b)
    if matrix.ndim == 2 and a.ndim > 2:  # one product, not one for each item of the batch
        result = contract(a, grad, axes=(tuple(range(a.ndim - 1)),) * 2)
    else:
        result = flipped(a) @ grad
    return result[..., 0] if b.ndim == 1 else result


matmul = implements(np.matmul)(
    Op("matmul", np.matmul, matmul_left_rule, matmul_right_rule, kind="matmul")
)


def free_axes(x: Any, summed: Axes) -> Axes:
    return tuple(axis for axis in range(x.ndim) if axis not in summed)


def _contract(a: Any, b: Any, axes: tuple[Axes, Axes]) -> Any:
    if [a.shape[axis] for axis in axes[0]] != [b.shape[axis] for axis in axes[1]]:
        raise ValueError(f"axes {axes[0]} and {axes[1]} differ in size")

    def matrix(x: Any, rows: Axes, columns: Axes) -> Any:
        if rows and columns and columns[0] < rows[0]:  # a copy is faster in the order of memory
            return matrix(x, columns, rows).T
        sizes = [math.prod(x.shape[axis] for axis in group) for group in (rows, columns)]
        return x.transpose(rows + columns).reshape(sizes)

    left, right = free_axes(a, axes[0]), free_axes(b, axes[1])
    shape = [a.shape[axis] for axis in left] + [b.shape[axis] for axis in right]
    return (matrix(a, left, axes[0]) @ matrix(b, axes[1], right)).reshape(shape)


def contract_left_rule(grad: Any, out: Any, a: Any, b: Any, axes: tuple[Axes, Axes]) -> Any:
    left, right = free_axes(a, axes[0]), free_axes(b, axes[1])
    result = contract(grad, b, axes=(tuple(range(len(left), grad.ndim)), right))
    summed = tuple(mine for _, mine in sorted(zip(axes[1], axes[0], strict=True)))
    return result.transpose(inverse(left + summed))


def contract_right_rule(grad: Any, out: Any, a: Any, b: Any, axes: tuple[Axes, Axes]) -> Any:
    left, right = free_axes(a, axes[0]), free_axes(b, axes[1])
    result = contract(a, grad, axes=(left, tuple(range(len(left)))))
    summed = tuple(mine for _, mine in sorted(zip(*axes, strict=True)))
    return result.transpose(inverse(summed + right))


contract: Op = Op("tensordot", _contract, contract_left_rule, contract_right_rule, kind="matmul")


@implements(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    left, right = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    pair = normalize_axis_tuple(left, np.ndim(a)), normalize_axis_tuple(right, np.ndim(b))
    return contract(a, b, axes=pair)


@implements(np.dot)
def _dot(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(a, b)
    return matmul(a, b) if np.ndim(b) <= 2 else _tensordot(a, b, (-1, -2))


@implements(np.inner)
def _inner(a: Any, b: Any) -> Any:
    return _tensordot(a, b, (-1, -1)) if np.ndim(a) and np.ndim(b) else np.multiply(a, b)


@implements(np.outer)
def _outer(a: Any, b: Any) -> Any:
    return np.ravel(a)[:, None] * np.ravel(b)


def cholesky_rule(grad: Any, out: Any, a: Any) -> Any:
    """NumPy reads only the lower triangle of `a`, so only that has a gradient."""
    size = a.shape[-1]
    lower = (np.tri(size) - np.eye(size) / 2).astype(out.dtype)
    undo = inv(out)
    full = flipped(undo) @ (flipped(out) @ grad * lower) @ undo
    return (full + flipped(full)) * lower


solve: Op = Op(
    "solve",
    np.linalg.solve,
    lambda g, out, a, b: -solve(flipped(a), g) @ flipped(out),
    lambda g, out, a, b: solve(flipped(a), g),
    kind="opaque",
)
inv = Op("inv", np.linalg.inv, lambda g, out, a: -flipped(out) @ g @ flipped(out), kind="opaque")
cholesky = Op("cholesky", np.linalg.cholesky, cholesky_rule, kind="opaque")
log_abs_det = Op(
    "slogdet",
    lambda a: np.linalg.slogdet(a).logabsdet,
    lambda g, out, a: g[..., None, None] * flipped(inv(a)),
    kind="opaque",
)
det_sign = Op("det_sign", lambda a: np.linalg.slogdet(a).sign, None, kind="opaque")
implements(np.linalg.inv)(lambda a: inv(a))


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


@implements(np.linalg.slogdet)
def _slogdet(a: Any) -> SlogdetResult:
    return SlogdetResult(det_sign(a.detach()), log_abs_det(a))


@implements(np.linalg.cholesky)
def _cholesky(a: Any, *, upper: bool = False) -> Any:
    return flipped(cholesky(flipped(a))) if upper else cholesky(a)


@implements(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    return solve(a, np.reshape(b, (-1, 1)))[..., 0] if np.ndim(b) == 1 else solve(a, b)


@implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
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
