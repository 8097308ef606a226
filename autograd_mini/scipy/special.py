"""`scipy.special`: its ufuncs that have derivatives, as they are, and a few that are no ufuncs."""

import math
from typing import Any

import numpy as np
from scipy import special

from autograd_mini.core.arrays import Value
from autograd_mini.core.operators import REGISTRY
from autograd_mini.ops.neural.activations import log_softmax_op, logsumexp_op, softmax_op
from autograd_mini.ops.primitives.elementwise import chain
from autograd_mini.ops.primitives.reductions import as_axes
from autograd_mini.ops.special import polygamma as polygamma_op
from autograd_mini.scipy.operands import floats, operand

globals().update({n: f for n, f in vars(special).items() if type(f) is np.ufunc and f in REGISTRY})


def logsumexp(
    a: Value, axis: Any = None, b: Value = None, keepdims: bool = False, return_sign: bool = False
) -> Value:
    """log(sum(b · exp(a))), without overflow."""
    a = floats(a)
    if b is None:
        axes = as_axes(axis, a.ndim)
        size = logsumexp_op(a, axis=axes)
        sign = (size > -np.inf).astype(size.dtype)
    else:
        a, b = np.broadcast_arrays(a, floats(b))
        axes = as_axes(axis, a.ndim)
        peak = np.where(b == 0, -np.inf, a).max(axes, keepdims=True)
        peak = np.where(np.isfinite(peak), peak, 0)
        with np.errstate(all="ignore"):
            total = chain(b, np.exp(a - peak)).sum(axes, keepdims=True)
            size, sign = peak + np.log(abs(total) if return_sign else total), np.sign(total)
    size, sign = (x if keepdims else x.squeeze(axes)[()] for x in (size, sign))
    return (size, sign) if return_sign else size


def softmax(x: Value, axis: Any = None) -> Value:
    return softmax_op(floats(x), axis=axis)


def log_softmax(x: Value, axis: Any = None) -> Value:
    return log_softmax_op(floats(x), axis=axis)


def polygamma(n: Value, x: Value) -> Value:
    """The n-th derivative of digamma."""
    return polygamma_op(operand(n), floats(x))


def multigammaln(a: Value, d: int) -> Value:
    """The logarithm of the gamma function of dimension `d`. It is NaN unless a > (d - 1) / 2."""
    a = floats(a)
    terms = special.gammaln(a[..., None] - np.arange(d, dtype=a.dtype) / 2).sum(axis=-1)
    return np.where(a > (d - 1) / 2, terms + d * (d - 1) / 4 * math.log(math.pi), np.nan)[()]
