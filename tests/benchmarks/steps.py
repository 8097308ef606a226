"""Time a training step beside PyTorch and JAX: python tests/benchmarks/steps.py [WORKLOAD ...]

Each contender lives in a process of its own. They take turns, and a ratio is the median of the
ratios within each round, since a machine's speed drifts from minute to minute.
"""

import argparse
import functools
import multiprocessing
import os
import statistics
import time

# These hold OpenBLAS to an older processor's kernels.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

import numpy as np  # noqa: E402
from contenders import CONTENDERS  # noqa: E402
from workloads import WORKLOADS  # noqa: E402

PAUSE = 0.15  # seconds, for the last contender's threads to stop spinning


def serve(contender, workload, pipe):
    work, rng = WORKLOADS[workload], np.random.default_rng(0)
    train, count = CONTENDERS[contender](work)
    while pipe.recv():
        batches = work.batches(count, rng)
        start = time.perf_counter()
        loss = train(batches)
        pipe.send((time.perf_counter() - start) / work.steps)
        assert np.isfinite(loss)


def race(workload, contenders, rounds):
    """Seconds per step for each contender and round, after two rounds of warming up."""
    context, pipes = multiprocessing.get_context("spawn"), {}
    for name in contenders:
        pipes[name], theirs = context.Pipe()
        context.Process(target=serve, args=(name, workload, theirs), daemon=True).start()
        theirs.close()
    times = {name: [] for name in contenders}
    for _ in range(rounds + 2):
        for name, pipe in pipes.items():
            time.sleep(PAUSE)
            pipe.send(True)
            times[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(False)
    return {name: np.array(seconds[2:]) for name, seconds in times.items()}


@functools.cache
def peak_flops(dtype):
    """The best rate of NumPy's BLAS on a large product."""
    matrix, best = np.ones((2048, 2048), dtype), np.inf
    for _ in range(60):
        start = time.perf_counter()
        matrix @ matrix
        best = min(best, time.perf_counter() - start)
    return 2 * 2048**3 / best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--against", nargs="*", default=list(CONTENDERS)[1:], choices=CONTENDERS)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    contenders = ["compiled", *options.against]
    print("Microseconds per step, and in brackets the ratio to the compiled step.\n")
    print(f"| workload | floor | {' | '.join(contenders)} |\n|---|---|{'---|' * len(contenders)}")
    for workload in options.workloads:
        work = WORKLOADS[workload]
        cells = [workload, f"{work.flops / peak_flops(work.dtype) * 1e6:,.1f}"]
        times = race(workload, contenders, options.rounds)
        for name, seconds in times.items():
            ratio = f" ({statistics.median(seconds / times['compiled']):.2f})"
            cells.append(f"{statistics.median(seconds) * 1e6:,.1f}{ratio * (name != 'compiled')}")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
