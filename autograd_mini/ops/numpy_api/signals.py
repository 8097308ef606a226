"""`np.fft`, convolution, interpolation and differences."""

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import as_tensor
from autograd_mini.ops.numpy_api.dispatch import alias, implements
from autograd_mini.ops.numpy_api.reductions import inexact
from autograd_mini.ops.primitives.elementwise import conj, nonzero
from autograd_mini.ops.primitives.indexing import searchsorted
from autograd_mini.ops.primitives.reductions import as_axes
from autograd_mini.ops.primitives.shapes import along
from autograd_mini.ops.primitives.signals import OPPOSITE, convolve, fft, ifft, irfft, rfft, unwrap


def transformed(op: Op, a: Value, n: int | None = None, axis: int = -1, norm: Any = None) -> Value:
    axis = normalize_axis_index(axis, a.ndim)
    if n is None:
        n = 2 * (a.shape[axis] - 1) if op is irfft else a.shape[axis]
    return op(a, n=n, axis=axis, norm=norm)


def over_axes(op: Op, a: Value, s: Any = None, axes: Any = None, norm: Any = None) -> Value:
    """`op` on the last of the axes, and the complex transform on the others."""
    axes = range(-len(a.shape if s is None else s), 0) if axes is None else axes
    sizes = [None] * len(axes) if s is None else s
    *others, last = [(a.shape[x] if n == -1 else n, x) for n, x in zip(sizes, axes, strict=True)]
    steps = [(op, last), *((ifft if op in (ifft, irfft) else fft, x) for x in reversed(others))]
    for step, (n, axis) in reversed(steps) if op is irfft else steps:
        a = transformed(step, a, n, axis, norm)
    return a


def over_two(op: Op, a: Value, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Value:
    return over_axes(op, a, s, axes, norm)


for op in (fft, ifft, rfft, irfft):
    for suffix, version in {"": transformed, "2": over_two, "n": over_axes}.items():
        implements(getattr(np.fft, op.name + suffix))(partial(version, op))


@implements(np.fft.hfft)
def _hfft(a: Value, n: int | None = None, axis: int = -1, norm: Any = None) -> Value:
    return transformed(irfft, conj(a), n, axis, OPPOSITE.get(norm, norm))


@implements(np.fft.ihfft)
def _ihfft(a: Value, n: int | None = None, axis: int = -1, norm: Any = None) -> Value:
    return conj(transformed(rfft, a, n, axis, OPPOSITE.get(norm, norm)))


def shifted(way: int, x: Value, axes: Any = None) -> Value:
    axes = as_axes(axes, x.ndim)
    return np.roll(x, [way * (x.shape[axis] // 2) for axis in axes], axes)


alias(np.fft.fftshift, partial(shifted, 1))
alias(np.fft.ifftshift, partial(shifted, -1))


@implements(np.convolve)
def _convolve(a: Value, v: Value, mode: str = "full", late: bool = False) -> Value:
    a, v = np.atleast_1d(a), np.atleast_1d(v)
    if mode != "same":
        return convolve(a, v, mode=mode)
    start = (min(len(a), len(v)) - 1 + late) // 2
    return convolve(a, v, mode="full")[start : start + max(len(a), len(v))]


@implements(np.correlate)
def _correlate(a: Value, v: Value, mode: str = "valid") -> Value:
    return _convolve(a, conj(as_tensor(v))[::-1], mode, late=len(a) < len(v))


@implements(np.unwrap)
def _unwrap(p: Value, discont: Any = None, axis: int = -1, *, period: float = 2 * np.pi) -> Value:
    return unwrap(p, discont=discont, axis=axis, period=period)


@implements(np.interp, order="C")
def _interp(
    x: Value, xp: Value, fp: Value, left: Value = None, right: Value = None, period: Value = None
) -> Value:
    x, xp, fp = (t.astype(np.result_type(t, np.float64)) for t in map(as_tensor, (x, xp, fp)))
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError(f"interp cannot take points of shapes {xp.shape} and {fp.shape}")
    if period is not None:
        period, left, right = abs(period), None, None
        x, order = x % period, np.argsort(xp % period)
        order = np.concatenate([order[-1:], order, order[:1]])
        xp, fp = xp[order] % period + period * np.r_[-1, np.zeros(len(xp)), 1], fp[order]
    after = np.clip(searchsorted(xp, x, side="right"), min(len(xp) - 1, 1), len(xp) - 1)
    slope = (fp[after] - fp[after - 1]) / nonzero(xp[after] - xp[after - 1])
    inside = np.where(
        x == xp[-1], fp[-1] + slope * (x - xp[-1]), fp[after - 1] + slope * (x - xp[after - 1])
    )
    below, above = fp[0] if left is None else left, fp[-1] if right is None else right
    return np.where(x < xp[0], below, np.where(x > xp[-1], above, inside))


@implements(np.diff, as_is=True)
def _diff(
    x: Value, n: int = 1, axis: int = -1, prepend: Value = None, append: Value = None
) -> Value:
    axis = normalize_axis_index(axis, np.ndim(x))
    if n and (prepend is not None or append is not None):
        layer = (*np.shape(x)[:axis], 1, *np.shape(x)[axis + 1 :])
        parts = [part for part in (prepend, x, append) if part is not None]
        x = np.concatenate([p if np.ndim(p) else np.broadcast_to(p, layer) for p in parts], axis)
    subtract = np.not_equal if x.dtype == bool else np.subtract
    for _ in range(n):
        x = subtract(x[along(axis, slice(1, None))], x[along(axis, slice(-1))])
    return x


@implements(np.ediff1d)
def _ediff1d(x: Value, to_end: Value = None, to_begin: Value = None) -> Value:
    parts = [part for part in (to_begin, np.diff(np.ravel(x)), to_end) if part is not None]
    return np.concatenate(parts, axis=None, dtype=as_tensor(x).dtype)


@implements(np.gradient)
def _gradient(f: Value, *spacings: Value, axis: Any = None, edge_order: int = 1) -> Value:
    f = inexact(as_tensor(f))
    axes = as_axes(axis, f.ndim)
    if len(spacings) <= 1 and not any(map(np.ndim, spacings)):
        spacings = (spacings or (1.0,)) * len(axes)
    if len(spacings) != len(axes) or edge_order not in (1, 2):
        raise ValueError("gradient takes one spacing, or one for each axis, and edge_order 1 or 2")
    slopes = tuple(slope_along(f, *pair, edge_order) for pair in zip(axes, spacings, strict=True))
    return slopes[0] if len(slopes) == 1 else slopes


def slope_along(f: Value, axis: int, spacing: Value, edge_order: int) -> Value:
    """That of the parabola through each point and its neighbours."""
    size = f.shape[axis]
    if size <= edge_order or np.shape(spacing) not in ((), (size,)):
        raise ValueError(f"gradient cannot take {size} points at {np.shape(spacing)} coordinates")
    steps = np.diff(inexact(as_tensor(spacing))) if np.ndim(spacing) else spacing
    chords = np.diff(np.moveaxis(f, axis, -1)) / steps
    share = steps[:-1] / (steps[:-1] + steps[1:]) if np.ndim(spacing) else 0.5
    inner = chords[..., :-1] * (1 - share) + chords[..., 1:] * share
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        first, last = 2 * first - inner[..., :1], 2 * last - inner[..., -1:]
    whole = np.concatenate([first, inner, last], axis=-1, dtype=f.dtype)
    return np.full_like(f, np.moveaxis(whole, -1, axis))
