"""SIMD vectors during code generation: arithmetic on them writes lines of LLVM's IR."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])
BOOL, INDEX = np.dtype(bool), np.dtype(np.int64)
NAMES = ["bool", "float32", "float64", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))]
DTYPE_NAMES = {np.dtype(name): name for name in NAMES}  # quicker than dtype.name
ELEMENTS = {np.dtype(name): f"i{8 * np.dtype(name).itemsize}" for name in NAMES}
ELEMENTS |= {BOOL: "i1", np.dtype("f4"): "float", np.dtype("f8"): "double"}
VOCABULARY: dict[str, Any] = {name: np.dtype(name) for name in NAMES}  # of a kernel's source


class Code:
    """The function that is being written. The cache's lock keeps it to one at a time."""

    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self.lines: list[str] = []
        self.slots: list[str] = []
        self.declarations: set[str] = set()
        self.block, self.count = "entry", 0

    def fresh(self, prefix: str) -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    def value(self, instruction: str) -> str:
        name = self.fresh("%v")
        self.lines.append(f"{name} = {instruction}")
        return name

    def enter(self, block: str, jump: str | None = None) -> None:
        """End the present block, by default with a jump to the new one."""
        self.lines += [jump or f"br label %{block}", f"{block}:"]
        self.block = block

    def call(self, returns: str, name: str, *arguments: str) -> str:
        """Each argument is a type and a value."""
        kinds = (a[: a.index(">") + 1] if a[0] == "<" else a.split()[0] for a in arguments)
        self.declarations.add(f"declare {returns} @{name}({', '.join(kinds)})")
        call = f"call {returns} @{name}({', '.join(arguments)})"
        if returns != "void":
            return self.value(call)
        self.lines.append(call)
        return ""


CODE = Code()


def type_of(dtype: np.dtype[Any], width: int) -> str:
    return ELEMENTS[dtype] if width == 1 else f"<{width} x {ELEMENTS[dtype]}>"


def literal(number: Any, dtype: np.dtype[Any]) -> str:
    if dtype.kind == "f":  # LLVM spells a float with the bits of the equal double
        return "0x" + struct.pack(">d", float(dtype.type(number))).hex()
    return str(bool(number)).lower() if dtype == BOOL else str(int(number))


def constant(numbers: Any, dtype: Any, width: int = 1) -> Lanes:
    """One number for every lane, or a sequence with one for each."""
    dtype = np.dtype(dtype)
    if isinstance(numbers, Sequence):
        items = ", ".join(f"{ELEMENTS[dtype]} {literal(n, dtype)}" for n in numbers)
        return Lanes(f"<{items}>" if width > 1 else literal(numbers[0], dtype), dtype, width)
    text = literal(numbers, dtype)
    return Lanes(text if width == 1 else f"splat ({ELEMENTS[dtype]} {text})", dtype, width)


def as_lanes(x: Any) -> Lanes:
    return x if isinstance(x, Lanes) else constant(x, INDEX)


def arithmetic(**by_kind: str) -> tuple[Callable[[Any, Any], Lanes], Callable[[Any, Any], Lanes]]:
    """An operator and its reflection, from the instruction for each kind of dtype."""

    def operate(x: Lanes, other: Any) -> Lanes:
        x, y = x.with_(other)
        instruction = by_kind.get(x.dtype.kind) or by_kind["u"]
        dtype = BOOL if "cmp" in instruction else x.dtype
        return Lanes(CODE.value(f"{instruction} {x}, {y.text}"), dtype, x.width)

    return operate, lambda x, other: operate(x.lift(other), x)


def comparison(floats: str, integers: str) -> Callable[[Any, Any], Lanes]:
    signed, unsigned = (integers if integers in ("eq", "ne") else s + integers for s in "su")
    return arithmetic(f=f"fcmp {floats}", i=f"icmp {signed}", u=f"icmp {unsigned}")[0]


class Lanes:
    """A vector. One of a single lane is a scalar, and stands for that value in every lane."""

    __slots__ = ("dtype", "text", "width")

    def __init__(self, text: str, dtype: np.dtype[Any], width: int) -> None:
        self.text, self.dtype, self.width = text, dtype, width

    def __str__(self) -> str:
        return f"{type_of(self.dtype, self.width)} {self.text}"

    @property
    def mangled(self) -> str:
        kind = "f" if self.dtype.kind == "f" else "i"
        return f"v{self.width}" * (self.width > 1) + f"{kind}{8 * self.dtype.itemsize}"

    @property
    def is_full(self) -> bool:
        """Whether it is a mask that is known to have every lane."""
        return self.text in ("true", "splat (i1 true)")

    def lift(self, other: Any) -> Lanes:
        return other if isinstance(other, Lanes) else constant(other, self.dtype, self.width)

    def with_(self, *others: Any) -> list[Lanes]:
        """This and the others, all at one width."""
        vectors = [self, *map(self.lift, others)]
        width = max([vector.width for vector in vectors])
        return [vector.spread(width) for vector in vectors]

    def spread(self, width: int) -> Lanes:
        if self.width == width:
            return self
        if self.text[0] != "%":
            return Lanes(f"splat ({self})", self.dtype, width)
        first = CODE.value(f"insertelement {type_of(self.dtype, width)} poison, {self}, i32 0")
        return Lanes(first, self.dtype, width).shuffle([0] * width)

    def lane(self, index: int) -> Lanes:
        if self.width == 1:
            return self
        return Lanes(CODE.value(f"extractelement {self}, i32 {index}"), self.dtype, 1)

    def shuffle(self, positions: Sequence[int], other: Lanes | None = None) -> Lanes:
        if len(positions) == 1:
            return self.lane(positions[0])
        mask = constant(positions, np.int32, len(positions))
        text = CODE.value(f"shufflevector {self}, {other or self}, {mask}")
        return Lanes(text, self.dtype, len(positions))

    def convert(self, instruction: str, dtype: Any) -> Lanes:
        kind = type_of(dtype := np.dtype(dtype), self.width)
        return Lanes(CODE.value(f"{instruction} {self} to {kind}"), dtype, self.width)

    def llvm(self, name: str, *others: Any) -> Lanes:
        x, *rest = self.with_(*others)
        text = CODE.call(
            type_of(x.dtype, x.width), f"llvm.{name}.{x.mangled}", *map(str, (x, *rest))
        )
        return Lanes(text, x.dtype, x.width)

    def select(self, chosen: Any, otherwise: Any) -> Lanes:
        model = chosen if isinstance(chosen, Lanes) else as_lanes(otherwise)
        test, a, b = self.with_(model.lift(chosen), model.lift(otherwise))
        return (
            a if test.is_full else Lanes(CODE.value(f"select {test}, {a}, {b}"), a.dtype, a.width)
        )

    def __neg__(self) -> Lanes:
        is_float = self.dtype.kind == "f"
        return Lanes(CODE.value(f"fneg {self}"), self.dtype, self.width) if is_float else 0 - self

    def __invert__(self) -> Lanes:
        return self ^ -1

    def __abs__(self) -> Lanes:
        return self.llvm("fabs") if self.dtype.kind == "f" else (self < 0).select(-self, self)

    __add__, __radd__ = arithmetic(f="fadd", u="add")
    __sub__, __rsub__ = arithmetic(f="fsub", u="sub")
    __mul__, __rmul__ = arithmetic(f="fmul", u="mul")
    __truediv__, __rtruediv__ = arithmetic(f="fdiv", i="sdiv", u="udiv")  # towards zero, as in C
    __mod__, __rmod__ = arithmetic(f="frem", i="srem", u="urem")
    __and__, __rand__ = arithmetic(u="and")
    __or__, __ror__ = arithmetic(u="or")
    __xor__, __rxor__ = arithmetic(u="xor")
    __lshift__, __rlshift__ = arithmetic(u="shl")
    __rshift__, __rrshift__ = arithmetic(i="ashr", u="lshr")
    __lt__, __le__ = comparison("olt", "lt"), comparison("ole", "le")
    __gt__, __ge__ = comparison("ogt", "gt"), comparison("oge", "ge")
    __eq__, __ne__ = comparison("oeq", "eq"), comparison("une", "ne")  # type: ignore[assignment]


def from_lanes(scalars: Sequence[Lanes]) -> Lanes:
    vector = Lanes("poison", scalars[0].dtype, len(scalars))
    for index, each in enumerate(scalars if len(scalars) > 1 else ()):
        vector.text = CODE.value(f"insertelement {vector}, {each}, i32 {index}")
    return vector if len(scalars) > 1 else scalars[0]


def as_bits(mask: Lanes) -> str:
    return (
        str(mask)
        if mask.width == 1
        else f"i{mask.width} " + CODE.value(f"bitcast {mask} to i{mask.width}")
    )


def any_of(mask: Lanes) -> Lanes:
    return Lanes(CODE.value(f"icmp ne {as_bits(mask)}, 0"), BOOL, 1)


def branch(rare: Lanes, unusual: Callable[[], Any], usual: Callable[[], Any]) -> Any:
    """What one of two functions gives, if anything, by a scalar that is seldom true."""
    first, second, end = (CODE.fresh("block") for _ in range(3))
    weights = '!prof !{!"branch_weights", i32 1, i32 50}'
    CODE.enter(first, f"br {rare}, label %{first}, label %{second}, {weights}")
    a, from_a = unusual(), CODE.block
    CODE.enter(second, f"br label %{end}")
    b, from_b = usual(), CODE.block
    CODE.enter(end)
    if a is None:
        return None
    merged = f"phi {type_of(a.dtype, a.width)} [{a.text}, %{from_a}], [{b.text}, %{from_b}]"
    return Lanes(CODE.value(merged), a.dtype, a.width)


def word(function: F) -> F:
    """Add a function to the vocabulary."""
    VOCABULARY[function.__name__.rstrip("_")] = function
    return function
