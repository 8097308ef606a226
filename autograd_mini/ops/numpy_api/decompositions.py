"""`np.linalg`: eigenvalues, singular values, and the QR and Cholesky factors."""

from typing import Any, NamedTuple

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.ops.numpy_api.dispatch import NotCovered, implements, plain
from autograd_mini.ops.primitives.decompositions import (
    cholesky,
    complement,
    eig,
    eigh,
    qr,
    rest_of_q,
    rest_of_svd,
    svd,
)
from autograd_mini.ops.primitives.linalg import adjoint
from autograd_mini.tracing.batch import is_mapped


class EigResult(NamedTuple):
    eigenvalues: Value
    eigenvectors: Value


class SVDResult(NamedTuple):
    U: Value
    S: Value
    Vh: Value


class QRResult(NamedTuple):
    Q: Value
    R: Value


@implements(np.linalg.cholesky, order="C")
def _cholesky(a: Value, *, upper: bool = False) -> Value:
    return cholesky(a.mT).mT if upper else cholesky(a)


@implements(np.linalg.eigh, order="C")
def _eigh(a: Value, UPLO: str = "L") -> EigResult:
    both = eigh(a, UPLO=UPLO.upper())
    return EigResult(both[..., 0, :].real, both[..., 1:, :])


@implements(np.linalg.eigvalsh, order="C")
def _eigvalsh(a: Value, UPLO: str = "L") -> Value:
    return _eigh(a, UPLO).eigenvalues


@implements(np.linalg.eig, order="C")
def _eig(a: Value) -> EigResult:
    both = eig(a)
    gives_reals = a.dtype.kind != "c" and np.linalg.eig([[1.0]]).eigenvalues.dtype.kind != "c"
    if gives_reals and not is_mapped(both) and not plain(both).imag.any():
        both = both.real
    return EigResult(both[..., 0, :], both[..., 1:, :])


@implements(np.linalg.eigvals, order="C")
def _eigvals(a: Value) -> Value:
    return _eig(a).eigenvalues


def completed(basis: Value, rest_of: Any, a: Value) -> Value:
    if basis.shape[-2] == basis.shape[-1]:
        return basis
    return np.concatenate([basis, complement(basis, rest_of(a.detach()))], axis=-1)


@implements(np.linalg.svd, order="C")
def _svd(
    a: Value, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Value:
    if hermitian:
        raise NotCovered("hermitian=True, for which there is eigh,")
    factors, rows = svd(a), a.shape[-2]
    values = factors[..., 0, :].real
    if not compute_uv:
        return values
    u, v = factors[..., 1 : rows + 1, :], factors[..., rows + 1 :, :]
    if full_matrices:
        u, v = completed(u, rest_of_svd, a), completed(v, rest_of_svd, a)
    return SVDResult(u, values, adjoint(v))


@implements(np.linalg.svdvals, order="C")
def _svdvals(a: Value) -> Value:
    return _svd(a, compute_uv=False)


@implements(np.linalg.qr, order="C")
def _qr(a: Value, mode: str = "reduced") -> Value:
    if mode not in ("reduced", "complete", "r") or a.ndim < 2:
        raise NotCovered(f"mode={mode!r} and shape {a.shape}")
    rows, columns = a.shape[-2:]
    both = qr(a[..., :rows])
    q, r = both[..., :rows, :], both[..., rows:, :]
    if columns > rows:
        r = np.concatenate([r, adjoint(q) @ a[..., rows:]], axis=-1)
    elif mode == "complete":
        q, r = (
            completed(q, rest_of_q, a),
            np.concatenate([r, np.zeros_like(a)[..., columns:, :]], -2),
        )
    return r if mode == "r" else QRResult(q, r)
