"""Functions that work element by element, and are no op themselves."""

import math
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.operators import REGISTRY
from autograd_mini.ops.numpy_api.dispatch import implements
from autograd_mini.ops.primitives.elementwise import cast, clip, where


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
    if x.dtype != dtype:
        return cast(x, dtype=np.dtype(dtype))
    return x.copy("K") if copy else x


@implements(np.round)
def _round(x: Value, decimals: int = 0) -> Value:
    if x.dtype.kind != "f" and decimals >= 0:
        return x.copy("K")
    rounded = np.rint(x * 10.0**decimals) / 10.0**decimals
    return rounded if x.dtype.kind == "f" else rounded.astype(x.dtype)


REGISTRY[np.fabs] = lambda x: abs(x.astype(np.fabs.resolve_dtypes((x.dtype, None))[1], copy=False))
REGISTRY[np.deg2rad] = REGISTRY[np.radians] = lambda x: x * (math.pi / 180)
REGISTRY[np.rad2deg] = REGISTRY[np.degrees] = lambda x: x * (180 / math.pi)
implements(np.real, as_is=True)(lambda x: x)
