"""Lists the columns that each tile of a product has to visit: those where it is not all zeros.

Images have a blank ground, so neighbouring pixels are often zero together. A list is a count and
then that many columns. There is one for each tile of rows in each block of `depth` columns.
"""

import functools

from autograd_mini.compiler.cpu.task import block

WIDEST = 8  # rows of a tile


@functools.cache
def survey_source(dtype: str, rows: int, lanes: int) -> str:
    """With `lanes`, a row of the operand is dense in memory, and otherwise a column is."""
    if lanes:
        loads = (f"(load(left{r} + column, live) != 0)" for r in range(rows))
        lines = [
            *(f"left{r} = left + left_rows[min(i + {r}, m - 1)]" for r in range(rows)),
            f"for j in range(0, count, {lanes}):",
            f"    column, live = left_columns[top + j], lanes({lanes}, count - j)",
            f"    store(flags + j, to_int32({' | '.join(loads)}), live)",
        ]
        flag = "to_int64(flags[j])"
    else:
        lines = [f"tile, live = left + left_rows[i], lanes({WIDEST}, min(m - i, {rows}))"]
        flag = "any_lane(load(tile + left_columns[top + j], live) != 0, live)"
    return f"""def kernel(table):
    task = pointer(table)
    left, lists, flags = pointer(task[0], {dtype}), pointer(task[1], int32), pointer(task[2], int32)
    left_rows, left_columns = pointer(task[3]), pointer(task[4])
    m, k, depth = task[5], task[6], task[7]
    for top in range(0, k, depth):
        count = min(depth, k - top)
        for i in range(0, m, {rows}):
            {block(3, lines)}
            found = 0
            for j in range(count):
                lists[1 + found] = to_int32(j)
                found += {flag}
            lists[0] = to_int32(found)
            lists += depth + 1"""
