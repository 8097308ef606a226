"""The ufuncs of `scipy.special`. This module loads when the first of them meets a tensor."""

import math
from typing import Any

import numpy as np
from scipy import special as sp

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op
from autograd_mini.core.operators import REGISTRY
from autograd_mini.ops.neural.activations import as_float, sigmoid, softplus
from autograd_mini.ops.primitives.elementwise import by_slope, chain, flat, smooth, ufunc

ROOT_PI = math.sqrt(math.pi)


def unknown(out: Value, *inputs: Value) -> Value:
    raise TypeError(
        "this function of scipy.special has a derivative by its last argument only; pass the "
        "others as constants, or their .detach()"
    )


def by_last(function: np.ufunc, slope: Any) -> None:
    smooth(function, *[unknown] * (function.nin - 1), slope)


def _polygamma(n: Value, x: Value) -> Value:
    return sp.polygamma(n, x).astype(np.result_type(x, 1.0))


polygamma: Op = Op(
    "polygamma",
    _polygamma,
    by_slope(unknown),
    by_slope(lambda out, n, x: polygamma(n + 1, x)),
    kind="elementwise",
)


def rgamma_slope(out: Value, x: Value) -> Value:
    """By reflection left of ½, where digamma's poles meet the function's zeros."""
    left, right = np.where(x < 0.5, 1 - x, 1), np.where(x < 0.5, 1, x)
    turn = math.pi * x
    reflected = sp.gamma(left) * (np.cos(turn) - np.sin(turn) * sp.psi(left) / math.pi)
    return np.where(x < 0.5, reflected, -out * sp.psi(right))


def log_gamma_density(a: Value, x: Value) -> Value:
    return sp.xlogy(a - 1, x) - x - sp.gammaln(a)


def log_beta_density(a: Value, b: Value, x: Value) -> Value:
    return sp.xlogy(a - 1, x) + sp.xlog1py(b - 1, -x) - sp.betaln(a, b)


def log_t_density(df: Value, x: Value) -> Value:
    return (
        -sp.betaln(np.float32(0.5), df / 2) - np.log(df) / 2 - (df + 1) / 2 * np.log1p(x * x / df)
    )


# The gamma and beta families
smooth(sp.gamma, lambda out, x: out * sp.psi(x))
smooth(sp.gammaln, lambda out, x: sp.psi(x))
smooth(sp.loggamma, lambda out, x: sp.psi(x))
smooth(sp.rgamma, rgamma_slope)
smooth(sp.psi, lambda out, x: polygamma(1, x))
ufunc(sp.gammasgn, flat)
smooth(
    sp.betaln,
    lambda out, a, b: sp.psi(a) - sp.psi(a + b),
    lambda out, a, b: sp.psi(b) - sp.psi(a + b),
)
smooth(
    sp.beta,
    lambda out, a, b: out * (sp.psi(a) - sp.psi(a + b)),
    lambda out, a, b: out * (sp.psi(b) - sp.psi(a + b)),
)
by_last(sp.gammainc, lambda out, a, x: np.exp(log_gamma_density(a, x)))
by_last(sp.gammaincc, lambda out, a, x: -np.exp(log_gamma_density(a, x)))
by_last(sp.betainc, lambda out, a, b, x: np.exp(log_beta_density(a, b, x)))
by_last(sp.betaincc, lambda out, a, b, x: -np.exp(log_beta_density(a, b, x)))
by_last(sp.stdtr, lambda out, df, x: np.exp(log_t_density(df, x)))

# The error function and the normal distribution
smooth(sp.erf, lambda out, x: 2 / ROOT_PI * np.exp(-x * x))
smooth(sp.erfc, lambda out, x: -2 / ROOT_PI * np.exp(-x * x))
smooth(sp.erfi, lambda out, x: 2 / ROOT_PI * np.exp(x * x))
smooth(sp.erfcx, lambda out, x: 2 * x * out - 2 / ROOT_PI)
smooth(sp.dawsn, lambda out, x: 1 - 2 * x * out)
smooth(sp.erfinv, lambda out, x: ROOT_PI / 2 * np.exp(out * out))
smooth(sp.erfcinv, lambda out, x: -ROOT_PI / 2 * np.exp(out * out))
smooth(sp.ndtr, lambda out, x: np.exp(-x * x / 2) / math.sqrt(2 * math.pi))
smooth(sp.log_ndtr, lambda out, x: math.sqrt(2 / math.pi) / sp.erfcx(-x / math.sqrt(2)))
smooth(sp.ndtri, lambda out, x: math.sqrt(2 * math.pi) * np.exp(out * out / 2))

# The logistic family, and logarithms that are 0 when their factor is
REGISTRY[sp.expit] = sigmoid
REGISTRY[sp.log_expit] = lambda x: -softplus(-as_float(x))
REGISTRY[sp.log1p], REGISTRY[sp.expm1] = REGISTRY[np.log1p], REGISTRY[np.expm1]
smooth(sp.logit, lambda out, x: 1 / (x * (1 - x)))
smooth(sp.xlogy, lambda out, x, y: np.log(y), lambda out, x, y: chain(x, np.divide(1, y)))
smooth(sp.xlog1py, lambda out, x, y: np.log1p(y), lambda out, x, y: chain(x, np.divide(1, 1 + y)))
smooth(sp.entr, lambda out, x: -np.log(x) - 1)
smooth(
    sp.rel_entr,
    lambda out, x, y: np.log(np.divide(x, y)) + 1,
    lambda out, x, y: -chain(x, np.divide(1, y)),
)

# Bessel functions, from their recurrences
for f, g in ((sp.jv, sp.jv), (sp.yv, sp.yv), (sp.yn, sp.yv)):
    by_last(f, lambda out, v, x, g=g: (g(v - 1, x) - g(v + 1, x)) / 2)
for f in (sp.kv, sp.kn):
    by_last(f, lambda out, v, x: -(sp.kv(v - 1, x) + sp.kv(v + 1, x)) / 2)
by_last(sp.iv, lambda out, v, x: (sp.iv(v - 1, x) + sp.iv(v + 1, x)) / 2)
by_last(sp.ive, lambda out, v, x: (sp.ive(v - 1, x) + sp.ive(v + 1, x)) / 2 - np.sign(x) * out)
by_last(sp.kve, lambda out, v, x: out - (sp.kve(v - 1, x) + sp.kve(v + 1, x)) / 2)
for general in ("jv", "yv", "iv", "kv", "ive", "kve"):
    slope = REGISTRY[getattr(sp, general)].rules[1].slope
    for order in (0, 1):
        fixed = getattr(sp, general.replace("v", str(order)))
        smooth(fixed, lambda out, x, slope=slope, order=order: slope(out, order, x))
