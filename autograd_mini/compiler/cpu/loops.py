"""Writes the source of a loop. The innermost axis runs in the lanes of a vector.

The outermost size is an argument, so another batch size needs no new kernel. The other sizes
and the strides are in the source.
"""

from __future__ import annotations

import math
from typing import Any

from autograd_mini.compiler.cpu.target import target
from autograd_mini.compiler.cpu.task import Task
from autograd_mini.compiler.cpu.vectors import DTYPE_NAMES
from autograd_mini.compiler.passes.ir import CHECKS, NARROW, Expression, Loop, Store
from autograd_mini.compiler.passes.strides import Buffer, View, reshaping

ROWS_AHEAD, AHEAD = 8, 512  # how far to fetch ahead: in gathered rows, and in stored elements


def coalesced(stores: list[Store]) -> list[Store]:
    """Merge neighbouring axes wherever every view allows it."""
    whole = stores[0].target.shape
    if len(whole) < 2 or stores[0].carried:
        return stores
    layouts = {view.strides for store in stores for view in (store.target, *store.reads)}
    shape: list[int] = []
    previous = 0
    for axis, size in enumerate(whole):
        if size == 1:
            continue
        if shape and all(strides[previous] == strides[axis] * size for strides in layouts):
            shape[-1] *= size
        else:
            shape.append(size)
        previous = axis
    return stores if tuple(shape) == whole else [s.through(reshaping(shape)) for s in stores]


class LoopWriter:
    def __init__(self, loop: Loop) -> None:
        self.stores = coalesced(loop.stores)
        first = self.stores[0]
        self.shape, self.depth = first.target.shape, len(first.target.shape)
        # With short rows turned into columns, the batch comes second.
        self.is_turned = self.depth == 2 and self.shape[0] <= NARROW < self.shape[1] // 4
        self.sizes = list(self.shape[: max(first.split, self.is_turned) + 1])
        self.extents = [
            f"size{a}" if a < len(self.sizes) else str(n) for a, n in enumerate(self.shape)
        ]
        self.lanes = 1 if self.depth - 1 in first.carried else target().vector_bytes // 4
        if self.depth > len(self.sizes) or (self.depth == 1 and self.shape[0] <= NARROW):
            # A short row goes as one vector. Sums down its columns then stay in registers.
            row = 1 << (self.shape[-1] - 1).bit_length()
            sums = any(each.reduces and each.target.strides[-1] for each in self.stores)
            widest = 4 * self.lanes if sums else max(self.lanes, min(2 * self.lanes, 16))
            self.lanes = row if row <= widest and self.lanes > 1 else self.lanes
        if self.depth == 1 and self.shape[0] <= NARROW:  # a point or a colour, rather than a batch
            self.sizes, self.extents = [], [str(self.shape[0])]
        self.pointers: dict[tuple[Buffer, int], str] = {}
        # Lines by the number of loops around them. `after` follows the innermost, and `last` all.
        self.lines: list[list[str]] = [[] for _ in range(self.depth + 1)]
        self.after: list[str] = []
        self.last: list[str] = []
        self.names: dict[Any, tuple[str, int]] = {}  # for a value: its variable and its level
        self.count = 0
        for store in self.stores:
            for node in (*store.value.nodes, *store.target.nodes[:-1]):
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

    def address(self, view: View) -> str:
        pointer = self.pointers.setdefault((view.buffer, view.offset), f"p{len(self.pointers)}")
        terms = [f"i{a}" if s == 1 else f"i{a} * {s}" for a, s in enumerate(view.strides) if s]
        if self.is_turned and view.strides[0] == self.shape[1]:
            terms[0] = "i0 * size1"
        return " + ".join([pointer, *terms])

    def access(self, verb: str, view: View, *value: str) -> tuple[str, int]:
        """The code that loads or stores a view's current lanes, and the level where it can."""
        place = self.address(view)
        level = max((axis + 1 for axis, stride in enumerate(view.strides) if stride), default=0)
        stride = view.strides[-1] if self.depth and self.lanes > 1 else 0
        offsets = f"steps(live, {stride})" if stride not in (0, 1) else None
        if view.shift:
            shift, shift_level = self.names[view.shift]
            level = max(level, shift_level)
            if self.depth and shift_level == self.depth and self.lanes > 1:
                offsets = f"{shift} + steps(live, {stride})"
            else:
                place += f" + {shift}"
        arguments = [place, *([offsets] if offsets else []), *value]
        lanes = "live" if stride or offsets else "one"
        return f"{verb}{'_each' if offsets else ''}({', '.join(arguments)}, {lanes})", level

    def compute(self, node: Expression) -> tuple[str, int]:
        if isinstance(node, View):
            by_rows = node.shift and node.shift.strides == (1,) + (0,) * (self.depth - 1)
            if by_rows and self.depth > 1 and (table := self.pointers.get(node.shift[::3])):  # type: ignore[index]
                # Gathered rows lie anywhere, so the processor cannot foresee them.
                row, _ = self.let(f"{table}[min(i0 + {ROWS_AHEAD}, size0 - 1)]", 1)
                self.lines[self.depth].append(f"prefetch({self.address(node)} + {row})")
            if self.depth and self.lanes > 1 and 1 < node.strides[-1] <= NARROW and not node.shift:
                left = f"{self.extents[-1]} - i{self.depth - 1}"
                arguments = f"{self.address(node)}, {node.strides[-1]}, live, {left}"
                return self.let(f"load_every({arguments})", self.depth)
            return self.let(*self.access("load", node))
        operands, levels = zip(*[self.names[operand] for operand in node.operands], strict=True)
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
            is_long = math.prod(self.shape) >= 8 * AHEAD  # or it takes the next thread's lines
            if store.parts > 1 and is_long and not store.split and store.target.strides[-1] == 1:
                # Another core may have read these lines, and stores wait for them one by one.
                self.lines[self.depth].append(
                    f"prefetch({self.address(store.target)} + {AHEAD}, True)"
                )

    def accumulate(self, store: Store) -> None:
        view, combine, (value, _) = store.target, store.combine, self.names[store.value]
        lines = self.lines[self.depth]
        fits = self.depth > len(self.sizes) and self.shape[-1] <= self.lanes
        if store.reduces and fits and view.strides[-1] and not any(view.strides[:-1]):
            # Down the columns of one vector: in a register, for a store at the very end.
            total, self.count = f"v{self.count}", self.count + 1
            self.lines[0].append(f"{total} = neutral_{combine}({view.dtype}, full)")
            lines.append(f"{total} = {combine}({total}, {value})")
            self.last = self.last or [f"i{self.depth - 1} = 0"]
            self.last.append(self.access("store", view, total)[0])
            return
        if store.reduces and self.depth and not view.strides[-1]:
            # Across the lanes: in a register, then once.
            total, self.count = f"v{self.count}", self.count + 1
            self.lines[self.depth - 1].append(f"{total} = neutral_{combine}({view.dtype}, full)")
            lines.append(f"{total} = where(live, {combine}({total}, {value}), {total})")
            value, lines = f"across_{combine}({total})", self.after
        outer = [f"i{axis}" for axis in range(self.depth - 1) if not view.strides[axis]]
        combined = f"{combine}({self.access('load', view)[0]}, {value})"
        if not store.reduces:
            lines.append(self.access("store", view, combined)[0])
        elif outer:
            lines += [f"if {' + '.join(outer)}:", "    " + self.access("store", view, combined)[0]]
            lines += ["else:", "    " + self.access("store", view, value)[0]]
        else:
            lines.append(self.access("store", view, value)[0])

    def live_lanes(self) -> str:
        """A mask that is known in advance costs nothing."""
        size, is_fixed = self.shape[-1], self.depth > len(self.sizes)
        updates = {s.target.buffer.role for s in self.stores if s.needed} == {"outside"}
        if size % self.lanes == 0 and (is_fixed or updates):  # a weight has no batch size
            return "full"
        if size < self.lanes and is_fixed:
            return f"lanes({self.lanes}, {size})"
        return f"lanes({self.lanes}, {self.extents[-1]} - i{self.depth - 1})"

    def task(self) -> Task:
        body = ["task = pointer(table)"]
        for index, ((buffer, _), name) in enumerate(self.pointers.items()):
            body.append(f"{name} = pointer(task[{index}], {DTYPE_NAMES[buffer.dtype]})")
        body += [f"size{a} = task[{len(self.pointers) + a}]" for a in range(len(self.sizes))]
        body += [f"one, full, failed = lanes(1), lanes({self.lanes}), 0", *self.lines[0]]
        for axis, extent in enumerate(self.extents):
            indent = "    " * axis
            if axis < self.depth - 1:
                body.append(f"{indent}for i{axis} in range({extent}):")
            else:
                body.append(f"{indent}for i{axis} in range(0, {extent}, {self.lanes}):")
                body.append(f"{indent}    live = {self.live_lanes()}")
            body += [f"{indent}    {line}" for line in self.lines[axis + 1]]
        body += ["    " * (self.depth - 1) + line for line in self.after]
        source = "\n    ".join(["def kernel(table):", *body, *self.last, "return failed"])
        label = f"loop over {' x '.join(map(str, self.shape)) or 1}"
        return Task(source, list(self.pointers), self.sizes, label)
