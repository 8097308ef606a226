"""Seconds for the first four calls of each workload in `suite`, with an empty kernel cache.

python tests/benchmarks/first_calls.py [WORKLOAD ...] [--scale 10] [--before CHECKOUT]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from suite import SCIENTIFIC, TRAINING, WORKLOADS


def measure(workload, contender, scale):
    """Importing either library does not count, but importing LLVM does."""
    step, arguments, read = WORKLOADS[workload](contender, float(scale))
    start = time.perf_counter()
    for _ in range(4):
        read(step(*arguments))
    print(time.perf_counter() - start)
    assert getattr(step, "is_compiled", True)


def seconds(workload, contender, scale, repeats, **variables):
    code = "import sys, first_calls; first_calls.measure(*sys.argv[1:])"
    command, times = [sys.executable, "-c", code, workload, contender, str(scale)], []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | variables | {"AUTOGRAD_MINI_CACHE": cache}
            times.append(
                subprocess.check_output(command, cwd=Path(__file__).parent, env=environment)
            )
    return min(map(float, times))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*TRAINING, *SCIENTIFIC])
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--before", help="another checkout of this project, to time as well")
    options = parser.parse_args()
    columns = {"ours": ("compiled", {}), "JAX": ("jax-jit", {})}
    if options.before:
        columns["before"] = "compiled", {"PYTHONPATH": os.path.abspath(options.before)}
    print(f"| workload | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for name in options.workloads:
        cells = (seconds(name, c, options.scale, options.repeats, **v) for c, v in columns.values())
        print(f"| {name} | {' | '.join(f'{cell:.2f}' for cell in cells)} |", flush=True)
