"""Matrix products: how threads share one, and the register-tiled kernel that computes it.

The kernel finds elements through tables of offsets, so it reads any view where it lies. That
makes a convolution an implicit matmul, with no copy of its windows.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd_mini.compiler.program import Instruction
from autograd_mini.compiler.statements import (
    Buffer,
    Matrix,
    Product,
    Task,
    View,
    constant,
    cuts,
    dense,
    one_for_each,
)
from autograd_mini.compiler.target import target

MULTIPLIES_PER_THREAD = 32768
DEPTH = 448  # rows of the right operand that are packed at a time
ALL = slice(None)
SCATTERED, ROWS_ADJACENT, COLUMNS_ADJACENT = range(3)  # how the right operand lies in memory


def matrices(view: View, rows: Sequence[int], columns: Sequence[int], batch: int) -> list[Matrix]:
    down, across = view.offset + view.offsets(rows), view.offsets(columns)
    return [Matrix(view.buffer, start + down, across) for start in view.offsets(range(batch))]


def operand_pairs(step: Instruction, a: View, b: View) -> list[tuple[Matrix, Matrix]]:
    if "axes" in step.params:
        left, right = step.params["axes"]
        rows = [axis for axis in range(len(a.shape)) if axis not in left]
        columns = [axis for axis in range(len(b.shape)) if axis not in right]
        return [(*matrices(a, rows, left, 0), *matrices(b, right, columns, 0))]  # type: ignore[list-item]
    a = a.through(np.atleast_2d)
    b = b.through(lambda array: array[:, None] if array.ndim == 1 else array)
    if len(b.shape) == 2:
        *rows, inner = range(len(a.shape))
        return [(*matrices(a, rows, [inner], 0), *matrices(b, [0], [1], 0))]  # type: ignore[list-item]
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (x.through(lambda y: np.broadcast_to(y, batch + y.shape[-2:])) for x in (a, b))
    return list(zip(*(matrices(x, [-2], [-1], len(batch)) for x in (a, b)), strict=True))


def axis_to_cut(left: Matrix, right: Matrix) -> str:
    """Which of m, k and n the threads share, so that the least passes between their caches.

    The left operand's outermost axis, usually the batch, needs no exchange between layers. But
    an axis that is much longer belongs to a large weight, and then each thread had better keep
    one slice of that weight through the forward pass, the gradient and the update.
    """
    sizes = {"m": len(left.rows), "k": len(left.columns), "n": len(right.columns)}
    outermost = "m" if left.is_row_major else "k"
    if 3 * sizes[outermost] >= max(sizes.values()):
        return outermost
    # Slices along a weight's inner axis would be interleaved in memory, so that counts half.
    inner = "n" if right.is_row_major else "k"
    return max(sizes, key=lambda axis: sizes[axis] * (1 if axis == inner else 2))


def share_out(step: Instruction, a: View, b: View, threads: int) -> tuple[Product, list[View]]:
    """The product, and the partial results that add up to it."""
    pairs, out = operand_pairs(step, a, b), dense(step.out.shape, step.out.dtype)
    (left, right), size = pairs[0], out.buffer.size
    m, k, n = len(left.rows), len(left.columns), len(right.columns)
    axis = axis_to_cut(left, right) if len(pairs) == 1 else "batch"
    length = {"m": m, "k": k, "n": n, "batch": len(pairs)}[axis]
    count = max(min(threads, size * k // MULTIPLIES_PER_THREAD, length), 1)

    def result(start: int = 0) -> Matrix:
        return Matrix(out.buffer, start + np.arange(m) * n, np.arange(n))

    slices, partials = cuts(length, count, 16 if axis == "n" else 1), [out]
    if axis == "batch":
        pieces = [(result(index * m * n), *pair) for index, pair in enumerate(pairs)]
        parts = [pieces[cut] for cut in slices]
    elif axis == "m":
        parts = [[(result()[cut, ALL], left[cut, ALL], right)] for cut in slices]
    elif axis == "n":
        parts = [[(result()[ALL, cut], left, right[ALL, cut])] for cut in slices]
    else:
        partials = one_for_each(out, count)
        pairs = [(left[ALL, cut], right[cut, ALL]) for cut in slices]
        parts = [[(result(view.offset), *pair)] for view, pair in zip(partials, pairs, strict=True)]
    if count > 1 and axis == "n":
        out.buffer.cut_stride = 1
    if count > 1 and axis == "k" and left.is_row_major and k > 1:
        # The thread that will multiply some columns had better make them too.
        a.buffer.cut_stride = a.buffer.cut_stride or int(left.columns[1] - left.columns[0])
    return Product(parts), partials


def tile_rows(rows: int, vectors: int) -> int:
    """As many rows as the registers hold, spread evenly if there are few tiles."""
    most = min((target().registers - vectors - 1) // vectors, 8)
    return most if rows > 4 * most else math.ceil(rows / math.ceil(rows / most))


def tasks(product: Product, panels: dict[tuple[int, str], Buffer]) -> list[list[Task]]:
    """A task for each strip of columns. `panels` has each thread's room for packing."""
    parts: list[list[Task]] = []
    for part, pieces in enumerate(product.parts):
        parts.append([])
        for out, left, right in pieces:
            dtype = out.buffer.dtype
            lanes, widest = target().vector_bytes // dtype.itemsize, target().registers // 8
            room = Buffer(DEPTH * widest * lanes, dtype, "kept")
            panel = panels.setdefault((part, dtype.name), room)
            vectors = math.ceil(len(out.columns) / lanes)
            tables = [constant(table).buffer for table in (left.rows, left.columns, right.rows)]
            for cut in cuts(vectors, math.ceil(vectors / widest)):
                strip = slice(cut.start * lanes, cut.stop * lanes)
                parts[-1].append(
                    strip_task(out[ALL, strip], left, right[ALL, strip], panel, tables, lanes)
                )
    return parts


def strip_task(
    out: Matrix, left: Matrix, right: Matrix, panel: Buffer, tables: list[Buffer], lanes: int
) -> Task:
    m, k, n = len(left.rows), len(left.columns), len(right.columns)
    vectors = math.ceil(n / lanes)
    columns = right.columns - right.columns[0]
    layout = ROWS_ADJACENT if (np.diff(right.rows) == 1).all() else SCATTERED
    layout = COLUMNS_ADJACENT if (np.diff(columns) == 1).all() else layout
    pointers = [
        (out.buffer, int(out.rows[0] + out.columns[0])),
        (left.buffer, 0),
        (right.buffer, int(right.columns[0])),
        *((buffer, 0) for buffer in (panel, *tables, constant(columns).buffer)),
    ]
    stride = int(out.rows[1] - out.rows[0]) if m > 1 else 0
    depth = math.ceil(k / math.ceil(k / DEPTH))
    source = kernel_source(out.buffer.dtype.name, tile_rows(m, vectors), vectors, lanes)
    sizes, label = [m, k, n, stride, depth, layout], f"product of {m} x {k} and {k} x {n}"
    return Task(source, pointers, sizes, [left, right], [out], label)


@functools.cache
def kernel_source(dtype: str, rows: int, vectors: int, lanes: int) -> str:
    """A tile of `rows` by `vectors` sums stays in registers while the inner axis goes by."""
    width = vectors * lanes
    tile = [(r, v) for r in range(rows) for v in range(vectors)]
    live = ["full"] * (vectors - 1) + ["edge"]

    def block(indent: int, lines: Any) -> str:
        return ("\n" + "    " * indent).join(lines)

    def pointers(first: int, kind: str, *names: str) -> list[str]:
        return [f"{n} = pointer(buffers, task, {first + i}, {kind})" for i, n in enumerate(names)]

    header = pointers(0, dtype, "out", "left", "right", "panel")
    header += pointers(4, "int64", "left_rows", "left_columns", "right_rows", "right_columns")
    starts = (f"row{r} = min(i + {r}, m - 1)" for r in range(rows))
    bases = (f"left{r} = advance(left, left_rows[row{r}])" for r in range(rows))
    outputs = (f"out{r} = advance(out, row{r} * stride)" for r in range(rows))
    loads = (f"sum{r}_{v} = load(out{r}, {v * lanes}, {live[v]})" for r, v in tile)
    steps = [f"b{v} = load(panel, j * {width} + {v * lanes}, full)" for v in range(vectors)]
    for r in range(rows):
        steps.append(f"a = load(left{r}, column, one)")
        steps += [f"sum{r}_{v} = fma(a, b{v}, sum{r}_{v})" for v in range(vectors)]
    copies = (
        f"store(panel, j * {width} + {v * lanes}, load(row, {v * lanes}, {live[v]}), full)"
        for v in range(vectors)
    )
    stores = (f"store(out{r}, {v * lanes}, sum{r}_{v}, {live[v]})" for r, v in tile)
    return f"""def kernel(buffers, task):
    {block(1, header)}
    m, k, n, stride, depth, layout = task[16], task[17], task[18], task[19], task[20], task[21]
    one, full, edge = lanes(1, 1), lanes({lanes}, {lanes}), lanes({lanes}, n - {width - lanes})
    top = 0
    while top < k:
        count = min(depth, k - top)
        if layout == {ROWS_ADJACENT}:
            for v in range(0, {width}, {lanes}):
                starts = load(right_columns, v, lanes({lanes}, n - v))
                for j in range(0, count, {lanes}):
                    block, live = advance(right, right_rows[top + j]), lanes({lanes}, count - j)
                    store_transposed(advance(panel, j * {width} + v), {width}, block, starts, live)
        elif layout == {COLUMNS_ADJACENT}:
            for j in range(count):
                row = advance(right, right_rows[top + j])
                {block(4, copies)}
        else:
            for j in range(count):
                for v in range(0, {width}, {lanes}):
                    live = lanes({lanes}, n - v)
                    b = load_each(right, right_rows[top + j], load(right_columns, v, live), live)
                    store(panel, j * {width} + v, b, full)
        for i in range(0, m, {rows}):
            # A tile that hangs over the last row computes that row more than once.
            {block(3, starts)}
            {block(3, bases)}
            {block(3, outputs)}
            {" = ".join(f"sum{r}_{v}" for r, v in tile)} = neutral_add({dtype}, full)
            if top:
                {block(4, loads)}
            for j in range(count):
                column = left_columns[top + j]
                {block(4, steps)}
            {block(3, stores)}
        top += depth
    return 0"""
