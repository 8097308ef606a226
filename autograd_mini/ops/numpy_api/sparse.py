"""The product of a constant sparse matrix from SciPy and a tensor."""

from typing import Any

import numpy as np

from autograd_mini.core.arrays import Shape, Value
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor, as_tensor

TRANSPOSED = {"csr": "csc", "csc": "csr"}


def _sparse_matmul(x: Value, *parts: Value, form: str, shape: Shape) -> Value:
    from scipy import sparse

    return getattr(sparse, f"{form}_array")(parts, shape) @ x


def sparse_rule(index: int, grad: Value, out: Value, inputs: Any, form: str, shape: Shape) -> Value:
    return sparse_matmul(grad, *inputs[1:], form=TRANSPOSED[form], shape=shape[::-1])


# Its inputs are the dense operand, and the matrix's data, indices and index pointers.
sparse_matmul: Op = Op("sparse_matmul", _sparse_matmul, sparse_rule, kind="opaque", variadic=True)


def sparse_product(ufunc: np.ufunc, left: Any, right: Any) -> Value:
    from scipy import sparse

    on_left = isinstance(right, Tensor)
    matrix, x = (left, right) if on_left else (right, left)
    is_product = ufunc is np.matmul or (
        ufunc is np.multiply and isinstance(matrix, sparse.spmatrix)
    )
    if not is_product or matrix.ndim != 2 or not x.ndim:
        raise TypeError("a sparse matrix and a tensor only take `@`; convert it with .toarray()")
    matrix = matrix if matrix.format in TRANSPOSED else matrix.tocsr()
    form, shape = matrix.format, matrix.shape
    if not on_left:
        form, shape = TRANSPOSED[form], shape[::-1]
    axis = -2 if on_left and x.ndim > 1 else -1
    if x.shape[axis] != shape[1]:
        raise ValueError(f"matmul cannot take shapes {left.shape} and {right.shape}")
    columns = np.moveaxis(x, axis, 0)
    parts = map(as_tensor, (matrix.data, matrix.indices, matrix.indptr))
    flat = columns.reshape(shape[1], -1) if x.ndim > 2 else columns
    out = sparse_matmul(flat, *parts, form=form, shape=shape)
    return np.moveaxis(out.reshape(shape[0], *columns.shape[1:]), 0, axis).copy("K")
