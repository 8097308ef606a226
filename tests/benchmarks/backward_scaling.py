"""Time and memory of a chain of scalar ops, at 10⁵ and 10⁶ nodes.

python tests/benchmarks/backward_scaling.py
"""

import multiprocessing
import resource
import sys
import time

import autograd_mini as am

SIZES, REPEATS = (100_000, 1_000_000), 3


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def measure(nodes):
    """Per node: CPU µs to build, to run backward and to free; peak bytes after the first two."""
    clock, memory = [time.process_time()], [peak_bytes()]
    y = x = am.Tensor(1.0, requires_grad=True)
    for _ in range(nodes // 2):
        y = y * 1.0 + x
    clock.append(time.process_time())
    memory.append(peak_bytes())
    y.backward()
    clock.append(time.process_time())
    memory.append(peak_bytes())
    assert x.grad.item() == nodes // 2 + 1
    del y
    clock.append(time.process_time())
    times = [(clock[n + 1] - clock[n]) * 1e6 for n in range(3)]
    return [total / nodes for total in (*times, memory[1] - memory[0], memory[2] - memory[0])]


if __name__ == "__main__":
    print("| Nodes | Build, µs | Backward, µs | Free, µs | Graph, bytes | Peak, bytes |")
    print("|---:" * 6 + "|")
    # A fresh process for each run, since peak memory never goes down.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for nodes in SIZES:
            runs = [pool.apply(measure, [nodes]) for _ in range(REPEATS)]
            best = list(map(min, zip(*runs, strict=True)))
            cells = [f"{nodes:,}", *(f"{t:.1f}" for t in best[:3]), *(f"{b:.0f}" for b in best[3:])]
            print(f"| {' | '.join(cells)} |")
