"""Solving and inverting matrices, and their determinants."""

import functools
import itertools
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op
from autograd_mini.ops.primitives.elementwise import conj
from autograd_mini.ops.primitives.products import flipped


def adjoint(matrices: Value) -> Value:
    return conj(flipped(matrices))


def _cofactors(a: Value, *directions: Value) -> Value:
    """The gradient of det, after a derivative in each direction. It is exact at singular matrices.

    Between the singular vectors `a` is diagonal, so that every minor is a product.
    """
    with np.errstate(invalid="ignore"):
        determinant = np.linalg.det(a)[..., None, None]
    if not directions and determinant.all():
        return determinant * flipped(np.linalg.inv(a))
    u, s, vh = np.linalg.svd(np.nan_to_num(a))
    size, order = a.shape[-1], len(directions) + 1
    left_out = np.indices((size,) * order, sparse=True)
    minors: Value = np.ones((size,) * order, s.dtype)
    for first, second in itertools.combinations(left_out, 2):
        minors = minors * (first != second)
    for index in range(size):
        is_out = functools.reduce(np.logical_or, [each == index for each in left_out])
        minors = minors * np.where(is_out, 1, s[(..., index, *[None] * order)])
    turned, total = [adjoint(u) @ x @ adjoint(vh) for x in directions], 0
    for columns in itertools.permutations(range(order)):
        terms: list[Any] = [minors, [..., *range(order)], np.eye(size, dtype=s.dtype)]
        terms += [[columns[0], order]]
        for row, x in enumerate(turned, 1):
            terms += [x, [..., row, columns[row]]]
        sign = (-1) ** sum(i > j for i, j in itertools.combinations(columns, 2))
        total = total + sign * np.einsum(*terms, [..., 0, order], optimize="greedy")
    phase = (np.linalg.det(u) * np.linalg.det(vh))[..., None, None]
    return np.where(np.isnan(determinant), np.nan, phase * conj(u) @ total @ conj(vh))


def cofactors_rule(index: int, grad: Value, out: Value, inputs: list[Value]) -> Value:
    """Derivatives commute, so the gradient is one more direction."""
    return cofactors(*(x for n, x in enumerate(inputs) if n != index or not n), grad)


def pinv_rule(grad: Value, out: Value, a: Value, rtol: Any) -> Value:
    """It holds while the rank stays."""
    g, square = flipped(grad), adjoint(out)
    left, right = out @ square @ adjoint(g), adjoint(g) @ square @ out
    return flipped(left - left @ a @ out + right - out @ a @ right - out @ g @ out)


solve: Op = Op(
    "solve",
    np.linalg.solve,
    lambda g, out, a, b: -solve(flipped(a), g) @ flipped(out),
    lambda g, out, a, b: solve(flipped(a), g),
    kind="stacked",
)
inv = Op("inv", np.linalg.inv, lambda g, out, a: -flipped(out) @ g @ flipped(out), kind="stacked")
pinv = Op("pinv", np.linalg.pinv, pinv_rule, kind="stacked")
det = Op("det", np.linalg.det, lambda g, out, a: g[..., None, None] * cofactors(a), kind="stacked")
cofactors: Op = Op("cofactors", _cofactors, cofactors_rule, kind="stacked", variadic=True)
log_abs_det = Op(
    "slogdet",
    lambda a: np.linalg.slogdet(a).logabsdet,
    lambda g, out, a: g[..., None, None] * flipped(inv(a)),
    kind="stacked",
)
det_sign = Op(
    "det_sign",
    lambda a: np.linalg.slogdet(a).sign,
    lambda g, out, a: 1j * (g * out).imag[..., None, None] * flipped(inv(a)),
    kind="stacked",
)
