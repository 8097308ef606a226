"""What is timed apart from the step: python tests/benchmarks/overheads.py [MEASUREMENT ...]

`command` needs MNIST, in the folder `mnist` under AUTOGRAD_MINI_TEST_DATA.
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

# The first two hold OpenBLAS to older kernels. And an installed package has its bytecode.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
    os.environ.pop(variable, None)

HERE = Path(__file__).resolve().parent


def launch(*arguments, **variables):
    """A fresh Python's seconds, peak memory in MB, and output."""
    start = time.perf_counter()
    command, environment = [sys.executable, *map(str, arguments)], os.environ | variables
    process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


def side_by_side(label, unit, ours, theirs, rounds):
    """Each of `ours` and `theirs` returns one measurement."""
    pairs = [(ours(), theirs()) for _ in range(rounds + 1)][1:]
    mine, other = (statistics.median(column) for column in zip(*pairs, strict=True))
    ratio = statistics.median(a / b for a, b in pairs)
    print(f"{label}: {mine:.4g} {unit} against {other:.4g} {unit}, ratio {ratio:.2f}", flush=True)


def timed(function, repeats, scale=1e6):
    def measure():
        time.sleep(0.15)  # for the other's threads to stop spinning
        start = time.perf_counter()
        for _ in range(repeats):
            function()
        return (time.perf_counter() - start) / repeats * scale

    return measure


def importing():
    def seconds(module):
        code = (
            f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        )
        return lambda: 1e3 * float(launch("-c", code)[2])

    side_by_side("import, against NumPy", "ms", seconds("autograd_mini"), seconds("numpy"), 21)


def scalar():
    import autograd

    import autograd_mini as am

    def chain(x, length, numbers):
        scale, shift = (0.5, 0.5) if numbers else (x, x)
        for _ in range(length // 2):
            x = x * scale + shift
        return x

    def ours(*options):
        chain(am.Tensor(0.5, requires_grad=True), *options).backward()

    for length, numbers in itertools.product((300, 30_000), (False, True)):
        calls = partial(ours, length, numbers), partial(autograd.grad(chain), 0.5, length, numbers)
        operands = "a tensor and a number" if numbers else "two tensors"
        label = f"scalar op on {operands}, chain of {length}, against HIPS autograd"
        side_by_side(label, "µs", *(timed(c, 30_000 // length, 1e6 / length) for c in calls), 9)


def inference():
    import numpy as np
    import torch
    from workloads import WORKLOADS

    import autograd_mini as am

    for name, shape in [("mnist_relu", (784,)), ("conv", (1, 28, 28))]:
        ours = am.compile(am.no_grad()(WORKLOADS[name].layers(am.nn).eval()))
        theirs = WORKLOADS[name].layers(torch.nn).eval()
        if name == "conv":
            theirs.to(memory_format=torch.channels_last)
        for count, repeats in [(1, 2000), (10_000, 20 if name == "mnist_relu" else 2)]:
            x = np.random.default_rng(0).random((count, *shape), np.float32)
            calls = partial(ours, x), partial(theirs, torch.tensor(x))
            with torch.inference_mode():
                calls[0](), calls[0]()
                label = f"{name} on {count} images, against PyTorch"
                side_by_side(label, "µs", *(timed(call, repeats) for call in calls), 5)
            assert ours.is_compiled


FIRST_CALLS = """
import sys, time; sys.path.insert(0, sys.argv[1])
import numpy as np, autograd_mini
from contenders import ours; from workloads import WORKLOADS
work = WORKLOADS[sys.argv[2]]
start = time.perf_counter(); import autograd_mini.compiler; importing = time.perf_counter() - start
train, count = ours(work, True)
batches = work.batches(count, np.random.default_rng(0))[:3]
start = time.perf_counter(); train(batches); print(importing + time.perf_counter() - start)
"""


def compiling():
    for name in ("fashion_sigmoid", "mnist_relu", "conv"):
        with tempfile.TemporaryDirectory() as cache:
            runs = [
                launch("-c", FIRST_CALLS, HERE, name, AUTOGRAD_MINI_CACHE=cache) for _ in range(4)
            ]
        cold, *warm = (float(output) for *_, output in runs)
        print(f"{name}, first three calls: {cold:.2f} s, cached {statistics.median(warm):.2f} s")


def endurance():
    import numpy as np
    from contenders import ours
    from workloads import WORKLOADS

    work, rng, rows = WORKLOADS["mnist_relu"], np.random.default_rng(0), []
    train, count = ours(work, True)
    while len(rows) * work.steps < 105_000:
        batches, start = work.batches(count, rng), time.perf_counter()
        train(batches)
        seconds = time.perf_counter() - start
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        rows.append((seconds / work.steps * 1e6, pages * os.sysconf("SC_PAGE_SIZE") / 2**20))
    for label, epochs in [("epochs 2 to 11", rows[1:11]), ("after 100,000 steps", rows[-10:])]:
        step, memory = np.median(epochs, axis=0)
        print(f"mnist_relu, {label}: {step:.0f} µs a step, {memory:.1f} MB")


def command():
    if "AUTOGRAD_MINI_TEST_DATA" not in os.environ:
        print("command: skipped without AUTOGRAD_MINI_TEST_DATA")
        return
    folder, peaks = Path(os.environ["AUTOGRAD_MINI_TEST_DATA"], "mnist"), ([], [])

    def run(side, *arguments):
        with tempfile.TemporaryDirectory() as out:
            seconds, peak, _ = launch(*arguments, "--data", folder, "--out", Path(out, "run"))
        peaks[side].append(peak)
        return seconds

    side_by_side(
        "train mnist_relu, against PyTorch",
        "s",
        lambda: run(0, "-m", "autograd_mini", "train", "mnist_relu"),
        lambda: run(1, HERE / "pytorch_recipes.py", "mnist_relu"),
        5,
    )
    side_by_side("its peak memory", "MB", *(iter(side).__next__ for side in peaks), 5)


if __name__ == "__main__":
    measurements = [importing, compiling, command, scalar, endurance, inference]
    for measurement in measurements:
        if measurement.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            measurement()
