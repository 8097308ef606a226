"""Solving, inverting and factoring matrices."""

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op
from autograd_mini.ops.primitives.products import flipped


def cholesky_rule(grad: Value, out: Value, a: Value) -> Value:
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
    kind="stacked",
)
inv = Op("inv", np.linalg.inv, lambda g, out, a: -flipped(out) @ g @ flipped(out), kind="stacked")
cholesky = Op("cholesky", np.linalg.cholesky, cholesky_rule, kind="stacked")
log_abs_det = Op(
    "slogdet",
    lambda a: np.linalg.slogdet(a).logabsdet,
    lambda g, out, a: g[..., None, None] * flipped(inv(a)),
    kind="stacked",
)
det_sign = Op("det_sign", lambda a: np.linalg.slogdet(a).sign, None, kind="stacked")
