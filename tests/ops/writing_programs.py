"""Random programs that mix views, aliases and writes. Each runs on arrays and on tensors alike.

Every value is a 3 × 3 matrix, so any step can take any earlier one, and many share their memory.
"""

import functools
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from autograd_mini.testing import arrays

VIEWS = [
    "a", "a.T", "a[::-1]", "a[:, ::-1]", "a[...]", "a[None][0]", "np.flip(a)", "a.swapaxes(0, 1)",
    "a.reshape(9).reshape(3, 3)", "a.T.reshape(-1)[::-1].reshape(3, 3)", "a.ravel().reshape(3, 3)",
    "a.reshape(9, order='F').reshape(3, 3)", "np.split(a, 1)[0]", "a.astype(a.dtype, copy=False)",
    "np.expand_dims(a, 1).squeeze()", "a[::-1].ravel().reshape(3, 3)",
]  # fmt: skip
VALUES = [
    "np.sin(a * b)", "a.copy()", "np.copy(a)", "a.flatten().reshape(3, 3)", "a[[2, 0, 0]]",
    "a[:, [1, 2, 0]]", "np.zeros_like(a)", "np.ones((3, 3), a.dtype, like=a)", "np.cos(a @ b)",
    "np.full_like(a, b[1, 1])", "np.roll(a, 1, 0)", "np.tile(a, 1)", "np.diff(a, 0)", "+a",
]  # fmt: skip
WRITES = [
    "a += np.sin(b)", "a *= np.cos(b)", "a -= b[0]", "a /= 2 + np.sin(b)", "a **= 1", "a += b.T",
    "a[0] = b[1]", "a[:, 1] *= np.cos(b[2])", "a[1:, :2] = b[:2, 1:]", "a[1:] += a[:-1]",
    "a[0, 0], a[2, 1] = a[2, 1], a[0, 0]", "a[...] = b", "a[1, 2] = 0.5", "a[None, 0] = b[:1]",
    "a[[0, 0, 2]] = np.sin(b)", "a[[0, 1], [2, 2]] += b[0, :2]", "a[:, [1, 1]] = b[:, :2]",
    "a[MASK] = 0.25", "a[MASK] = b[~MASK][:4]", "a[MASK[0]] = b[1]", "a[0][1:] = b[2][:2]",
    "np.add.at(a, [0, 0, 2], np.sin(b))", "np.subtract.at(a.T, (0, [1, 1]), b[0, :2])",
    "np.multiply.at(a, [1, 1], np.cos(b[:2]))", "np.fill_diagonal(a, b[0])",
    "np.copyto(a, b, where=MASK)", "np.sin(b, out=a)", "np.add(a, b, out=a, where=MASK)",
    "np.sum(b, axis=0, out=a[0])", "np.put(a, [8, 0, 8], b[1])", "np.putmask(a, MASK, b[0])",
    "np.put_along_axis(a, np.array([[2], [0], [1]]), b[:, :1], 1)", "a[2].fill(b[0, 0])",
    "for row in a: row *= np.cos(b[0, 0])", "s = t = a[0, 0]; s += 1; a[1, 1] = t",
    "d = np.diagonal(a); a[1] += 1; b[0] = d",
    "w = np.broadcast_to(a[0], (2, 3)); a += 1; b[1:] = w",
]  # fmt: skip
STEPS = [*(f"new = {code}" for code in VIEWS + VALUES), *WRITES]
MASK = np.array([[True, False, True], [False, False, True], [False, True, False]])


@functools.cache
def as_function(step):
    names = {"np": np, "MASK": MASK}
    exec(f"def step(a, b):\n    new = None\n    {step}\n    return new", names)
    return names["step"]


class Program(NamedTuple):
    inputs: tuple[np.ndarray, ...]
    steps: list[tuple[str, int, int]]  # a statement, and how far back its a and b lie

    def __call__(self, *inputs):
        values, total = [x * 1.0 for x in inputs], 0
        for number, (step, *back) in enumerate(self.steps):
            a, b = (values[-1 - distance % len(values)] for distance in back)
            total = total + np.sin(a * b / (2 + number)).sum()  # recorded before the write
            if (new := as_function(step)(a, b)) is not None:
                values.append(new)
        weights = np.arange(1, 10, dtype=inputs[0].dtype).reshape(3, 3) / 9
        return total + sum(np.sin(v * weights / (2 + n)).sum() for n, v in enumerate(values))


def programs(max_steps=10):
    code = st.sampled_from(STEPS) | st.sampled_from(STEPS[: len(VIEWS)]) | st.sampled_from(WRITES)
    step = st.tuples(code, st.integers(0, 2), st.integers(0, 7))
    inputs = st.tuples(*(arrays((3, 3), ties=False, stream=n) for n in range(2)))
    return st.builds(Program, inputs, st.lists(step, min_size=3, max_size=max_steps))
