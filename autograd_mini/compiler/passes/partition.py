"""Decides how threads share each statement, so that the least passes between their caches."""

from __future__ import annotations

import functools
import math
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from autograd_mini.compiler.passes.elementwise import call
from autograd_mini.compiler.passes.emitter import in_loop_order
from autograd_mini.compiler.passes.ir import (
    ELEMENTS_PER_THREAD,
    Factoring,
    Loop,
    Product,
    Statement,
    Store,
)
from autograd_mini.compiler.passes.strides import Buffer, View, cuts, slicing

MULTIPLIES_PER_THREAD = 32768
CACHE_LINE = 16  # elements, at least
SHORT_PRODUCT = 128  # rows, above which packing the other operand is a small part of the work
# A recurrence: how often a weight is used, its size, and the rows that are worth a thread.
FEWEST_STEPS, CACHED_BYTES, FEWEST_ROWS = 8, 2**19, 4
ALL = slice(None)
Owners = dict[Buffer, tuple[int, int]]  # in a recurrence: rows, and the threads that share them


def partition(statements: list[Statement], threads: int) -> list[Statement]:
    shared: list[Statement] = []
    producers: dict[Buffer, Store] = {}
    owners: Owners = {}
    uses = Counter(each.right.buffer for each in statements if type(each) is Product)
    for statement in statements:
        total = None
        if type(statement) is Store:
            total = share_store(statement, threads, owners)
            producers[statement.target.buffer] = statement
        elif type(statement) is Product:
            recurs = uses[statement.right.buffer] >= FEWEST_STEPS
            total = share_product(statement, threads, owners if recurs else None)
            producer = producers.pop(statement.left.buffer, None)
            if producer and producer.combine is None and not producer.carried:
                follow_cut(producer, [producer.target])
        elif type(statement) is Factoring:
            share_stack(statement, threads)
        shared.append(statement)
        if total:
            share_store(total, threads, owners)
            shared.append(total)
    share_packing(shared)
    return shared


def share_store(store: Store, threads: int, owners: Owners) -> Store | None:
    """Where each thread gets a partial result, return the store that combines them."""
    target, shape = store.target, store.target.shape
    if not shape or 0 in store.carried:
        return None
    store.parts = max(min(threads, shape[0], math.prod(shape) // ELEMENTS_PER_THREAD), 1)
    if owners and store.combine is None and not store.carried:
        for view in store.reads:
            rows, parts = owners.get(view.buffer, (0, 0))
            if rows == shape[0] and view.footprint == math.prod(shape):
                store.parts, owners[target.buffer] = parts, (rows, parts)
                return None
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


def share_product(product: Product, threads: int, owners: Owners | None) -> Store | None:
    """With `owners`, it is a step of a recurrence. If its weight fits in each thread's cache, each
    takes some rows through all the steps, and waits for nobody.
    """
    out, left, right, axis = product.out, product.left, product.right, axis_to_cut(product)
    sizes = {"batch": len(left.batch), "m": len(left.rows), "k": len(left.columns)}
    sizes["n"] = len(right.columns)
    is_cached = sizes["k"] * sizes["n"] * out.buffer.dtype.itemsize <= CACHED_BYTES
    if owners is None or not is_cached or axis == "batch" or sizes["m"] < FEWEST_ROWS * threads:
        owners = None
    axis = axis if owners is None else "m"
    count = max(min(threads, math.prod(sizes.values()) // MULTIPLIES_PER_THREAD, sizes[axis]), 1)
    for cut in cuts(sizes[axis], count, CACHE_LINE if axis == "n" else 1):
        b, m, k, n = (cut if name == axis else ALL for name in sizes)
        piece = replace(
            product, out=out[b, m, n], left=left[b, m, k], right=right[b, k, n], pieces=[]
        )
        product.pieces.append(piece)
    if count > 1 and owners is not None:
        owners[out.buffer] = sizes["m"], count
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


def share_stack(factoring: Factoring, threads: int) -> None:
    count, rows, _ = factoring.stacks[0].shape
    parts = max(min(threads, count, count * rows**2 // ELEMENTS_PER_THREAD), 1)
    for cut in cuts(count, parts):
        stacks = [stack.through(slicing(cut)) for stack in factoring.stacks]
        factoring.pieces.append(Factoring(factoring.kernel, stacks))


def share_packing(statements: list[Statement]) -> None:
    """Let a thread pack a right operand once, for all its short products with that operand."""
    firsts: dict[Buffer, dict[tuple[Any, ...], Product]] = defaultdict(dict)
    for statement in statements:
        for part, piece in enumerate(statement.pieces if type(statement) is Product else ()):
            right = piece.right
            if len(right.batch) == 1 and len(piece.left.rows) <= SHORT_PRODUCT:
                key = part, int(right.batch[0]), right.rows.tobytes(), right.columns.tobytes()
                if (first := firsts[right.buffer].setdefault(key, piece)) is not piece:
                    piece.packer = first.packer = first
        for access in statement.writes:
            firsts.pop(access.buffer, None)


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
