"""Writes the Numba source of a loop. The innermost axis runs in the lanes of a vector.

The outermost size is an argument, so another batch size needs no new kernel. The other sizes
and the strides are in the source, where LLVM can unroll over them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from autograd_mini.compiler.fuse import Loop
from autograd_mini.compiler.statements import (
    CHECKS,
    Buffer,
    Expression,
    Store,
    Task,
    View,
    cuts,
    map_views,
    nodes,
)
from autograd_mini.compiler.target import target

ROWS_AHEAD, AHEAD = 8, 512  # how far to fetch ahead: in gathered rows, and in stored elements


def changed(store: Store, change: Callable[[View], View]) -> Store:
    return replace(store, target=change(store.target), value=map_views(store.value, change))


def tasks(loop: Loop) -> list[list[Task]]:
    """One task for each thread's slice of the loop."""
    first = loop.stores[0]
    if first.parts == 1:
        return [[LoopWriter(loop.stores, 0).task()]]
    shape, parts = first.target.shape, []
    for part, cut in enumerate(cuts(shape[first.split], first.parts, 16 if len(shape) == 1 else 1)):
        key = (slice(None),) * first.split + (cut,)
        stores = [changed(s, lambda v, key=key: v.through(lambda a: a[key])) for s in loop.stores]  # type: ignore[misc]
        for store in stores:
            offset = store.target.offset + part * store.part_stride
            store.target = replace(store.target, offset=offset)
        parts.append([LoopWriter(stores, first.split).task()])
    return parts


def coalesced(stores: list[Store]) -> list[Store]:
    """Merge neighbouring axes wherever every view allows it."""
    views = [view for store in stores for view in (store.target, *store.reads)]
    shape: list[int] = []
    previous = 0
    for axis, size in enumerate(views[0].shape):
        if size == 1:
            continue
        if shape and all(v.strides[previous] == v.strides[axis] * size for v in views):
            shape[-1] *= size
        else:
            shape.append(size)
        previous = axis

    def merge(view: View) -> View:
        return view.through(lambda array: array.reshape(shape, copy=False))

    return [changed(store, merge) for store in stores]


class LoopWriter:
    def __init__(self, stores: list[Store], split: int) -> None:
        self.stores = coalesced(stores)
        self.shape = self.stores[0].target.shape
        self.depth = len(self.shape)
        self.sizes = list(self.shape[: split + 1])
        self.extents = [f"size{a}" if a <= split else str(n) for a, n in enumerate(self.shape)]
        self.lanes = target().vector_bytes // 4
        if self.depth > len(self.sizes):
            self.lanes = min(self.lanes, 1 << (self.shape[-1] - 1).bit_length())
        self.pointers: dict[tuple[Buffer, int], str] = {}
        # Lines by the number of loops around them; those in `after` follow the innermost loop.
        self.lines: list[list[str]] = [[] for _ in range(self.depth + 1)]
        self.after: list[str] = []
        self.names: dict[Any, tuple[str, int]] = {}  # for a value: its variable and its level
        self.count = 0
        for store in self.stores:
            for node in nodes(store.value):
                if node not in self.names:
                    self.names[node] = self.compute(node)
            if store.combine is None:
                self.write(store)
            elif store.needed:
                self.accumulate(store)

    def let(self, code: str, level: int) -> tuple[str, int]:
        if code not in self.names:
            self.names[code] = f"v{self.count}", level
            self.lines[level].append(f"v{self.count} = {code}")
            self.count += 1
        return self.names[code]

    def level(self, view: View) -> int:
        return max((axis + 1 for axis, stride in enumerate(view.strides) if stride), default=0)

    def address(self, view: View) -> str:
        pointer = self.pointers.setdefault((view.buffer, view.offset), f"p{len(self.pointers)}")
        terms = [f"i{a}" if s == 1 else f"i{a} * {s}" for a, s in enumerate(view.strides) if s]
        return f"{pointer}, {' + '.join(terms) or 0}"

    def access(self, verb: str, view: View, *value: str) -> tuple[str, int]:
        """The code that loads or stores a view's current lanes, and the level where it can."""
        place, level = self.address(view), self.level(view)
        stride = view.strides[-1] if self.depth else 0
        offsets = f"steps(live, {stride})" if stride not in (0, 1) else None
        if view.shift:
            shift, shift_level = self.names[view.shift]
            level = max(level, shift_level)
            if self.depth and shift_level == self.depth:
                offsets = f"add({shift}, steps(live, {stride}))"
            else:
                place += f" + first({shift})"
        arguments = [place, *([offsets] if offsets else []), *value]
        lanes = "live" if stride or offsets else "one"
        return f"{verb}{'_each' if offsets else ''}({', '.join(arguments)}, {lanes})", level

    def compute(self, node: Expression) -> tuple[str, int]:
        if isinstance(node, View):
            if (
                node.shift
                and self.depth > 1
                and node.shift.strides == (1,) + (0,) * (self.depth - 1)
            ):
                # Gathered rows lie anywhere, so the processor cannot foresee them.
                later = f"min(i0 + {ROWS_AHEAD}, size0 - 1)"
                table = self.pointers[node.shift.buffer, node.shift.offset]
                row, _ = self.let(f"first(load({table}, {later}, one))", 1)
                self.lines[self.depth].append(f"prefetch({self.address(node)} + {row})")
            return self.let(*self.access("load", node))
        operands, levels = zip(*(self.names[operand] for operand in node.operands), strict=True)
        level, arguments = max(levels), ", ".join(operands)
        if node.name in CHECKS:
            lanes = "live" if self.depth and level == self.depth else "one"
            self.lines[level].append(f"failed |= any_lane(fails_{node.name}({arguments}), {lanes})")
        function = f"to_{node.dtype.name}" if node.name == "astype" else node.name
        return self.let(f"{function}({arguments})", level)

    def write(self, store: Store) -> None:
        name, _ = self.names[store.target] = self.names[store.value]
        if store.needed:
            self.lines[self.depth].append(self.access("store", store.target, name)[0])
            if store.parts > 1 and not store.split and store.target.strides[-1:] == (1,):
                # Another core may have read these lines, and stores wait for them one by one.
                self.lines[self.depth].append(f"claim({self.address(store.target)} + {AHEAD})")

    def accumulate(self, store: Store) -> None:
        view, combine, (value, _) = store.target, store.combine, self.names[store.value]
        lines = self.lines[self.depth]
        if self.depth and not view.strides[-1]:  # across the lanes: in a register, then once
            long = self.shape[-1] > 1024 or self.depth == 1
            widen = combine == "add" and view.dtype == "float32" and long
            value = self.let(f"to_float64({value})", self.depth)[0] if widen else value
            total, self.count = f"v{self.count}", self.count + 1
            dtype = "float64" if widen else view.dtype.name
            self.lines[self.depth - 1].append(f"{total} = neutral_{combine}({dtype}, full)")
            lines.append(f"{total} = where(live, {combine}({total}, {value}), {total})")
            value, lines = f"across_{combine}({total})", self.after
            value = f"to_float32({value})" if widen else value
        outer = [f"i{axis}" for axis in range(self.depth - 1) if not view.strides[axis]]
        combined = f"{combine}({self.access('load', view)[0]}, {value})"
        if not store.reduces:
            lines.append(self.access("store", view, combined)[0])
        elif outer:
            lines += [f"if {' + '.join(outer)}:", "    " + self.access("store", view, combined)[0]]
            lines += ["else:", "    " + self.access("store", view, value)[0]]
        else:
            lines.append(self.access("store", view, value)[0])

    def task(self) -> Task:
        body = [
            f"{name} = pointer(buffers, task, {index}, {buffer.dtype.name})"
            for index, ((buffer, _), name) in enumerate(self.pointers.items())
        ]
        body += [f"size{a} = task[{2 * len(self.pointers) + a}]" for a in range(len(self.sizes))]
        body += [f"one, full, failed = lanes(1, 1), lanes({self.lanes}, {self.lanes}), 0"]
        body += self.lines[0]
        for axis, extent in enumerate(self.extents):
            indent = "    " * axis
            if axis < self.depth - 1:
                body.append(f"{indent}for i{axis} in range({extent}):")
            else:
                whole = axis >= len(self.sizes) and self.shape[axis] % self.lanes == 0
                live = "full" if whole else f"lanes({self.lanes}, {extent} - i{axis})"
                body.append(f"{indent}for i{axis} in range(0, {extent}, {self.lanes}):")
                body.append(f"{indent}    live = {live}")
            body += [f"{indent}    {line}" for line in self.lines[axis + 1]]
        body += ["    " * (self.depth - 1) + line for line in self.after]
        source = "\n    ".join(["def kernel(buffers, task):", *body, "return failed"])
        loop = Loop(self.stores)
        label = f"loop over {' x '.join(map(str, self.shape)) or 1}"
        return Task(source, list(self.pointers), self.sizes, loop.reads, loop.writes, label)
