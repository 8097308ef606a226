"""Kernels that factor each small matrix of a stack, in place, by operations on its rows.

They fail at a pivot that is lost in rounding, or is not finite, so that NumPy has the last word on
whether a matrix is singular.
"""

from __future__ import annotations

import functools

from autograd_mini.compiler.cpu.target import target
from autograd_mini.compiler.cpu.task import Task, block
from autograd_mini.compiler.passes.ir import Factoring

LOST = 1e-13  # the size of a pivot, against what was subtracted from it


def task_of(factoring: Factoring) -> Task:
    stacks, full = factoring.stacks, target().vector_bytes // 8
    count, rows, columns = stacks[0].shape
    lanes = [full if stack.shape[2] >= full else 1 for stack in stacks]
    source = (solve_source if factoring.kernel == "solve" else cholesky_source)(*lanes)
    label = f"{factoring.kernel} of {count} x {rows} x {columns}"
    return Task(source, [(x.buffer, x.offset) for x in stacks], [count, rows, columns], label)


def along_row(indent: int, matrix: str, lanes: int, start: str, *lines: str) -> str:
    """`lines`, for each vector from column `start` on. `{k}` stands for row k's place."""
    size = "m" if matrix == "x" else "n"
    places = {row: f"{matrix} + {row} * {size} + j" for row in ("i", "k", "best")}
    live = f"lanes({lanes}, {size} - j)"
    body = ("    " + line.format(**places, live=live, matrix=matrix) for line in lines)
    return block(indent, [f"for j in range({start}, {size}, {lanes}):", *body])


SUBTRACT = "store({i}, fma(-factor, load({k}, {live}), load({i}, {live})), {live})"
DIVIDE = "store({k}, load({k}, {live}) / pivot, {live})"
EXCHANGE = (  # with a change of sign, which keeps the determinant
    "held_{matrix} = -load({k}, {live})",
    "store({k}, load({best}, {live}), {live})",
    "store({best}, held_{matrix}, {live})",
)


@functools.cache
def solve_source(x_lanes: int, a_lanes: int) -> str:
    """Gaussian elimination with partial pivoting. The pivots stay on the diagonal of `a`."""
    return f"""def kernel(table):
    task = pointer(table)
    x, a, n, m = pointer(task[0], float64), pointer(task[1], float64), task[3], task[4]
    for _ in range(task[2]):
        for k in range(n):
            best, pivot, above = k, a[k * n + k], neutral_add(float64, lanes(1))
            for i in range(k + 1, n):
                is_better = absolute(a[i * n + k]) > absolute(pivot)
                best, pivot = where(is_better, i, best), where(is_better, a[i * n + k], pivot)
            for i in range(k):
                above = maximum(above, absolute(a[i * n + k]))
            if ~((absolute(pivot) > {LOST} * above) & (pivot - pivot == 0)):
                return 1
            if best != k:
                {along_row(4, "a", a_lanes, "k", *EXCHANGE)}
                {along_row(4, "x", x_lanes, "0", *EXCHANGE)}
            for i in range(k + 1, n):
                factor = a[i * n + k] / pivot
                {along_row(4, "a", a_lanes, "k + 1", SUBTRACT)}
                {along_row(4, "x", x_lanes, "0", SUBTRACT)}
        for done in range(n):
            k = n - 1 - done
            pivot = a[k * n + k]
            {along_row(3, "x", x_lanes, "0", DIVIDE)}
            for i in range(k):
                factor = a[i * n + k]
                {along_row(4, "x", x_lanes, "0", SUBTRACT)}
        x, a = x + n * m, a + n * n"""


@functools.cache
def cholesky_source(lanes: int) -> str:
    """The upper factor, from the upper triangle."""
    return f"""def kernel(table):
    task = pointer(table)
    a, n = pointer(task[0], float64), task[2]
    for _ in range(task[1]):
        for k in range(n):
            pivot, above = sqrt(a[k * n + k]), neutral_add(float64, lanes(1))
            for i in range(k):
                above = maximum(above, absolute(a[i * n + k]))
                a[k * n + i] = 0
            if ~((pivot > {LOST**0.5:.1e} * above) & (pivot - pivot == 0)):
                return 1
            a[k * n + k] = pivot
            {along_row(3, "a", lanes, "k + 1", DIVIDE)}
            for i in range(k + 1, n):
                factor = a[k * n + i]
                {along_row(4, "a", lanes, "i", SUBTRACT)}
        a += n * n"""
