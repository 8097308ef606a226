"""Time a training step beside PyTorch and JAX: python tests/benchmarks/steps.py [WORKLOAD ...]"""

import argparse
import functools
import time

import racing  # isort: skip  # before NumPy
import numpy as np
from contenders import CONTENDERS
from workloads import WORKLOADS


def prepare(workload, contender):
    work, rng = WORKLOADS[workload], np.random.default_rng(0)
    train, count = CONTENDERS[contender](work)

    def time_a_round():
        batches = work.batches(count, rng)
        start = time.perf_counter()
        assert np.isfinite(train(batches))
        return (time.perf_counter() - start) / work.steps

    return time_a_round, None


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
    racing.add_options(parser, list(CONTENDERS))
    options = parser.parse_args()
    contenders = ["compiled", *options.against]
    print("Microseconds per step, and in brackets the ratio to the compiled step.\n")
    peers = [name for name in contenders if name.startswith(("torch", "jax"))]
    ours = [name for name in ("compiled", "for-each") if name in contenders and peers]
    columns = ["workload", "floor", *contenders, *(f"{name}'s lead" for name in ours)]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for workload in options.workloads:
        work = WORKLOADS[workload]
        cells = [workload, f"{work.flops / peak_flops(work.dtype) * 1e6:,.1f}"]
        times, _, _ = racing.race(functools.partial(prepare, workload), contenders, options)
        cells += [racing.cell(times, name) for name in contenders]
        for name in ours:
            cells.append(f"{min(np.median(times[peer] / times[name]) for peer in peers):.2f}")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
