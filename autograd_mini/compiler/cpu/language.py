"""Turns a kernel's source into LLVM's IR, by running it on values that write that IR.

The source is one function of 64-bit integers, with assignments, `for` over `range`, `while`, `if`
and `return`. Each body of those runs once. A name that is assigned more than once gets a slot on
the stack, which LLVM then turns into registers.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from typing import Any

from autograd_mini.compiler.cpu import arithmetic, memory, transcendental  # noqa: F401
from autograd_mini.compiler.cpu.memory import Pointer
from autograd_mini.compiler.cpu.vectors import (
    BOOL,
    CODE,
    INDEX,
    VOCABULARY,
    Lanes,
    as_lanes,
    type_of,
)


class Slot:
    def __init__(self, first: Any) -> None:
        model = self.model = first if isinstance(first, Pointer) else as_lanes(first)
        self.type = "ptr" if isinstance(model, Pointer) else type_of(model.dtype, model.width)
        self.name = CODE.fresh("%slot")
        CODE.slots.append(f"{self.name} = alloca {self.type}")

    def set(self, value: Any) -> None:
        if isinstance(self.model, Lanes):
            value = self.model.lift(value).spread(self.model.width)
        CODE.lines.append(f"store {value}, ptr {self.name}")

    def get(self) -> Any:
        text, model = CODE.value(f"load {self.type}, ptr {self.name}"), self.model
        return (
            Lanes(text, model.dtype, model.width)
            if isinstance(model, Lanes)
            else Pointer(text, model.dtype)
        )


class Variables(dict[str, Any]):
    def __init__(self, changing: set[str]) -> None:
        self.changing, self.slots = changing, dict[str, Slot]()

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in self.changing:
            super().__setitem__(name, value)
            return
        if name not in self.slots:
            self.slots[name] = Slot(value)
        self.slots[name].set(value)

    def __missing__(self, name: str) -> Any:
        return self.slots[name].get()


def as_condition(value: Any) -> Lanes:
    return value if as_lanes(value).dtype == BOOL else as_lanes(value) != 0


def steps(*bounds: Any) -> Iterator[Lanes]:
    """`range`, with a step above zero."""
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    counter = Slot(start)
    counter.set(start)
    for go_on in repeat():
        go_on((index := counter.get()) < stop)
        yield index
        counter.set(index + step)


def repeat() -> Iterator[Any]:
    head, body, end = (CODE.fresh("loop") for _ in range(3))
    CODE.enter(head)
    yield lambda test: CODE.enter(body, f"br {as_condition(test)}, label %{body}, label %{end}")
    CODE.enter(end, f"br label %{head}")


def choose(test: Any) -> Iterator[bool]:
    then, otherwise, end = (CODE.fresh("case") for _ in range(3))
    CODE.enter(then, f"br {as_condition(test)}, label %{then}, label %{otherwise}")
    yield True
    CODE.enter(otherwise, f"br label %{end}")
    yield False
    CODE.enter(end)


def give(value: Any) -> None:
    CODE.enter(CODE.fresh("after"), f"ret {arithmetic.cast(as_lanes(value), INDEX)}")


def rewritten(body: list[ast.stmt]) -> list[ast.stmt]:
    """With control flow as calls of the functions above."""
    result = []
    for node in body:
        new: Any = node
        if isinstance(node, ast.For):
            node.body = rewritten(node.body)
        elif isinstance(node, ast.While):
            (new,) = ast.parse("for _go_on in _repeat(): _go_on(0)").body
            new.body[0].value.args[0] = node.test
            new.body += rewritten(node.body)
        elif isinstance(node, ast.If):
            (new,) = ast.parse("for _then in _choose(0):\n if _then: pass").body
            new.iter.args[0] = node.test
            new.body[0].body, new.body[0].orelse = rewritten(node.body), rewritten(node.orelse)
        elif isinstance(node, ast.Return):
            (new,) = ast.parse("_give(0)").body
            new.value.args[0] = node.value
        result.append(new)
    return result


def assignments(body: list[ast.stmt]) -> Iterator[str]:
    for node in body:
        targets = getattr(
            node, "targets", [node.target] * 2 if isinstance(node, ast.AugAssign) else ()
        )
        for target in targets:
            yield from (x.id for x in getattr(target, "elts", [target]) if isinstance(x, ast.Name))
        yield from assignments([*getattr(node, "body", ()), *getattr(node, "orelse", ())])


def translate(source: str, symbol: str) -> str:
    function = ast.parse(source).body[0]
    assert isinstance(function, ast.FunctionDef)
    parameters = [argument.arg for argument in function.args.args]
    counts = Counter([*parameters, *assignments(function.body)])
    CODE.start()
    variables = Variables({name for name, count in counts.items() if count > 1})
    for name in parameters:
        variables[name] = Lanes(f"%{name}", INDEX, 1)
    control = {"range": steps, "_repeat": repeat, "_choose": choose, "_give": give}
    code = compile(ast.Module(rewritten(function.body), []), "<kernel>", "exec")
    exec(code, {"__builtins__": {}, **VOCABULARY, **control}, variables)
    header = f"define i64 @{symbol}({', '.join(f'i64 %{name}' for name in parameters)}) nounwind {{"
    return "\n".join(
        [*CODE.declarations, header, "entry:", *CODE.slots, *CODE.lines, "ret i64 0", "}"]
    )
