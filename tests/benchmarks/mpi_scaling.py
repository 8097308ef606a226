"""What a second rank gains, and what the all-reduce costs. Prints the table of docs/mpi.md.

python tests/benchmarks/mpi_scaling.py FASHION_MNIST_FOLDER [MODEL]
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from safetensors.numpy import load_file

from autograd_mini.training import mpi

ROUNDS, EPOCHS = 3, 2
SIZES = (1_000, 100_000, 1_000_000, 10_000_000)
SEARCH_PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def launch(ranks, *arguments):
    command = [shutil.which("mpiexec", path=SEARCH_PATH), "-n", ranks, sys.executable, *arguments]
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE).stdout


def train(model, data, ranks):
    """Seconds in an epoch, steps in an epoch, and the number of values that the ranks sum."""
    with tempfile.TemporaryDirectory() as out:
        options = ["--data", data, "--out", out, "--epochs", EPOCHS, "--threads", 1]
        launch(ranks, "-m", "autograd_mini", "train", model, *options)
        record = json.loads(Path(out, "metrics.json").read_text())
        values = sum(array.size for array in load_file(Path(out, "model.safetensors")).values())
    assert record["compiled"] and (record["ranks"], record["threads"]) == (ranks, 1)
    steps = -(-record["data"]["train_images"] // record["settings"]["batch_size"])
    return median(epoch["seconds"] for epoch in record["epochs"]), steps, values


def time_all_reduce(size):
    """Runs on each rank."""
    values, times = np.ones(size, np.float32), []
    for _ in range(50):
        mpi.world().Barrier()
        start = time.perf_counter()
        mpi.all_sum(values)
        times.append(time.perf_counter() - start)
    if mpi.rank() == 0:
        print(median(times))


def main(data, model="fashion_cnn"):
    rounds = [[train(model, data, ranks) for ranks in (1, 2)] for _ in range(ROUNDS)]
    _, steps, values = rounds[0][0]
    print("| Measure | Result |\n|---|---|")
    for index, label in enumerate(["one rank", "two ranks"]):
        seconds = median(pair[index][0] for pair in rounds)
        step = f"{seconds / steps * 1e3:.2f} ms a step"
        print(f"| An epoch of `{model}`, {label} | {seconds:.2f} s ({step}) |")
    print(f"| Speed-up | {median(one[0] / two[0] for one, two in rounds):.2f}× |")
    for size in sorted([*SIZES, values]):
        seconds = float(launch(2, __file__, size))
        whose = f" (`{model}`)" * (size == values)
        print(f"| All-reduce of {size:,} float32 values{whose} | {seconds * 1e3:.3f} ms |")


if __name__ == "__main__":
    if mpi.size() > 1:
        time_all_reduce(int(sys.argv[1]))
    elif len(sys.argv) < 2:
        sys.exit(__doc__)
    else:
        main(*sys.argv[1:])
