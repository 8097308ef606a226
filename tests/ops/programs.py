"""Random programs: a few steps, each of which may read any earlier value.

    program = data.draw(programs())
    program(*map(Tensor, program.inputs))       # a scalar

Every value is a 3 × 3 matrix of moderate size. A step is an expression in `xp` (NumPy or PyTorch)
and `nn` (autograd_mini or torch.nn.functional), so one program runs on either library.
"""

import functools
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import autograd_mini as am
from autograd_mini.testing import arrays

words = str.split
STEPS = [
    *(f"xp.{name}(a)" for name in words("sin cos tanh arctan arcsinh negative abs square")),
    *(f"xp.{name}(xp.sin(a))" for name in words("exp exp2 expm1 tan sinh cosh")),
    *(f"xp.{name}(1 + a * a)" for name in words("log log2 log10 log1p sqrt reciprocal")),
    *(f"xp.{name}(xp.sin(a) / 2)" for name in words("arcsin arccos arctanh")),
    *(f"xp.{name}(a, b)" for name in words("maximum minimum logaddexp")),
    *(f"nn.{name}(a)" for name in words("sigmoid relu leaky_relu softplus gelu")),
    "a + b", "a - b[0]", "a * b", "a * b[:, :1]", "a / (2 + xp.cos(b))", "a ** 3 / 4",
    "(2 + xp.sin(a)) ** xp.cos(b)", "xp.hypot(a, 2 + xp.sin(b))", "xp.arctan2(a, 2 + xp.sin(b))",
    "xp.arccosh(2 + a * a)", "xp.clip(a, -0.7, 0.9)", "xp.where(a > 0.1, a, b)",
    "nn.softmax(a, 0)", "nn.log_softmax(a, -1)", "a - a.mean(0)", "a * b.sum() / 9",
    "a + xp.amax(b, 1)", "a - xp.amin(b, 0)", "xp.cumsum(a, 1)", "a + xp.prod(xp.sin(b), 0)",
    "a / xp.linalg.norm(2 + xp.sin(b))", "a.T",
    "a.T.reshape(9)[[4, 0, 0, 8, 2, 7, 1, 1, 3]].reshape(3, 3)",
    "a[[2, 0, 2]]", "xp.flip(a, (0,))", "xp.roll(a, 1, 1)", "xp.concatenate([a[1:], b[:1]])",
    "xp.stack([a[0], b[:, 1], a[2]], 1)", "xp.broadcast_to(a[1], (3, 3))", "xp.tile(a[:1], (3, 1))",
    "xp.tril(a)", "xp.diag(xp.diagonal(a)) + b", "a + xp.trace(b)", "a @ b / 3", "a + b @ a[0] / 3",
    "xp.outer(a[0], b[1])", "xp.einsum('ij,kj->ki', a, b) / 3", "xp.tensordot(a, b, 1) / 3",
    "xp.linalg.inv(definite(a))", "xp.linalg.solve(definite(a), b)",
    "xp.linalg.cholesky(definite(a))", "b + xp.linalg.slogdet(definite(a))[1]",
    "a + nn.mse_loss(a, b)", "a * nn.cross_entropy(a, nn.softmax(b, 1))",
    "a + nn.binary_cross_entropy_with_logits(a, nn.sigmoid(b))",
    "nn.conv2d(a[None, None], b[None, None], padding=1)[0, 0] / 9",
    "nn.avg_pool2d(a[None, None], 3, 1, 1)[0, 0]", "nn.max_pool2d(a[None, None], 3, 1, 1)[0, 0]",
]  # fmt: skip


def definite(xp, a):
    waves = xp.sin(a)
    return waves @ waves.T + xp.diag(2 + waves[0])


@functools.cache
def as_function(step):
    return eval(f"lambda xp, nn, definite, a, b: {step}")


class Program(NamedTuple):
    inputs: tuple[np.ndarray, ...]
    steps: list[tuple[str, int, int]]  # an expression, and how far back its a and b lie

    def __call__(self, *inputs, xp=np, nn=am):
        values = list(inputs)
        for step, *back in self.steps:
            a, b = (values[-1 - distance % len(values)] for distance in back)
            values.append(as_function(step)(xp, nn, functools.partial(definite, xp), a, b))
        return sum(xp.sin(value / (2 + n)).sum() for n, value in enumerate(values))


def programs(max_steps=6, ties=False):
    step = st.tuples(st.sampled_from(STEPS), st.integers(0, 2), st.integers(0, 7))
    first, second = arrays((3, 3), ties=ties), arrays((3, 3), -1.5, 2.5, ties=ties, stream=1)
    return st.builds(
        Program, st.tuples(first, second), st.lists(step, min_size=2, max_size=max_steps)
    )
