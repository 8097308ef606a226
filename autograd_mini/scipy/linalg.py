"""`scipy.linalg`: triangular and Cholesky solves, and the matrix exponential. All take stacks."""

from typing import Any

import numpy as np
from scipy import linalg

from autograd_mini.core.arrays import Array, Value
from autograd_mini.core.op import Op
from autograd_mini.ops.primitives.elementwise import nonzero
from autograd_mini.ops.primitives.linalg import adjoint
from autograd_mini.scipy.operands import floats


def _solve_triangular(a: Array, b: Array, lower: bool) -> Array:
    if a.ndim == b.ndim == 2:
        return linalg.solve_triangular(a, b, lower=lower, check_finite=False)  # type: ignore[no-any-return]
    return np.linalg.solve(np.tril(a) if lower else np.triu(a), b)


def by_right_side(grad: Value, out: Value, a: Value, b: Value, lower: bool) -> Value:
    return triangular_op(a.mT, grad, lower=not lower)


def by_matrix(grad: Value, out: Value, a: Value, b: Value, lower: bool) -> Value:
    return (np.tril if lower else np.triu)(-by_right_side(grad, out, a, b, lower) @ out.mT)


def expm_rule(grad: Value, out: Value, a: Value) -> Value:
    """The derivative is a corner of a larger exponential (Mathias, 1996)."""
    size, scale = a.shape[-1], nonzero(abs(grad).max(axis=(-2, -1), keepdims=True))
    scale = np.exp2(np.rint(np.log2(scale)))  # a constant, or the gradient would set the accuracy
    rows = [np.concatenate(row, -1) for row in ((a.mT, grad / scale), (np.zeros_like(a), a.mT))]
    return expm_op(np.concatenate(rows, -2))[..., :size, size:] * scale


triangular_op: Op = Op(
    "solve_triangular", _solve_triangular, by_matrix, by_right_side, kind="stacked"
)
expm_op: Op = Op("expm", linalg.expm, expm_rule, kind="stacked")


def solve_triangular(
    a: Value,
    b: Value,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Value:
    """Solve a @ x = b, reading one triangle of `a`. NaN passes through, whatever `check_finite`."""
    a, b = floats(a), floats(b)
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    if trans not in (0, "N"):
        a, lower = a.mT if trans in (1, "T") else adjoint(a), not lower
    if unit_diagonal:
        a = np.where(np.eye(a.shape[-1], dtype=bool), 1, a)
    x = triangular_op(a, b[:, None] if b.ndim == 1 else b, lower=bool(lower))
    return x[..., 0] if b.ndim == 1 else x


def cholesky(
    a: Value, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Value:
    return np.linalg.cholesky(floats(a), upper=not lower)


def cho_factor(
    a: Value, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Value, bool]:
    return cholesky(a, lower), lower


def cho_solve(
    c_and_lower: Any, b: Value, overwrite_b: bool = False, check_finite: bool = True
) -> Value:
    """Solve a @ x = b from the Cholesky factor of `a`."""
    (factor, lower), b = c_and_lower, floats(b)
    half = solve_triangular(factor, b[:, None] if b.ndim == 1 else b, "N" if lower else "C", lower)
    x = solve_triangular(factor, half, "C" if lower else "N", lower)
    return x[..., 0] if b.ndim == 1 else x


def expm(A: Value) -> Value:
    return expm_op(floats(A))
