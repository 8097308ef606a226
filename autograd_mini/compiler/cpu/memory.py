"""Pointers, and loads and stores of the lanes that a mask calls live."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_mini.compiler.cpu.arithmetic import cast
from autograd_mini.compiler.cpu.target import IS_X86, target
from autograd_mini.compiler.cpu.vectors import (
    BOOL,
    CODE,
    ELEMENTS,
    INDEX,
    Lanes,
    any_of,
    as_lanes,
    branch,
    constant,
    from_lanes,
    type_of,
    word,
)

BYTE = np.dtype(np.uint8)
ONE = constant(True, BOOL)


class Pointer:
    def __init__(self, text: str, dtype: np.dtype[Any]) -> None:
        self.text, self.dtype, self.stored = text, dtype, BYTE if dtype == BOOL else dtype

    def __str__(self) -> str:
        return f"ptr {self.text}"

    def __add__(self, offset: Any) -> Pointer:
        if type(offset) is int and not offset:
            return self
        place = CODE.value(f"getelementptr {ELEMENTS[self.stored]}, {self}, {as_lanes(offset)}")
        return Pointer(place, self.dtype)

    def __getitem__(self, offset: Any) -> Lanes:
        return load(self + offset, ONE)

    def __setitem__(self, offset: Any, value: Any) -> None:
        store(self + offset, constant(0, self.dtype).lift(value), ONE)


@word
def pointer(address: Lanes, dtype: np.dtype[Any] = INDEX) -> Pointer:
    return Pointer(CODE.value(f"inttoptr {address} to ptr"), dtype)


@word
def address(place: Pointer) -> Lanes:
    return Lanes(CODE.value(f"ptrtoint {place} to i64"), INDEX, 1)


@word
def lanes(width: int, count: Any = None) -> Lanes:
    """The mask of the first `count` of `width` lanes. There is always at least one."""
    if count is None or width == 1 or (type(count) is int and count >= width):
        return constant(True, BOOL, width)
    if type(count) is int:
        return constant([lane < count for lane in range(width)], BOOL, width)
    limit = count.llvm("smin", width).convert("trunc", np.int32)
    live: Lanes = constant(range(width), np.int32, width) < limit
    return live


def either_way(
    live: Lanes, is_quick: bool, whole: Callable[[], Any], masked: Callable[[], Any]
) -> Any:
    """Without mask registers a masked access is slow, so take it only for a partial vector."""
    if live.is_full:
        return whole()
    if target().has_masks or is_quick or live.text[0] != "%":
        return masked()
    return branch(any_of(~live), masked, whole)


def as_loaded(value: Lanes, place: Pointer) -> Lanes:
    return cast(value, BOOL) if place.dtype == BOOL else value


def as_stored(value: Lanes, live: Lanes) -> Lanes:
    return (value.convert("zext", BYTE) if value.dtype == BOOL else value).spread(live.width)


@word
def load(place: Pointer, live: Lanes) -> Lanes:
    zeros, size = constant(0, place.stored, live.width), place.stored.itemsize
    kind = type_of(place.stored, live.width)

    def whole() -> Lanes:
        return Lanes(CODE.value(f"load {kind}, {place}, align {size}"), place.stored, live.width)

    def masked() -> Lanes:
        name, arguments = (
            f"llvm.masked.load.{zeros.mangled}.p0",
            (place, f"i32 {size}", live, zeros),
        )
        return Lanes(CODE.call(kind, name, *map(str, arguments)), place.stored, live.width)

    return as_loaded(
        either_way(live, size >= 4 and target().vector_bytes > 16, whole, masked), place
    )


@word
def store(place: Pointer, value: Lanes, live: Lanes) -> None:
    value, size = as_stored(value, live), place.stored.itemsize

    def masked() -> None:
        arguments = (value, place, f"i32 {size}", live)
        CODE.call("void", f"llvm.masked.store.{value.mangled}.p0", *map(str, arguments))

    count = live.text.count("true")
    if live.text[0] == "<" and not target().has_masks:  # a known part goes as whole pieces
        while count:
            count -= (piece := count & -count)
            store(place + count, value.shuffle(range(count, count + piece)), lanes(piece))
        return
    either_way(
        live, False, lambda: CODE.lines.append(f"store {value}, {place}, align {size}"), masked
    )


def places(base: Pointer, offsets: Lanes, live: Lanes) -> list[Pointer]:
    """Each lane's address. Lanes that are not live repeat the first, which always is."""
    safe = live.select(offsets, offsets.lane(0))
    return [base + safe.lane(lane) for lane in range(live.width)]


@word
def load_each(base: Pointer, offsets: Lanes, live: Lanes) -> Lanes:
    return from_lanes([place[0] for place in places(base, offsets, live)])


@word
def load_every(place: Pointer, stride: int, live: Lanes, left: Lanes) -> Lanes:
    """Elements a short stride apart. All that lies between is loaded too, unless it is the end."""
    width = live.width * stride
    return branch(  # type: ignore[no-any-return]
        left <= live.width,
        lambda: load_each(place, steps(live, stride), live),
        lambda: load(place, lanes(width)).shuffle(range(0, width, stride)),
    )


@word
def store_each(base: Pointer, offsets: Lanes, value: Lanes, live: Lanes) -> None:
    for lane, place in reversed(list(enumerate(places(base, offsets, live)))):
        store(place, value.lane(lane), ONE)  # the first goes last


@word
def store_transposed(
    panel: Pointer, width: Any, base: Pointer, offsets: Lanes, live: Lanes
) -> None:
    """Load a vector at each of `offsets`, and store their transpose in rows `width` apart."""
    size, half = live.width, live.width // 2
    rows = [load(base + offsets.lane(lane), live) for lane in range(size)]
    low = [lane // 2 + lane % 2 * size for lane in range(size)]
    for _ in range(half.bit_length()):  # log2(size) perfect shuffles make a transposition
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [a.shuffle([lane + skip for lane in low], b) for a, b in pairs for skip in (0, half)]
    for number, row in enumerate(rows):
        store(panel + width * number, row, lanes(size))


@word
def prefetch(place: Pointer, writing: bool = False) -> None:
    CODE.call("void", "llvm.prefetch.p0", str(place), f"i32 {int(writing)}", "i32 3", "i32 1")


@word
def steps(live: Lanes, stride: int) -> Lanes:
    return constant([lane * stride for lane in range(live.width)], INDEX, live.width)


@word
def call(function: Lanes, *arguments: Any) -> Lanes:
    """Call another kernel, by its address."""
    listed = ", ".join(
        str(address(x) if isinstance(x, Pointer) else as_lanes(x)) for x in arguments
    )
    return Lanes(CODE.value(f"call i64 {pointer(function).text}({listed})"), INDEX, 1)


# For threads


@word
def peek(place: Pointer) -> Lanes:
    return Lanes(CODE.value(f"load atomic i64, {place} acquire, align 8"), INDEX, 1)


@word
def post(place: Pointer, value: Any) -> None:
    CODE.lines.append(f"store atomic {as_lanes(value)}, {place} release, align 8")


@word
def swap(place: Pointer, value: Any) -> Lanes:
    return Lanes(CODE.value(f"atomicrmw xchg {place}, {as_lanes(value)} acq_rel"), INDEX, 1)


@word
def pause() -> None:
    if IS_X86:
        CODE.call("void", "llvm.x86.sse2.pause")
