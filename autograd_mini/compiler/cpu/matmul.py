"""The kernels of a matrix product: packing, and tiles of sums that stay in registers.

They find elements through tables of offsets, so they read any view where it lies. That makes a
convolution an implicit matmul, with no copy of its windows.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from autograd_mini.compiler.cpu import zeros
from autograd_mini.compiler.cpu.target import target
from autograd_mini.compiler.cpu.task import Task, block
from autograd_mini.compiler.passes.ir import Product
from autograd_mini.compiler.passes.strides import Buffer, cuts
from autograd_mini.core.arrays import Array

DEPTH = 448  # rows of the right operand that are packed at a time


def tile_rows(rows: int, vectors: int) -> int:
    """As many rows as the registers hold, spread evenly if there are few tiles."""
    most = min((target().registers - vectors - 1) // vectors, 8)
    return most if rows > 4 * most else math.ceil(rows / math.ceil(rows / most))


class ProductWriter:
    """For one plan, whose products share their tables and each thread's room for packing."""

    def __init__(self) -> None:
        self.rooms: dict[tuple[int, int, str], Buffer] = {}
        self.kept: dict[tuple[Product, int, int], Buffer] = {}  # whole strips, for later products
        self.tables: dict[tuple[str, bytes], Buffer] = {}

    def table(self, numbers: Array) -> tuple[Buffer, int]:
        new = Buffer(numbers.size, numbers.dtype, "kept", numbers)
        return self.tables.setdefault((numbers.dtype.char, numbers.tobytes()), new), 0

    def room(self, part: int, size: int, dtype: np.dtype[Any]) -> Buffer:
        return self.rooms.setdefault((part, size, dtype.name), Buffer(size, dtype, "kept"))

    def tasks(self, product: Product, part: int) -> list[Task]:
        """One for each strip of columns."""
        out, left, right, dtype = product.out, product.left, product.right, product.out.buffer.dtype
        lanes, widest = target().vector_bytes // dtype.itemsize, target().registers // 8
        m, k, all_vectors = len(left.rows), len(left.columns), math.ceil(len(out.columns) / lanes)
        is_row_major = is_run(left.columns)
        is_matrix = is_row_major or (is_run(left.rows) and not np.diff(left.columns, 2).any())
        skips = len(left.batch) == 1 and is_matrix and zeros.pays(product.density, all_vectors)
        widest = zeros.widest_strip() if skips else widest
        panel = self.room(part, DEPTH * widest * lanes, dtype)
        batches = np.stack([each.batch - each.batch[0] for each in (out, left, right)], 1)
        tables = [self.table(t) for t in (batches, left.rows, left.columns, right.rows)]
        stride = int(out.rows[1] - out.rows[0]) if m > 1 else 0
        depth, tasks = math.ceil(k / math.ceil(k / DEPTH)), []
        strips = cuts(all_vectors, math.ceil(all_vectors / widest))
        span, masks, waiting = zeros.span_of(depth), panel, panel
        if skips:
            masks = Buffer(m * math.ceil(k / depth) * math.ceil(depth / span), np.dtype(np.int64))
            waiting = self.room(part, zeros.BAND * widest * lanes, dtype)
            source = zeros.survey_source(dtype.name, lanes, is_row_major)
            pointers = [(left.buffer, int(left.batch[0])), (masks, 0), *tables[1:3]]
            label = f"survey of {m} x {k} for zeros"
            tasks.append(Task(source, pointers, [m, k, depth, span], label))
        for cut in strips:
            start, vectors = cut.start * lanes, cut.stop - cut.start
            columns = right.columns[start : cut.stop * lanes]
            packs, keeps_all = True, product.packer is not None
            if product.packer:
                strip = Buffer((k + lanes) * vectors * lanes, dtype)  # packing writes whole squares
                panel = self.kept.setdefault((product.packer, start, vectors), strip)
                packs = panel is strip
            pointers = [
                (out.buffer, int(out.batch[0] + out.rows[0] + out.columns[start])),
                (left.buffer, int(left.batch[0])),
                (right.buffer, int(right.batch[0] + columns[0])),
                (panel, 0),
                *tables,
                self.table(columns - columns[0]),
                (masks, 0),
                (waiting, 0),
            ]
            sizes = [len(batches), m, k, len(columns), stride, depth, span, packs, keeps_all]
            rows = 0 if skips else tile_rows(m, vectors)
            source = product_source(dtype.name, rows, vectors, lanes, skips and is_row_major)
            if is_run(columns):
                pack = copying_source(dtype.name, vectors, lanes)
            else:
                pack = (TRANSPOSING if is_run(right.rows) else GATHERING).format(dtype, lanes)
            label = f"product of {m} x {k} and {k} x {len(columns)}"
            tasks.append(Task(source, pointers, sizes, label, (pack,)))
        return tasks


def is_run(offsets: Array) -> bool:
    return bool((offsets[1:] - offsets[:-1] == 1).all())


# Each of these packs `count` rows of `n` columns into a panel whose rows are `width` apart.
PACKING = """def kernel(to, source, row_table, column_table, count, n, width):
    panel, right = pointer(to, {0}), pointer(source, {0})
    rows, columns, full = pointer(row_table), pointer(column_table), lanes({1})"""
TRANSPOSING = (
    PACKING
    + """
    for v in range(0, n, {1}):
        starts = load(columns + v, lanes({1}, n - v))
        for j in range(0, count, {1}):
            live = lanes({1}, count - j)
            store_transposed(panel + j * width + v, width, right + rows[j], starts, live)"""
)
GATHERING = (
    PACKING
    + """
    for v in range(0, n, {1}):
        live = lanes({1}, n - v)
        offsets = load(columns + v, live)
        for j in range(count):
            store(panel + j * width + v, load_each(right + rows[j], offsets, live), full)"""
)


@functools.cache
def copying_source(dtype: str, vectors: int, lanes: int) -> str:
    width, live = vectors * lanes, ["full"] * (vectors - 1) + ["edge"]
    copies = (
        f"store(panel + j * {width} + {v * lanes}, load(row + {v * lanes}, {live[v]}), full)"
        for v in range(vectors)
    )
    return f"""{PACKING.format(dtype, lanes)}
    edge = lanes({lanes}, n - {width - lanes})
    for j in range(count):
        row = right + rows[j]
        {block(2, copies)}"""


def finishing(rows: int, vectors: int, lanes: int) -> list[str]:
    """Lines that store the sums of a tile. Those of earlier panels are added last, so that a long
    product is a sum of short ones.
    """
    tile = [
        (f"sum{r}_{v}", f"out{r} + {v * lanes}", "edge" if v == vectors - 1 else "full")
        for r in range(rows)
        for v in range(vectors)
    ]
    earlier = (f"    {name} += load({place}, {live})" for name, place, live in tile)
    return ["if top:", *earlier, *(f"store({place}, {name}, {live})" for name, place, live in tile)]


def tiles_source(dtype: str, rows: int, vectors: int, lanes: int) -> str:
    """A tile of `rows` by `vectors` sums stays in registers while the inner axis goes by."""
    sums = [f"sum{r}_{v}" for r in range(rows) for v in range(vectors)]
    starts = (f"row{r} = min(i + {r}, m - 1)" for r in range(rows))
    bases = (f"left{r} = left + left_rows[row{r}]" for r in range(rows))
    outputs = (f"out{r} = out + row{r} * stride" for r in range(rows))
    steps = [
        f"b{v} = load(panel + j * {vectors * lanes} + {v * lanes}, full)" for v in range(vectors)
    ]
    for r in range(rows):
        steps.append(f"a{r} = left{r}[column]")
        steps += [f"sum{r}_{v} = fma(a{r}, b{v}, sum{r}_{v})" for v in range(vectors)]
    return f"""for i in range(0, m, {rows}):
                # A tile that hangs over the last row computes that row more than once.
                {block(4, starts)}
                {block(4, bases)}
                {" = ".join(sums)} = neutral_add({dtype}, full)
                for j in range(count):
                    column = left_columns[top + j]
                    {block(5, steps)}
                {block(4, outputs)}
                {block(4, finishing(rows, vectors, lanes))}"""


@functools.cache
def product_source(dtype: str, rows: int, vectors: int, lanes: int, is_row_major: bool) -> str:
    """By tiles of `rows`, or with none, row by row and skipping zeros."""
    width = vectors * lanes
    if rows:
        multiply = tiles_source(dtype, rows, vectors, lanes)
    else:
        finish = finishing(1, vectors, lanes)
        multiply = zeros.rows_source(dtype, vectors, lanes, is_row_major, finish)
    return f"""def kernel(table):
    task = pointer(table)
    batches, masks = pointer(task[4]), pointer(task[9])
    left_rows, left_columns, right_rows = pointer(task[5]), pointer(task[6]), pointer(task[7])
    m, k, n, stride, depth, span = task[12], task[13], task[14], task[15], task[16], task[17]
    packs, keeps_all, pack = task[18], task[19], task[20]
    full, edge = lanes({lanes}), lanes({lanes}, n - {width - lanes})
    for batch in range(0, 3 * task[11], 3):
        out = pointer(task[0], {dtype}) + batches[batch]
        left = pointer(task[1], {dtype}) + batches[batch + 1]
        right = pointer(task[2], {dtype}) + batches[batch + 2]
        for top in range(0, k, depth):
            count = min(depth, k - top)
            panel = pointer(task[3], {dtype}) + keeps_all * top * {width}
            if packs:
                call(pack, panel, right, right_rows + top, task[8], count, n, {width})
            {multiply}"""
