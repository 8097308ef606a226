"""Functions that work element by element, and are no op themselves."""

import math
from functools import partial
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op
from autograd_mini.core.operators import REGISTRY
from autograd_mini.core.tensor import SCALAR, alias_of, as_tensor
from autograd_mini.core.views import protect, take_view, unlink
from autograd_mini.ops.numpy_api.dispatch import alias, implements, on_its_own, plain, store
from autograd_mini.ops.primitives.elementwise import cast, clip, imag, real, where

LN2 = math.log(2)


@implements(np.where, as_is=True)
def _where(condition: Value, *branches: Value) -> Value:
    return where(condition, *branches) if branches else np.nonzero(condition)


@implements(np.clip)
def _clip(
    x: Value, a_min: Value = None, a_max: Value = None, *, min: Value = None, max: Value = None
) -> Value:
    if a_min is not None and a_max is not None:
        return clip(x, a_min, a_max)
    dtype = (x if hasattr(x, "dtype") else np.asarray(x)).dtype
    widest: Any = np.iinfo(dtype) if dtype.kind in "iu" else None
    low = next(v for v in (a_min, min, widest and widest.min, -math.inf) if v is not None)
    high = next(v for v in (a_max, max, widest and widest.max, math.inf) if v is not None)
    return clip(x, low, high)


@implements(np.astype, as_is=True)
def _astype(x: Value, dtype: Any, copy: bool = True) -> Value:
    if x.dtype == dtype and not copy:
        return x
    out = x.copy("K") if x.dtype == dtype else cast(x, dtype=np.dtype(dtype))
    unlink(out, scalar=alias_of(x) is SCALAR)
    return out


@implements(np.round, np.around)
def _round(x: Value, decimals: int = 0) -> Value:
    if x.dtype.kind in "iub" and decimals >= 0:
        return x.copy("K")
    rounded = np.rint(x * 10.0**decimals) / 10.0**decimals
    return rounded if x.dtype.kind in "fc" else rounded.astype(x.dtype)


REGISTRY[np.fabs] = lambda x: abs(x.astype(np.fabs.resolve_dtypes((x.dtype, None))[1], copy=False))
REGISTRY[np.deg2rad] = REGISTRY[np.radians] = lambda x: x * (math.pi / 180)
REGISTRY[np.rad2deg] = REGISTRY[np.degrees] = lambda x: x * (180 / math.pi)
REGISTRY[np.divmod] = lambda x, y: (np.floor_divide(x, y), np.remainder(x, y))
REGISTRY[np.modf] = lambda x: (np.fmod(np.where(np.isinf(x), 0, x), 1.0), np.trunc(x * 1.0))
REGISTRY[np.logaddexp2] = lambda x, y: np.logaddexp(np.multiply(x, LN2), np.multiply(y, LN2)) / LN2
alias(np.fix, np.trunc)


def ignoring_nan(choose: np.ufunc, x: Value, y: Value) -> Value:
    return np.where(np.isnan(y), x, np.where(np.isnan(x), y, choose(x, y)))


@implements(np.heaviside)
def _heaviside(x: Value, at_zero: Value) -> Value:
    step: Value = np.maximum(np.sign(x), 0) * 1.0
    return np.where(np.equal(x, 0), at_zero, step)


@implements(np.float_power)
def _float_power(x: Value, y: Value) -> Value:
    x = as_tensor(x)
    return x.astype(np.result_type(x, np.float64)) ** y


implements(np.fmax)(partial(ignoring_nan, np.maximum))
implements(np.fmin)(partial(ignoring_nan, np.minimum))


@implements(np.nan_to_num, as_is=True)
def _nan_to_num(
    x: Value, copy: bool = True, nan: Value = 0.0, posinf: Value = None, neginf: Value = None
) -> Value:
    if x.dtype.kind == "c":
        parts = [_nan_to_num(part, True, nan, posinf, neginf) for part in (x.real, x.imag)]
        out = parts[0] + 1j * parts[1]
    elif x.dtype.kind == "f":
        most = float(np.finfo(x.dtype).max)
        out = np.where(x == -np.inf, -most if neginf is None else neginf, x)
        out = np.where(x == np.inf, most if posinf is None else posinf, out)
        out = np.where(np.isnan(x), nan, out).astype(x.dtype, copy=False)
    else:
        out = x
    return on_its_own(out, (x,), "K") if copy else store(out, x)


@implements(np.sinc)
def _sinc(x: Value) -> Value:
    """By its series near 0, where the derivatives of the quotient cancel."""
    angle = math.pi * x
    is_near = abs(angle) < 0.5
    far, square, series = np.where(is_near, 1, angle), np.where(is_near, angle, 0) ** 2, 1.0
    for term in range(16, 0, -2):
        series = 1 - series * square / (term * (term + 1))
    return np.where(is_near, series, np.sin(far) / far)


def part(op: Op, x: Value) -> Value:
    """A view in NumPy too, but here it cannot be written through."""
    if x.dtype.kind == "c":
        return take_view(x, op, writable=False)
    if op is real:
        return x
    return (
        op(x)[()]
        if alias_of(x) is SCALAR
        else protect(op(x), "a real tensor has no .imag to write to")
    )


alias(np.real, partial(part, real))
alias(np.imag, partial(part, imag))


@implements(np.angle)
def _angle(z: Value, deg: bool = False) -> Value:
    angle = np.arctan2(z.imag, z.real)
    return np.degrees(angle) if deg else angle


@implements(np.real_if_close, as_is=True)
def _real_if_close(z: Value, tol: float = 100) -> Value:
    if z.dtype.kind != "c":
        return z
    return z if np.real_if_close(plain(z), tol).dtype.kind == "c" else z.real
