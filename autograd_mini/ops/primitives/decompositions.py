"""Factoring matrices. An op has one result, so the factors lie one above the other in it.

The rules follow Giles (2008), and Seeger and others (2017). They work on the conjugate of our
gradient, for which such formulas are written.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op, Rule
from autograd_mini.ops.primitives.elementwise import chain, conj
from autograd_mini.ops.primitives.linalg import adjoint, inv, solve


def factoring(name: str, forward: Callable[..., Any], rule: Rule, *others: None) -> Op:
    def conjugated(grad: Value, *values: Value, **params: Any) -> Value:
        return conj(rule(conj(grad), *values, **params))

    return Op(name, forward, conjugated, *others, kind="stacked")


def triangle(model: Value, lower: bool = True) -> Value:
    """Ones in one triangle of a square, and halves on its diagonal."""
    size = model.shape[-1]
    ones = np.tri(size, dtype=np.finfo(model.dtype).dtype)
    np.fill_diagonal(ones, 0.5)
    return ones if lower else ones.T


def hermitian_sum(x: Value) -> Value:
    return x + adjoint(x)


def over_gaps(x: Value, values: Value) -> Value:
    """Each x[i, j] / (values[j] - values[i]) off the diagonal. 0 stays 0 where values repeat."""
    off = ~np.eye(values.shape[-1], dtype=bool)
    return chain(np.where(off, x, 0), 1 / np.where(off, values - values.mT, 1))


def on_diagonal(row: Value) -> Value:
    return np.where(np.eye(row.shape[-1], dtype=bool), row, 0)


def overlap(vectors: Value, grad: Value) -> Value:
    return (conj(vectors) * grad).sum(axis=-2, keepdims=True)


def with_fixed_phase(grad: Value, vectors: Value) -> Value:
    """LAPACK fixes a complex vector's phase by keeping one of its elements real."""
    if vectors.dtype.kind != "c":
        return grad
    chosen = np.argmax(abs(vectors) * (vectors.imag == 0), axis=-2, keepdims=True)
    is_chosen = chosen == np.arange(vectors.shape[-2])[:, None]
    turn = chain(overlap(vectors, grad).imag, 1 / np.where(is_chosen, vectors.real, 1))
    return grad - 1j * np.where(is_chosen, turn, 0)


def triangular_inverse(lower: Value) -> Value:
    """By halves, for a sixth of the arithmetic that `inv` would do, and most of it in products."""
    if (half := lower.shape[-1] // 2) <= 16:
        return inv(lower)
    first, last = (triangular_inverse(lower[..., x, x]) for x in (slice(half), slice(half, None)))
    corner = -(last @ lower[..., half:, :half] @ first)
    rows = (first, np.zeros_like(corner.mT)), (corner, last)
    return np.concatenate([np.concatenate(row, -1) for row in rows], -2)


def cholesky_rule(grad: Value, out: Value, a: Value) -> Value:
    """NumPy reads only one triangle of `a`, so only that has a gradient."""
    lower, undo = triangle(out), triangular_inverse(out)
    return hermitian_sum(adjoint(undo) @ (adjoint(out) @ grad * lower) @ undo) * lower


def values_over_vectors(values: Value, vectors: Value) -> Value:
    return np.concatenate([values[..., None, :], vectors], axis=-2)


def eigh_rule(grad: Value, out: Value, a: Value, UPLO: str) -> Value:
    values, vectors = out[..., :1, :].real, out[..., 1:, :]
    turns = adjoint(vectors) @ with_fixed_phase(grad[..., 1:, :], vectors)
    inner = over_gaps(turns, values) + on_diagonal(grad[..., :1, :].real)
    return hermitian_sum(vectors @ inner @ adjoint(vectors)) * triangle(out, UPLO == "L")


def _eig(a: Value) -> Value:
    return values_over_vectors(*np.linalg.eig(a)).astype(np.result_type(a, 1j))


def eig_rule(grad: Value, out: Value, a: Value) -> Value:
    values, vectors, by_vectors = out[..., :1, :], out[..., 1:, :], grad[..., 1:, :]
    by_vectors = with_fixed_phase(by_vectors, vectors) - vectors * overlap(vectors, by_vectors).real
    inner = over_gaps(adjoint(vectors) @ by_vectors, conj(values)) + on_diagonal(grad[..., :1, :])
    return solve(adjoint(vectors), inner @ adjoint(vectors))


def _svd(a: Value) -> Value:
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return values_over_vectors(s, np.concatenate([u, adjoint(vh)], axis=-2))


def svd_rule(grad: Value, out: Value, a: Value) -> Value:
    s, both, rows = out[..., :1, :].real, out[..., 1:, :], a.shape[-2]
    by_both = with_fixed_phase(grad[..., 1:, :], both)
    u, v, by_u, by_v = (x[..., n, :] for x in (both, by_both) for n in np.s_[:rows, rows:])
    turns_u, turns_v = adjoint(u) @ by_u, adjoint(v) @ by_v
    inner = hermitian_sum(over_gaps(turns_u, s * s)) * s
    inner = inner + s.mT * hermitian_sum(over_gaps(turns_v, s * s))
    inner = inner + on_diagonal(grad[..., :1, :].real)
    if out.dtype.kind == "c":
        inner = inner + on_diagonal(1j * chain(overlap(u, by_u).imag, 1 / s))
    left = u @ inner
    if rows > a.shape[-1]:
        left = left + chain(by_u - u @ turns_u, 1 / s)
    if rows < a.shape[-1]:
        return left @ adjoint(v) + u @ adjoint(chain(by_v - v @ turns_v, 1 / s))
    return left @ adjoint(v)


def qr_rule(grad: Value, out: Value, a: Value) -> Value:
    """For at least as many rows as columns."""
    rows = a.shape[-2]
    q, r, by_q, by_r = (x[..., n, :] for x in (out, grad) for n in np.s_[:rows, rows:])
    upper = (np.triu(by_r) @ adjoint(r) - adjoint(q) @ by_q) * triangle(r, lower=False)
    return adjoint(solve(r, adjoint(by_q + q @ hermitian_sum(upper))))


def _rest_of_svd(a: Value) -> Value:
    u, s, vh = np.linalg.svd(a)
    return max(u, adjoint(vh), key=np.size)[..., s.shape[-1] :]


def complement_rule(grad: Value, out: Value, basis: Value, rest: Value) -> Value:
    """Only the space is defined, so a loss that depends on the basis chosen for it gets NaN."""
    probe = np.cos(np.arange(out.shape[-1], dtype=np.finfo(out.dtype).dtype))[:, None]
    turn = adjoint(out) @ (grad @ probe) - adjoint(grad) @ (out @ probe)
    sizes = [abs(x).max(axis=(-2, -1), keepdims=True) for x in (turn, grad)]
    depends = sizes[0] > sizes[1] * np.finfo(out.dtype).eps ** 0.4
    return np.where(depends, np.nan, 0).astype(out.dtype) - out @ (adjoint(grad) @ basis)


cholesky = factoring("cholesky", np.linalg.cholesky, cholesky_rule)
eigh = factoring("eigh", lambda a, UPLO: values_over_vectors(*np.linalg.eigh(a, UPLO)), eigh_rule)
eig = factoring("eig", _eig, eig_rule)
svd = factoring("svd", _svd, svd_rule)
qr = factoring("qr", lambda a: np.concatenate(np.linalg.qr(a), axis=-2), qr_rule)
# The columns that complete a basis: as constants, and then as what follows that basis.
rest_of_q = Op(
    "rest_of_q", lambda a: np.linalg.qr(a, "complete").Q[..., a.shape[-1] :], None, kind="stacked"
)
rest_of_svd = Op("rest_of_svd", _rest_of_svd, None, kind="stacked")
complement = factoring(
    "complement", lambda basis, rest: rest - basis @ (adjoint(basis) @ rest), complement_rule, None
)
