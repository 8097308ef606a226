"""Time `am.draw(...).save(...)` on graphs of 50,000 nodes: `python tests/benchmarks/drawing.py`."""

import tempfile
import time
from pathlib import Path

import numpy as np

import autograd_mini as am
from autograd_mini import nn

NODES = 50_000
random = np.random.default_rng(0)


def chain():
    x = am.Tensor(0.5, requires_grad=True)
    for _ in range(NODES):
        x = np.sin(x)
    return x


def fan():
    x = am.Tensor([0.5], requires_grad=True)
    return np.concatenate([x * float(k) for k in range(NODES)]).sum()


def many_leaves():
    return np.concatenate([am.Tensor([0.5], requires_grad=True) for _ in range(NODES)]).sum()


def unrolled_rnn():
    cell, state = nn.Linear(16, 16), am.Tensor(np.zeros((4, 16)))
    for _ in range(NODES // 5):
        state = np.tanh(cell(state) + random.normal(size=(4, 16)))
    return state.sum()


def random_dag():
    made = [am.Tensor(random.normal(size=4), requires_grad=True) for _ in range(100)]
    for _ in range(NODES):
        op = (np.add, np.subtract, np.maximum, np.minimum)[random.integers(4)]
        made.append(op(made[-1], made[random.integers(len(made))]))
    return made[-1].sum()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for build in (chain, fan, many_leaves, unrolled_rnn, random_dag):
            with np.errstate(all="ignore"):
                output = build()
                output.backward()
            for suffix in ("svg", "html"):
                start = time.perf_counter()
                am.draw(output).save(Path(folder, f"graph.{suffix}"))
                print(f"{build.__name__:14}{suffix:6}{time.perf_counter() - start:.2f} s")
