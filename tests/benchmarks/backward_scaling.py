"""Time and memory for each step of long loops: python tests/benchmarks/backward_scaling.py"""

import multiprocessing
import resource
import sys
import time

import numpy as np

import autograd_mini as am

SIZES, REPEATS = (10_000, 100_000), 2


def scalars(x):
    y = first = x[0, 0]
    for _ in range(len(x)):
        y = y * 1.0 + first
    return y


def reading(x):
    return sum(x[t] for t in range(len(x)))


def writing(x):
    out = np.zeros_like(x)
    for t in range(len(x)):
        out[t] = out[t - 1] * 0.5 + x[t]
    return out


def joining(x):
    return np.stack([row * 2 for row in x])


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def measure(loop, steps):
    """For each step: µs of forward and of backward, and bytes at the peak."""
    x = am.Tensor(np.ones((steps, 8)), requires_grad=True)
    memory, start = peak_bytes(), time.perf_counter()
    total = loop(x).sum()
    middle = time.perf_counter()
    total.backward()
    totals = (middle - start) * 1e6, (time.perf_counter() - middle) * 1e6, peak_bytes() - memory
    assert x.grad[0, 0] > 0
    return [each / steps for each in totals]


if __name__ == "__main__":
    print("| Loop | Steps | Forward, µs | Backward, µs | Peak, bytes |\n|---" + "|---:" * 4 + "|")
    # A fresh process for each run, since peak memory never goes down.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for loop in (scalars, reading, writing, joining):
            for steps in SIZES:
                runs = [pool.apply(measure, [loop, steps]) for _ in range(REPEATS)]
                cells = " | ".join(f"{min(each):,.0f}" for each in zip(*runs, strict=True))
                print(f"| {loop.__name__} | {steps:,} | {cells} |")
