"""Lengths, which have no slope at 0. It is taken as 0 there, and second derivatives need care."""

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.backward import backpropagate, paths
from autograd_mini.core.graph import Node, Source
from autograd_mini.core.hooks import grad_enabled, is_traced
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import source_of
from autograd_mini.ops.primitives.elementwise import chain, conj, nonzero, ufunc

NEAR = 64  # nodes that `curvatures` looks at. Without a limit, a loop would take quadratic time.

# Zero, with a derivative of NaN where `at` holds.
undefined = Op(
    "undefined",
    lambda x, at: np.where(at, 0, np.zeros_like(x)),
    lambda g, out, x, at: np.where(at, chain(g, np.nan), 0),
    None,
    kind="activation",
)


def is_recorded(grad: Value) -> bool:
    return getattr(grad, "requires_grad", False) and grad_enabled.get()


def of_cone(grad: Value, out: Value, x: Value, slope: Value) -> Value:
    """The gradient of a length, whose slope is taken as 0 at the tip of its cone.

    A function that is flat at the tip, such as the square, has a second derivative of 0 / 0 there.
    That is made NaN, or it would pass for 0.
    """
    share = chain(grad, slope)
    if is_recorded(grad):
        return share + undefined(np.broadcast_to(x, share.shape), (out == 0) & (grad == 0))
    return share


def curvatures(grad: Value, x: Value, at: Value) -> list[Value]:
    """The derivative of `grad` by each `abs(x)` that it depends on."""
    near, origin = [source_of(grad)], source_of(x)
    for node in near:
        if node.serial > origin.serial and len(near) < NEAR:
            inputs = dict.fromkeys(node.inputs[:NEAR])
            near += [each for each in inputs if isinstance(each, Source) and each not in near]
    targets = [n for n in near if type(n) is Node and n.op is absolute and n.inputs[0] is origin]
    order = paths(sorted(near, key=lambda node: node.serial), targets)
    return [*backpropagate(order, {near[0]: at.astype(grad.dtype)}, targets, True).values()]


def absolute_rule(grad: Value, out: Value, x: Value) -> Value:
    """A function of |x| that is flat at 0, such as the square, has a second derivative there.

    The two slopes of 0 on the way would lose it. NaN would not do, as it does for other lengths:
    an exact 0 is common, and the gradient is just as flat where `max` or `where` passed it over.
    """
    if x.dtype.kind == "c":
        return of_cone(grad, out, x, conj(np.sign(x)))
    share = chain(grad, np.sign(x))
    if not is_recorded(grad):
        return share
    is_flat = (out == 0) & (grad == 0)
    for bend in curvatures(grad, x, is_flat) if is_traced() or is_flat.any() else ():
        share = share + chain(np.where(is_flat, x, 0), np.where(is_flat, bend, 0))
    return share


absolute = ufunc(np.absolute, absolute_rule)
ufunc(
    np.hypot,
    lambda g, out, x, y: of_cone(g, out, x, x / nonzero(out)),
    lambda g, out, x, y: of_cone(g, out, y, y / nonzero(out)),
)
