"""Ops that rearrange elements."""

import functools
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op


@functools.cache
def inverse(permutation: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(range(len(permutation)), key=permutation.__getitem__))


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The key that applies `index` to one axis."""
    return (slice(None),) * axis + (index,)


def _copy(x: Value, order: Any) -> Value:
    """Memory that is shared is never written to, so only a part or another order needs a copy."""
    is_whole = x.base is None or getattr(x.base, "size", None) == x.size
    return np.asarray(x, order=order) if is_whole and x.flags.forc else x.copy(order)


copy = Op("copy", _copy, lambda g, out, x, order: g, kind="view")
reshape = Op(
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda g, out, x, shape: g.reshape(x.shape),
    kind="view",
)
transpose = Op(
    "transpose",
    lambda x, axes: x.transpose(axes),
    lambda g, out, x, axes: g.transpose(inverse(axes)),
    kind="view",
)
# The engine sums over broadcast axes, which is all that this rule would have to do.
broadcast = Op("broadcast_to", np.broadcast_to, lambda g, out, x, shape: g, kind="view")
concatenate = Op(
    "concatenate",
    lambda *parts, axis, edges: np.concatenate(parts, axis),
    lambda i, g, out, parts, axis, edges: g[along(axis, slice(edges[i], edges[i + 1]))],
    kind="join",
    variadic=True,
)
