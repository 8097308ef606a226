"""Time and memory of read_csv against pandas.read_csv. Prints the table in docs/data.md.

    python tests/benchmarks/csv_loading.py

The files are the shipped Fashion-MNIST sample, repeated, in Kaggle's form. The larger one takes
1.3 GB in the temporary folder. Each reading runs in a fresh process. Linux only.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from autograd_mini.data import load_sample, read_csv

READERS = ("autograd_mini.data.read_csv", "pandas.read_csv")


def write_csv(path, rows):
    sample = load_sample().train
    table = np.column_stack([sample.labels, sample.images.reshape(len(sample), -1)])
    lines = [",".join(map(str, row)) + "\n" for row in table.tolist()]
    with path.open("w") as file:
        print("label", *(f"pixel{i}" for i in range(1, 785)), sep=",", file=file)
        file.writelines(lines[row % len(lines)] for row in range(rows))


def peak_megabytes():
    # Not ru_maxrss, which a child inherits from its parent.
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1.024e-3


def measure(reader, path):
    """Print one reading's CPU seconds and added peak memory; imports count for neither."""
    read = read_csv
    if reader == "pandas.read_csv":
        from pandas import read_csv as read
    before, start = peak_megabytes(), time.process_time()
    read(path)
    print(time.process_time() - start, peak_megabytes() - before)


def best_of(repeats, reader, path):
    command = [sys.executable, __file__, "--measure", reader, path]
    return min(tuple(map(float, subprocess.check_output(command).split())) for _ in range(repeats))


def print_table(rows, repeats):
    print("| Rows | File | Reader | CPU time | Added peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.csv")
        # pandas would need about 8 GB for the larger file.
        for count, readers in ((rows, READERS), (10 * rows, READERS[:1])):
            write_csv(path, count)
            for reader in readers:
                seconds, megabytes = best_of(repeats, reader, path)
                file = f"{count:,} | {path.stat().st_size / 1e6:,.0f} MB"
                print(f"| {file} | `{reader}` | {seconds:.2f} s | {megabytes:,.0f} MB |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=60_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(*arguments.measure)
    else:
        print_table(arguments.rows, arguments.repeats)
