"""The kernels of a product that skips the zeros of its left operand, as images and ReLU have.

A survey notes which elements of each row are not zero: one 64-bit mask for each span of columns.
The product then takes one row at a time against a wide strip. The rows of the right operand that
belong to a span stay in the first cache meanwhile. Terms are added in the dense kernel's order.
Loads bound its speed, so the columns must be evenly spaced, and are found without a table.
"""

import functools
import math

from autograd_mini.compiler.cpu.target import target
from autograd_mini.compiler.cpu.task import block

SPAN = 64  # columns at most
BAND = 256  # rows whose sums wait in memory for the next span
STRIP_BYTES = 512  # of a row, so that a span of them fits the first cache
IN_FLIGHT = 8  # multiplications that a processor overlaps; a narrower strip takes as long


def widest_strip() -> int:
    return min(target().registers - 2, STRIP_BYTES // target().vector_bytes)


def span_of(depth: int) -> int:
    return math.ceil(depth / math.ceil(depth / SPAN))


def pays(density: float, vectors: int) -> bool:
    """Whether skipping beats the dense kernel, and would not lose much if the zeros went away."""
    strips = math.ceil(vectors / widest_strip())
    visit = max(vectors + strips, IN_FLIGHT * strips) / vectors  # beside a dense element's cost
    return visit < 1.4 and density * visit < 0.68


@functools.cache
def survey_source(dtype: str, lanes: int, is_row_major: bool) -> str:
    """Either the rows or the columns of the operand are dense in memory."""
    if is_row_major:
        starts = range(0, SPAN, lanes)
        lives = (f"live{j} = steps(lanes({lanes}), 1) + {j} < count" for j in starts)
        found = (f"lane_bits(load(row + {j}, live{j}) != 0) << {j}" for j in starts)
        lines = f"""{block(3, lives)}
            for i in range(m):
                row = left + left_rows[i] + columns[0]
                masks[i] = {" | ".join(found)}"""
    else:
        lines = f"""for i in range(0, m, {lanes}):
                rows, live = left + left_rows[i], lanes({lanes}, m - i)
                mask = neutral_add(int64, live)
                for j in range(count):
                    mask = where(load(rows + columns[j], live) != 0, mask | 1 << j, mask)
                store(masks + i, mask, live)"""
    return f"""def kernel(table):
    task = pointer(table)
    left, masks = pointer(task[0], {dtype}), pointer(task[1])
    left_rows, left_columns = pointer(task[2]), pointer(task[3])
    m, k, depth, span = task[4], task[5], task[6], task[7]
    for top in range(0, k, depth):
        end = min(top + depth, k)
        for start in range(top, end, span):
            columns, count = left_columns + start, min(span, end - start)
            {lines}
            masks += m"""


def rows_source(dtype: str, vectors: int, lanes: int, is_row_major: bool, finish: list[str]) -> str:
    """The part of a product's kernel that multiplies by one panel. `finish` stores `sum0_*`."""
    width, sums = vectors * lanes, [(f"sum0_{v}", v * lanes) for v in range(vectors)]
    steps = (f"{name} = fma(a, load(b + {at}, full), {name})" for name, at in sums)
    loads = (f"{name} = load(waiting + {at}, full)" for name, at in sums)
    stores = (f"store(waiting + {at}, {name}, full)" for name, at in sums)
    return f"""spoilt = ~full  # 0 times NaN or infinity is not 0
            for j in range(0, count * {width}, {lanes}):
                spoilt |= ~(absolute(load(panel + j, full)) < 1e999)
            every = -any_lane(spoilt, full)
            gap = {1 if is_row_major else "left_columns[1] - left_columns[0]"}
            for band in range(0, m, {BAND}):
                own = masks
                for start in range(0, count, span):
                    first, strip = left + left_columns[top + start], panel + start * {width}
                    unskipped = every & (2 << min(span, count - start) - 1) - 1
                    for i in range(band, min(band + {BAND}, m)):
                        waiting = pointer(task[10], {dtype}) + (i - band) * {width}
                        {" = ".join(name for name, _ in sums)} = neutral_add({dtype}, full)
                        if start:
                            {block(7, loads)}
                        row, mask = first + left_rows[i], own[i] | unskipped
                        while mask:
                            j = lowest_bit(mask)
                            mask &= mask - 1
                            a, b = row[j * gap], strip + j * {width}
                            {block(7, steps)}
                        if start + span < count:
                            {block(7, stores)}
                        else:
                            out0 = out + i * stride
                            {block(7, finish)}
                    own += m
            masks = own"""
