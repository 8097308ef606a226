"""Pointers, and loads and stores of the lanes that a mask calls live."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from autograd_mini.compiler.kernels.vectors import (
    BOOL,
    INDEX,
    VOCABULARY,
    Lanes,
    Vector,
    call_llvm,
    define,
    element,
    mangled,
)
from autograd_mini.compiler.target import target

Pointer = tuple[Any, np.dtype[Any]]
INT32, INT64, BYTE = ir.IntType(32), ir.IntType(64), np.dtype(np.uint8)


def single(builder: Any, value: Any, dtype: np.dtype[Any]) -> Lanes:
    empty = ir.Constant(ir.VectorType(value.type, 1), ir.Undefined)
    return Lanes(builder, builder.insert_element(empty, value, INT32(0)), dtype)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def lanes(context: Any, width: Any, count: Any) -> Any:
    """The mask of the first `count` of `width` lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        size = INT64(width.literal_value)
        left = builder.select(builder.icmp_signed("<", values[1], size), values[1], size)
        limit = single(builder, builder.trunc(left, INT32), np.dtype(np.int32)).spread(
            size.constant
        )
        return (limit.constant(range(limit.width)) < limit).value

    return Vector(BOOL, width.literal_value)(width, types.int64), generate


def in_memory(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return BYTE if dtype == BOOL else dtype


def pointer(builder: Any, buffers: Pointer, task: Pointer, number: Any, dtype: Any) -> Any:
    """A task gives each of its pointers as a buffer's number and an offset."""
    entry = builder.gep(task[0], [builder.shl(number, INT64(1))])
    address = builder.load(builder.gep(buffers[0], [builder.load(entry)]))
    start = builder.inttoptr(address, element(in_memory(dtype)).as_pointer())
    return builder.gep(start, [builder.load(builder.gep(entry, [INT64(1)]))])


def either_way(builder: Any, live: Lanes, whole: Any, masked: Any) -> Any:
    """Without mask registers a masked access is slow, so take it only for a partial vector."""
    if live.width == 1 or target().has_masks:
        return whole() if live.width == 1 else masked()
    flags = builder.bitcast(live.value, ir.IntType(live.width))
    results = []
    with builder.if_else(builder.icmp_signed("==", flags, flags.type(-1)), likely=True) as branches:
        for branch, access in zip(branches, (whole, masked), strict=True):
            with branch:
                results.append((access(), builder.block))
    if results[0][0].type == ir.VoidType():
        return None
    merged = builder.phi(results[0][0].type)
    for value, block in results:
        merged.add_incoming(value, block)
    return merged


def as_loaded(live: Lanes, value: Any, dtype: np.dtype[Any]) -> Lanes:
    loaded = live.like(value, in_memory(dtype))
    return loaded.differs(0) if dtype == BOOL else loaded


def as_stored(value: Lanes, live: Lanes) -> Any:
    value = value.spread(live.width)
    return (value.convert("zext", BYTE) if value.dtype == BOOL else value).value


def load(builder: Any, base: Pointer, at: Any, live: Lanes) -> Lanes:
    zeros, size = live.constant(0, in_memory(base[1])).value, base[1].itemsize
    place = builder.bitcast(builder.gep(base[0], [at]), zeros.type.as_pointer())
    name, arguments = (
        f"masked.load.{mangled(zeros.type)}.p0",
        [place, INT32(size), live.value, zeros],
    )
    value = either_way(
        builder,
        live,
        lambda: builder.load(place, align=size),
        lambda: call_llvm(builder, name, zeros.type, arguments),
    )
    return as_loaded(live, value, base[1])


def store(builder: Any, base: Pointer, at: Any, value: Lanes, live: Lanes) -> None:
    stored, size = as_stored(value, live), base[1].itemsize
    place = builder.bitcast(builder.gep(base[0], [at]), stored.type.as_pointer())
    name = f"masked.store.{mangled(stored.type)}.p0"
    either_way(
        builder,
        live,
        lambda: builder.store(stored, place, align=size),
        lambda: call_llvm(builder, name, ir.VoidType(), [stored, place, INT32(size), live.value]),
    )


def places(builder: Any, base: Pointer, at: Any, offsets: Lanes, live: Lanes) -> list[Any]:
    """Each lane's address. Lanes that are not live repeat the first, which always is."""
    start, safe = (
        builder.gep(base[0], [at]),
        live.select(offsets, offsets.shuffle([0] * live.width)),
    )
    each = (builder.extract_element(safe.value, INT32(lane)) for lane in range(live.width))
    return [builder.gep(start, [offset]) for offset in each]


def load_each(builder: Any, base: Pointer, at: Any, offsets: Lanes, live: Lanes) -> Lanes:
    value = live.constant(0, in_memory(base[1])).value
    for lane, place in enumerate(places(builder, base, at, offsets, live)):
        value = builder.insert_element(value, builder.load(place), INT32(lane))
    return as_loaded(live, value, base[1])


def store_each(builder: Any, base: Pointer, at: Any, offsets: Lanes, x: Lanes, live: Lanes) -> None:
    stored = as_stored(x, live)
    for lane, place in reversed(list(enumerate(places(builder, base, at, offsets, live)))):
        builder.store(builder.extract_element(stored, INT32(lane)), place)  # the first goes last


def store_transposed(
    builder: Any, panel: Pointer, width: Any, base: Pointer, offsets: Lanes, live: Lanes
) -> None:
    """Load a vector at each of `offsets`, and store their transpose in rows `width` apart."""
    size, half = live.width, live.width // 2
    starts = (builder.extract_element(offsets.value, INT32(lane)) for lane in range(size))
    rows = [load(builder, base, start, live) for start in starts]
    low = [lane // 2 + lane % 2 * size for lane in range(size)]
    for _ in range(half.bit_length()):  # log2(size) perfect shuffles make a transposition
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [a.shuffle([lane + skip for lane in low], b) for a, b in pairs for skip in (0, half)]
    for number, row in enumerate(rows):
        store(builder, panel, builder.mul(width, INT64(number)), row, live.constant(True))


def prefetch(builder: Any, base: Pointer, at: Any, writing: bool = False) -> None:
    data_needed_soon = [INT32(int(writing)), INT32(3), INT32(1)]
    place = builder.bitcast(builder.gep(base[0], [at]), ir.IntType(8).as_pointer())
    call_llvm(builder, "prefetch.p0", ir.VoidType(), [place, *data_needed_soon])


def steps(builder: Any, live: Lanes, stride: Any) -> Lanes:
    return live.constant(range(live.width), INDEX) * single(builder, stride, INDEX).spread(
        live.width
    )


def loaded_type(base: Any, *rest: Any) -> Vector:
    return Vector(np.dtype(str(base.dtype)), rest[-1].width)


VOCABULARY["lanes"] = lanes
define("pointer", 4, lambda buffers, task, number, kind: types.CPointer(kind.dtype), pointer)
define("advance", 2, lambda base, by: base, lambda builder, base, by: builder.gep(base[0], [by]))
define("load", 3, loaded_type, load)
define("load_each", 4, loaded_type, load_each)
define("store", 4, lambda *kinds: types.void, store)
define("store_each", 5, lambda *kinds: types.void, store_each)
define("store_transposed", 5, lambda *kinds: types.void, store_transposed)
define("prefetch", 2, lambda *kinds: types.void, prefetch)
define("claim", 2, lambda *kinds: types.void, functools.partial(prefetch, writing=True))
define("steps", 2, lambda live, stride: Vector(INDEX, live.width), steps)
define("first", 1, lambda x: types.int64, lambda b, x: b.extract_element(x.value, INT32(0)))
