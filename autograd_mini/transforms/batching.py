"""How each kind of op is applied to many examples at once. They lie along axis 0."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd_mini.core.arrays import Shape, Value
from autograd_mini.core.op import Op
from autograd_mini.ops.neural.pooling import window_max
from autograd_mini.ops.neural.windows import fold, unfold
from autograd_mini.ops.numpy_api.sparse import sparse_matmul
from autograd_mini.ops.primitives.indexing import gather, is_last, scatter, slice_, update_slice
from autograd_mini.ops.primitives.products import contract, matmul
from autograd_mini.ops.primitives.shapes import broadcast, concatenate, copy, reshape, transpose
from autograd_mini.tracing.batch import DETACH
from autograd_mini.transforms.moving import moved


@dataclass
class Batch:
    """One op's inputs. `shape` is that of one example's result."""

    size: int
    inputs: list[Value]
    mapped: list[bool]
    shape: Shape

    def ndim(self, index: int) -> int:
        return int(np.ndim(self.inputs[index])) - self.mapped[index]

    def aligned(self, index: int, ndim: int) -> Value:
        """So that it broadcasts against examples of that many axes."""
        x = self.inputs[index]
        if not self.mapped[index] or x.ndim > ndim:
            return x
        return reshape(x, shape=(self.size, *[1] * (ndim + 1 - x.ndim), *x.shape[1:]))

    def full(self, index: int) -> Value:
        x = self.inputs[index]
        return x if self.mapped[index] else broadcast(x, shape=(self.size, *np.shape(x)))

    def numbered(self, first: int) -> tuple[int, list[Value]]:
        """The rank of the index arrays from `first` on, and those, after the examples' numbers."""
        indices = range(first, len(self.inputs))
        ndim = max(map(self.ndim, indices))
        numbers = np.arange(self.size).reshape(-1, *[1] * ndim)
        return ndim, [numbers, *(self.aligned(index, ndim) for index in indices)]


def by_broadcasting(op: Op, batch: Batch, **params: Any) -> Value:
    """For an op that works on each element, or on each matrix of a stack."""
    ndim = max(map(batch.ndim, range(len(batch.inputs))))
    return op(*(batch.aligned(index, ndim) for index in range(len(batch.inputs))), **params)


def along_axes(op: Op, batch: Batch, axis: Any, **params: Any) -> Value:
    (x,), ndim = batch.inputs, batch.ndim(0)
    if axis is None or not ndim:
        out = op(
            reshape(x, shape=(batch.size, math.prod(x.shape[1:]))),
            axis=(1,) if type(axis) is tuple else 1,
            **params,
        )
        return reshape(out, shape=(batch.size, *batch.shape))
    axes = tuple(each + 1 for each in normalize_axis_tuple(axis, ndim))
    return op(x, axis=axes if np.iterable(axis) else axes[0], **params)


def join(op: Op, batch: Batch, axis: int, edges: Any) -> Value:
    return op(*map(batch.full, range(len(batch.inputs))), axis=axis + 1, edges=edges)


def pick(op: Op, batch: Batch) -> Value:
    x, *indices = batch.inputs
    if any(batch.mapped[1:]):
        _, (numbers, *indices) = batch.numbered(1)
        return gather(x, numbers, *indices) if batch.mapped[0] else gather(x, *indices)
    picked = gather(np.moveaxis(x, 0, len(indices)), *indices)
    return np.moveaxis(picked, len(batch.shape) - batch.ndim(0) + len(indices), 0)


def write_slice(op: Op, batch: Batch, key: Any, add: bool) -> Value:
    ndim = len(batch.shape) + sum((part is None) - (type(part) is int) for part in key)
    operands = [batch.aligned(0, ndim), batch.full(1)]
    batch.inputs.clear()  # so that the target can be written in place
    return moved(op, operands, {"key": (slice(None), *key), "add": add})


def write_by_indices(op: Op, batch: Batch, add: bool) -> Value:
    ndim, indices = batch.numbered(2)
    operands = [batch.aligned(0, ndim + len(batch.shape) + 1 - len(indices)), batch.full(1)]
    batch.inputs.clear()
    operands += indices
    return moved(op, operands, {"add": add})


def multiply_matrices(op: Op, batch: Batch) -> Value:
    (a, b), ranks = batch.inputs, [batch.ndim(0), batch.ndim(1)]
    if max(ranks) <= 2:
        return multiply_along(contract, batch, ((ranks[0] - 1,), (0,)))
    batch.inputs = [a[..., None, :] if ranks[0] == 1 else a, b[..., None] if ranks[1] == 1 else b]
    return reshape(by_broadcasting(matmul, batch), shape=(batch.size, *batch.shape))


def multiply_along(op: Op, given: Batch, axes: Any, batch: int = 0) -> Value:
    """An operand that is the same for all makes one large product, and not many small ones."""
    (a, b), mapped = given.inputs, [True, True] if batch else given.mapped
    axes = tuple(
        tuple(axis + shift for axis in each) for each, shift in zip(axes, mapped, strict=True)
    )
    if all(mapped):
        return contract(given.full(0), given.full(1), axes=axes, batch=batch + 1)
    out = contract(a, b, axes=axes)
    return out if mapped[0] else np.moveaxis(out, a.ndim - len(axes[0]), 0)


def multiply_sparse(op: Op, batch: Batch, **params: Any) -> Value:
    """The examples join the columns."""
    x, *parts = batch.inputs
    out = op(np.moveaxis(x, 0, -1).reshape(x.shape[1], -1), *parts, **params)
    return np.moveaxis(out.reshape(*batch.shape, batch.size), -1, 0)


def on_images(op: Op, batch: Batch, **params: Any) -> Value:
    """The examples join the batch of images."""
    (x,) = batch.inputs
    count = batch.size * x.shape[1]
    if "shape" in params:
        params["shape"] = (count, *batch.shape[1:])
    out = op(reshape(x, shape=(count, *x.shape[2:])), **params)
    return reshape(out, shape=(batch.size, *batch.shape))


RULES: dict[Op, Callable[..., Value]] = {
    DETACH: lambda op, batch: batch.inputs[0].detach(),
    copy: lambda op, batch, order: batch.inputs[0],
    reshape: lambda op, batch, shape: op(*batch.inputs, shape=(batch.size, *batch.shape)),
    transpose: lambda op, batch, axes: op(*batch.inputs, axes=(0, *(axis + 1 for axis in axes))),
    broadcast: lambda op, batch, shape: op(
        batch.aligned(0, len(shape)), shape=(batch.size, *shape)
    ),
    slice_: lambda op, batch, key: moved(op, batch.inputs, {"key": (slice(None), *key)}),
    concatenate: join,
    gather: pick,
    update_slice: write_slice,
    scatter: write_by_indices,
    is_last: lambda op, batch, shape: op(*batch.numbered(0)[1], shape=(batch.size, *shape)),
    matmul: multiply_matrices,
    contract: multiply_along,
    sparse_matmul: multiply_sparse,
    unfold: on_images,
    fold: on_images,
    window_max: by_broadcasting,
}


def rule_for(op: Op, params: dict[str, Any]) -> Callable[..., Value] | None:
    """For an op of ours. None means that its forward has to be mapped."""
    if op.kind in ("elementwise", "activation", "stacked"):
        return by_broadcasting
    return RULES.get(op, along_axes if "axis" in params else None)
