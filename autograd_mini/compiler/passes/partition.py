"""Decides how threads share each statement, so that the least passes between their caches."""

from __future__ import annotations

import functools
import math
from dataclasses import replace

from autograd_mini.compiler.passes.elementwise import call
from autograd_mini.compiler.passes.emitter import in_loop_order
from autograd_mini.compiler.passes.ir import Loop, Product, Statement, Store
from autograd_mini.compiler.passes.strides import Buffer, View, cuts, slicing

ELEMENTS_PER_THREAD = 4096  # below this, waking another core costs more than it saves
MULTIPLIES_PER_THREAD = 32768
CACHE_LINE = 16  # elements, at least
ALL = slice(None)


def partition(statements: list[Statement], threads: int) -> list[Statement]:
    shared: list[Statement] = []
    producers: dict[Buffer, Store] = {}
    for statement in statements:
        total = None
        if type(statement) is Store:
            total = share_store(statement, threads)
            producers[statement.target.buffer] = statement
        elif type(statement) is Product:
            total = share_product(statement, threads)
            producer = producers.pop(statement.left.buffer, None)
            if producer and producer.combine is None and not producer.carried:
                follow_cut(producer, [producer.target])
        shared.append(statement)
        if total:
            share_store(total, threads)
            shared.append(total)
    return shared


def share_store(store: Store, threads: int) -> Store | None:
    """Where each thread gets a partial result, return the store that combines them."""
    target, shape = store.target, store.target.shape
    if not shape or 0 in store.carried:
        return None
    store.parts = max(min(threads, shape[0], math.prod(shape) // ELEMENTS_PER_THREAD), 1)
    if store.parts == 1 or store.carried:
        return None
    if store.combine is None:
        follow_cut(store, store.reads)
    elif not store.reduces:  # into overlapping windows, so only slices that lie apart can be shared
        low, high = target.through(slicing(slice(1))).span
        store.parts = store.parts if high - low < target.strides[0] else 1
    elif not target.strides[0]:
        whole = target.through(slicing(*(ALL if stride else 0 for stride in target.strides)))
        partials, total = one_for_each(whole, store.parts, store.combine)
        store.target = target._replace(buffer=partials[0].buffer)
        store.part_stride = partials[1].offset
        return total
    return None


def follow_cut(store: Store, views: list[View]) -> None:
    """Share a loop along its second axis, if threads own slices of one of `views` along it."""
    shape = store.target.shape
    if store.parts > 1 and len(shape) > 1 and shape[1] >= 4 * store.parts:
        owned = (view for view in views if view.footprint == math.prod(shape))
        if any(0 < view.buffer.cut_stride <= view.strides[1] < view.strides[0] for view in owned):
            store.split = 1
            store.target.buffer.cut_stride = store.target.strides[1]


def one_for_each(whole: View, threads: int, combine: str) -> tuple[list[View], Store]:
    """Room for each thread's partial result, with no cache line shared, and their total."""
    size = whole.buffer.size + -whole.buffer.size % CACHE_LINE
    room = Buffer(size * threads, whole.dtype)
    partials = [whole._replace(buffer=room, offset=part * size) for part in range(threads)]
    total = functools.reduce(functools.partial(call, combine), partials)  # type: ignore[arg-type]
    return partials, in_loop_order(Store(whole, total))


def axis_to_cut(product: Product) -> str:
    """The left operand's outermost axis, usually the batch, needs no exchange between layers.

    But an axis that is much longer belongs to a large weight, and then each thread had better keep
    one slice of that weight through the forward pass, the gradient and the update.
    """
    left, right = product.left, product.right
    if len(left.batch) > 1:
        return "batch"
    sizes = {"m": len(left.rows), "k": len(left.columns), "n": len(right.columns)}
    outermost = "m" if left.is_row_major else "k"
    if 3 * sizes[outermost] >= max(sizes.values()):
        return outermost
    # Slices along a weight's inner axis would be interleaved in memory, so that counts half.
    inner = "n" if right.is_row_major else "k"
    return max(sizes, key=lambda axis: sizes[axis] * (1 if axis == inner else 2))


def share_product(product: Product, threads: int) -> Store | None:
    out, left, right, axis = product.out, product.left, product.right, axis_to_cut(product)
    sizes = {"batch": len(left.batch), "m": len(left.rows), "k": len(left.columns)}
    sizes["n"] = len(right.columns)
    count = max(min(threads, math.prod(sizes.values()) // MULTIPLIES_PER_THREAD, sizes[axis]), 1)
    for cut in cuts(sizes[axis], count, CACHE_LINE if axis == "n" else 1):
        b, m, k, n = (cut if name == axis else ALL for name in sizes)
        piece = replace(
            product, out=out[b, m, n], left=left[b, m, k], right=right[b, k, n], pieces=[]
        )
        product.pieces.append(piece)
    if count > 1 and axis == "n":
        out.buffer.cut_stride = 1
    if count == 1 or axis != "k":
        return None
    if left.is_row_major:  # the thread that will multiply some columns had better make them too
        left.buffer.cut_stride = left.buffer.cut_stride or int(left.columns[1] - left.columns[0])
    partials, total = one_for_each(product.result, count, "add")
    product.out = replace(out, buffer=partials[0].buffer)
    for piece, partial in zip(product.pieces, partials, strict=True):
        piece.out = replace(product.out, batch=out.batch + partial.offset)
    return total


def pieces(loop: Loop) -> list[Loop]:
    """Each thread's slice of a loop."""
    first = loop.stores[0]
    if first.parts == 1:
        return [loop]
    shape, sliced = first.target.shape, []
    for part, cut in enumerate(
        cuts(shape[first.split], first.parts, CACHE_LINE if len(shape) == 1 else 1)
    ):
        stores = [store.through(slicing(*[ALL] * first.split, cut)) for store in loop.stores]
        for store in stores:
            offset = store.target.offset + part * store.part_stride
            store.target = store.target._replace(offset=offset)
        sliced.append(Loop(stores))
    return sliced
