"""Patterns of calls that suit `compile` badly: python tests/benchmarks/patterns.py

Seconds for all the calls, with an empty kernel cache, so the pauses count.
"""

import os
import tempfile
import time
import warnings

import racing  # noqa: F401  # isort: skip  # before NumPy
import numpy as np

import autograd_mini as am

rng = np.random.default_rng(0)
WEIGHT, DATA = rng.standard_normal((16, 16)) / 4, np.ones((60_000, 784), np.float32)


@am.grad
def recurrent(weight, inputs):
    state = inputs[0]
    for x in inputs:
        state = np.tanh(state @ weight + x)
    return state.sum()


def of_lengths(lengths):
    return recurrent, [(WEIGHT, np.ones((n, 8, 16))) for n in lengths]


PATTERNS = {
    "An RNN on 25 lengths, 2,000 calls": of_lengths(rng.integers(5, 30, 2000)),
    "An RNN on 200 lengths, three calls each": of_lengths(np.repeat(range(5, 205), 3)),
    "A number that changes on each of 20,000 calls": (
        am.grad(lambda x, power: np.abs(x @ x).sum() ** power),
        [(WEIGHT, 1 + n / 1e5) for n in range(20_000)],
    ),
    "`loss / len(X)` for a captured X of 188 MB, 20,000 calls": (
        am.grad(lambda x: np.square(x).sum() / len(DATA)),
        [(WEIGHT,)] * 20_000,
    ),
    "20,000 products of 8 × 8 matrices at once, 100 calls": (
        am.grad(lambda x: np.square(x @ x).sum()),
        [(rng.standard_normal((20_000, 8, 8)),)] * 100,
    ),
}


def seconds(function, calls):
    start = time.perf_counter()
    for arguments in calls:
        function(*arguments)
    return time.perf_counter() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore", am.CompileWarning)
    print("| Pattern | Eager | Compiled |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory() as os.environ["AUTOGRAD_MINI_CACHE"]:
        for name, (function, calls) in PATTERNS.items():
            eager, compiled = seconds(function, calls), seconds(am.compile(function), calls)
            print(f"| {name} | {eager:.2f} | {compiled:.2f} |", flush=True)
