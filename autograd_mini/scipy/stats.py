"""`scipy.stats`: densities and distribution functions. Parameters out of range give NaN."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special as sp

from autograd_mini.core.arrays import NUMBERS, Value
from autograd_mini.ops.special import log_beta_density, log_gamma_density, log_t_density
from autograd_mini.scipy.linalg import solve_triangular
from autograd_mini.scipy.operands import floats, operand

LOG_2PI = math.log(2 * math.pi)


class Distribution:
    """Calling it freezes its parameters, as in `norm(0, 2).logpdf(x)`."""

    def __call__(self, *args: Value, **options: Value) -> "Frozen":
        return Frozen(self, args, options)


class Frozen:
    def __init__(self, distribution: Distribution, args: Any, options: Any) -> None:
        self.distribution, self.args, self.options = distribution, args, options

    def __getattr__(self, name: str) -> Callable[..., Value]:
        method = getattr(object.__getattribute__(self, "distribution"), name)
        return lambda *x: method(*x, *self.args, **self.options)


def log(x: Value) -> Value:
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.log(x)) if type(x) in NUMBERS else np.log(x)


def only_where(holds: Value, value: Value, otherwise: float) -> Value:
    return value if holds is True else np.where(holds, value, otherwise)[()]


class Continuous(Distribution):
    """A family that `loc` shifts and `scale` stretches, from its standard form's functions."""

    def __init__(
        self, shapes: str, support: tuple[float, float], **standard: Callable[..., Value]
    ) -> None:
        self.shapes, self.support, self.standard = shapes.split(), support, standard

    def bound(self, args: tuple[Value, ...], options: dict[str, Value]) -> list[Value]:
        names = [*self.shapes, "loc", "scale"]
        given = {"loc": 0, "scale": 1} | dict(zip(names, args, strict=False)) | options
        if (
            set(given) != set(names)
            or len(args) > len(names)
            or options.keys() & names[: len(args)]
        ):
            raise TypeError(f"this distribution takes x, {', '.join(names)}")
        return [operand(given[name]) for name in names]

    def evaluate(
        self, name: str, ends: tuple[float, float], x: Value, args: Any, options: Any
    ) -> Value:
        """`ends` are the function's values below and above the support."""
        *shapes, loc, scale = self.bound(args, options)
        (low, high), z = self.support, (floats(x) - loc) / scale
        shapes = [z.dtype.type(each) if type(each) in NUMBERS else each for each in shapes]
        inside = z if math.isinf(low) else np.where((z < low) | (z > high), 0.5, z)
        out = self.standard[name](inside, *shapes) - (log(scale) if name == "logpdf" else 0)
        if not math.isinf(low):
            out = np.where(z < low, ends[0], np.where(z > high, ends[1], out))[()]
        for parameter in (*shapes, scale):
            out = only_where(parameter > 0, out, np.nan)
        return out

    def logpdf(self, x: Value, *args: Value, **options: Value) -> Value:
        return self.evaluate("logpdf", (-np.inf, -np.inf), x, args, options)

    def pdf(self, x: Value, *args: Value, **options: Value) -> Value:
        return np.exp(self.logpdf(x, *args, **options))

    def cdf(self, x: Value, *args: Value, **options: Value) -> Value:
        return self.evaluate("cdf", (0, 1), x, args, options)

    def sf(self, x: Value, *args: Value, **options: Value) -> Value:
        return self.evaluate("sf", (1, 0), x, args, options)

    def logcdf(self, x: Value, *args: Value, **options: Value) -> Value:
        return log_of(self.cdf(x, *args, **options), self.sf(x, *args, **options))

    def logsf(self, x: Value, *args: Value, **options: Value) -> Value:
        return log_of(self.sf(x, *args, **options), self.cdf(x, *args, **options))


def log_of(chance: Value, rest: Value) -> Value:
    """From whichever of the two is the more precise."""
    return np.where(chance < 0.5, log(chance), np.log1p(-np.where(chance < 0.5, 0, rest)))[()]


class Normal(Continuous):
    def logcdf(self, x: Value, *args: Value, **options: Value) -> Value:
        return self.evaluate("logcdf", (-np.inf, 0), x, args, options)

    def logsf(self, x: Value, *args: Value, **options: Value) -> Value:
        return self.evaluate("logsf", (0, -np.inf), x, args, options)

    def ppf(self, q: Value, loc: Value = 0, scale: Value = 1) -> Value:
        scale = operand(scale)
        return only_where(scale > 0, sp.ndtri(floats(q)) * scale + operand(loc), np.nan)


norm = Normal(
    "",
    (-np.inf, np.inf),
    logpdf=lambda z: -(z * z + LOG_2PI) / 2,
    cdf=sp.ndtr,
    sf=lambda z: sp.ndtr(-z),
    logcdf=sp.log_ndtr,
    logsf=lambda z: sp.log_ndtr(-z),
)
t = Continuous(
    "df",
    (-np.inf, np.inf),
    logpdf=lambda z, df: log_t_density(df, z),
    cdf=lambda z, df: sp.stdtr(df, z),
    sf=lambda z, df: sp.stdtr(df, -z),
)
gamma = Continuous(
    "a",
    (0, np.inf),
    logpdf=lambda z, a: log_gamma_density(a, z),
    cdf=lambda z, a: sp.gammainc(a, z),
    sf=lambda z, a: sp.gammaincc(a, z),
)
chi2 = Continuous(
    "df",
    (0, np.inf),
    logpdf=lambda z, df: log_gamma_density(df / 2, z / 2) - math.log(2),
    cdf=lambda z, df: sp.gammainc(df / 2, z / 2),
    sf=lambda z, df: sp.gammaincc(df / 2, z / 2),
)
beta = Continuous(
    "a b",
    (0, 1),
    logpdf=lambda z, a, b: log_beta_density(a, b, z),
    cdf=lambda z, a, b: sp.betainc(a, b, z),
    sf=lambda z, a, b: sp.betaincc(a, b, z),
)


class Poisson(Distribution):
    def logpmf(self, k: Value, mu: Value, loc: Value = 0) -> Value:
        k, mu = count_like(k, loc, mu), floats(mu)
        is_count = (k >= 0) & (k == np.floor(k))
        safe = np.where(is_count, k, 0)
        out = np.where(is_count, sp.xlogy(safe, mu) - sp.gammaln(safe + 1) - mu, -np.inf)
        return only_where(mu >= 0, out, np.nan)

    def pmf(self, k: Value, mu: Value, loc: Value = 0) -> Value:
        return np.exp(self.logpmf(k, mu, loc))

    def cdf(self, k: Value, mu: Value, loc: Value = 0) -> Value:
        k = count_like(k, loc, mu)
        return only_where(k >= 0, sp.gammaincc(np.floor(abs(k)) + 1, floats(mu)), 0)

    def sf(self, k: Value, mu: Value, loc: Value = 0) -> Value:
        k = count_like(k, loc, mu)
        return only_where(k >= 0, sp.gammainc(np.floor(abs(k)) + 1, floats(mu)), 1)

    def logcdf(self, k: Value, mu: Value, loc: Value = 0) -> Value:
        return log_of(self.cdf(k, mu, loc), self.sf(k, mu, loc))

    def logsf(self, k: Value, mu: Value, loc: Value = 0) -> Value:
        return log_of(self.sf(k, mu, loc), self.cdf(k, mu, loc))


def count_like(k: Value, loc: Value, mu: Value) -> Value:
    return (floats(k) - operand(loc)).astype(floats(mu).dtype)


class Dirichlet(Distribution):
    def logpdf(self, x: Value, alpha: Value) -> Value:
        """The shares lie along axis 0, and the last may be left out. NaN unless they sum to 1."""
        x, alpha = floats(x), floats(alpha)
        if alpha.ndim != 1 or not x.ndim or len(alpha) - len(x) not in (0, 1):
            raise ValueError(f"dirichlet cannot take shapes {x.shape} and {alpha.shape}")
        if len(x) < len(alpha):
            x = np.concatenate([x, 1 - x.sum(axis=0, keepdims=True)])
        terms = sp.xlogy(alpha.reshape(-1, *[1] * (x.ndim - 1)) - 1, x).sum(axis=0)
        out = terms + sp.gammaln(alpha.sum()) - sp.gammaln(alpha).sum()
        return only_where((abs(x.sum(axis=0) - 1) < 1e-3) & (alpha > 0).all(), out, np.nan)

    def pdf(self, x: Value, alpha: Value) -> Value:
        return np.exp(self.logpdf(x, alpha))


class MultivariateNormal(Distribution):
    def logpdf(
        self, x: Value, mean: Value = None, cov: Value = 1, allow_singular: bool = False
    ) -> Value:
        cov, x = covariance_matrix(mean, cov), floats(x)
        size = cov.shape[-1]
        x = x[..., None] if size == 1 and x.shape[-1:] != (1,) else x
        if x.shape[-1:] != (size,):
            raise ValueError(f"points of shape {x.shape} do not fit a covariance of {cov.shape}")
        rows = (x if mean is None else x - floats(mean)).reshape(-1, size)
        if allow_singular:
            least = 1e6 * np.finfo(cov.dtype).eps if cov.dtype == np.float64 else 1e-4  # as SciPy
            values = np.linalg.eigvalsh(cov)
            counts = values > least * values[-1]
            log_volume = np.where(counts, np.log(np.where(counts, values, 1)) + LOG_2PI, 0).sum()
            solved = rows @ np.linalg.pinv(cov, rtol=min(least, 5e3 * np.finfo(cov.dtype).eps))
            is_off = abs(solved @ cov - rows).max(axis=-1) > 1e3 * least * values[-1]
            squares = np.where(is_off, np.inf, np.sum(solved * rows, axis=-1))
        else:
            factor = np.linalg.cholesky(cov)
            log_volume = 2 * np.log(np.diagonal(factor)).sum() + size * LOG_2PI
            squares = np.square(solve_triangular(factor, rows.T, lower=True)).sum(axis=0)
        return (-(squares + log_volume) / 2).reshape(x.shape[:-1]).squeeze()[()]

    def pdf(
        self, x: Value, mean: Value = None, cov: Value = 1, allow_singular: bool = False
    ) -> Value:
        return np.exp(self.logpdf(x, mean, cov, allow_singular))

    def entropy(self, mean: Value = None, cov: Value = 1) -> Value:
        cov = covariance_matrix(mean, cov)
        return (np.linalg.slogdet(cov).logabsdet + len(cov) * (LOG_2PI + 1)) / 2


def covariance_matrix(mean: Value, cov: Value) -> Value:
    """From a variance, a vector of them, or a matrix. Both its triangles get a gradient."""
    cov = floats(cov)
    if cov.ndim < 2:
        size = len(cov) if cov.ndim else 1 if mean is None else floats(mean).size
        return np.eye(size, dtype=cov.dtype) * cov
    return (cov + cov.T) / 2


poisson, dirichlet, multivariate_normal = Poisson(), Dirichlet(), MultivariateNormal()
