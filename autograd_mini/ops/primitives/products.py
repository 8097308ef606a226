"""Products of matrices, and of tensors along any axes."""

import math

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op
from autograd_mini.core.operators import REGISTRY
from autograd_mini.ops.primitives.reductions import Axes
from autograd_mini.ops.primitives.shapes import inverse


def flipped(matrices: Value) -> Value:
    return matrices.swapaxes(-1, -2)


def as_matrices(grad: Value, a: Value, b: Value) -> tuple[Value, Value, Value]:
    """Matmul reads a vector as a row on the left, and as a column on the right."""
    if b.ndim == 1:
        grad, b = grad[..., None], b[:, None]
    if a.ndim == 1:
        grad, a = grad[..., None, :], a[None]
    return grad, a, b


def _matmul(a: Value, b: Value) -> Value:
    if type(a) is np.ndarray and a.ndim > 2 == np.ndim(b) and a.size and a.flags.c_contiguous:
        return (a.reshape(-1, a.shape[-1]) @ b).reshape(*a.shape[:-1], b.shape[1])  # one product
    return np.matmul(a, b)


def matmul_left_rule(grad: Value, out: Value, a: Value, b: Value) -> Value:
    if a.ndim == b.ndim == 2:
        return grad @ b.T
    if a.ndim == b.ndim == 1:
        return grad * b
    grad, _, b = as_matrices(grad, a, b)
    return matmul(grad, flipped(b))


def matmul_right_rule(grad: Value, out: Value, a: Value, b: Value) -> Value:
    if a.ndim == b.ndim == 2:
        return a.T @ grad
    if b.ndim == 1 and a.ndim <= 2:
        return grad @ a if grad.ndim else grad * a
    grad, a, matrix = as_matrices(grad, a, b)
    if matrix.ndim == 2 and a.ndim > 2:  # one product, not one for each item of the batch
        result = contract(a, grad, axes=(tuple(range(a.ndim - 1)),) * 2)
    else:
        result = flipped(a) @ grad
    return result[..., 0] if b.ndim == 1 else result


matmul: Op = Op("matmul", _matmul, matmul_left_rule, matmul_right_rule, kind="matmul")
REGISTRY[np.matmul] = matmul


def free_axes(x: Value, summed: Axes, batch: int) -> Axes:
    return tuple(axis for axis in range(batch, x.ndim) if axis not in summed)


def _contract(a: Value, b: Value, axes: tuple[Axes, Axes], batch: int = 0) -> Value:
    """`np.tensordot`, for each index of the first `batch` axes."""
    if [a.shape[axis] for axis in axes[0]] != [b.shape[axis] for axis in axes[1]]:
        raise ValueError(f"axes {axes[0]} and {axes[1]} differ in size")

    left, right = free_axes(a, axes[0], batch), free_axes(b, axes[1], batch)
    shape = (*a.shape[:batch], *(a.shape[x] for x in left), *(b.shape[x] for x in right))
    a, b = as_stack(a, batch, left, axes[0]), as_stack(b, batch, axes[1], right)
    return (a * b if a.shape[-1] == 1 else a @ b).reshape(shape)


def as_stack(x: Value, batch: int, rows: Axes, columns: Axes) -> Value:
    if rows and columns and columns[0] < rows[0]:  # a copy is faster in the order of memory
        return flipped(as_stack(x, batch, columns, rows))
    sizes = [math.prod(x.shape[axis] for axis in group) for group in (rows, columns)]
    return x.transpose((*range(batch), *rows, *columns)).reshape(*x.shape[:batch], *sizes)


def contract_left_rule(
    grad: Value, out: Value, a: Value, b: Value, axes: tuple[Axes, Axes], batch: int = 0
) -> Value:
    left, right = free_axes(a, axes[0], batch), free_axes(b, axes[1], batch)
    result = contract(
        grad, b, axes=(tuple(range(batch + len(left), grad.ndim)), right), batch=batch
    )
    summed = tuple(mine for _, mine in sorted(zip(axes[1], axes[0], strict=True)))
    return result.transpose(inverse((*range(batch), *left, *summed)))


def contract_right_rule(
    grad: Value, out: Value, a: Value, b: Value, axes: tuple[Axes, Axes], batch: int = 0
) -> Value:
    left, right = free_axes(a, axes[0], batch), free_axes(b, axes[1], batch)
    result = contract(a, grad, axes=(left, tuple(range(batch, batch + len(left)))), batch=batch)
    summed = tuple(mine for _, mine in sorted(zip(*axes, strict=True)))
    return result.transpose(inverse((*range(batch), *summed, *right)))


contract: Op = Op("tensordot", _contract, contract_left_rule, contract_right_rule, kind="matmul")
