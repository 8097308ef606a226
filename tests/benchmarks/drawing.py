"""What drawing costs.

python tests/benchmarks/drawing.py save    # to draw and save models, and graphs of 50,000 nodes
python tests/benchmarks/drawing.py step    # in an eager step, for what backward keeps
"""

import argparse
import runpy
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from contenders import ours
from suite import TRAINING
from workloads import WORKLOADS

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.core.hooks import backward_hooks
from autograd_mini.viz.notes import FIRST_PASSES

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


def time_saving(options):
    models = runpy.run_path(str(Path(__file__).parents[1] / "viz" / "models.py"))
    builds = [models["transformer"], models["lstm"], chain, fan, many_leaves, unrolled_rnn]
    with tempfile.TemporaryDirectory() as folder:
        for build in [*builds, random_dag]:
            if options.names and build.__name__ not in options.names:
                continue
            with np.errstate(all="ignore"):
                output = build()
                output.backward()
            for suffix in ("svg", "html"):
                path, start = Path(folder, f"graph.{suffix}"), time.perf_counter()
                am.draw(output).save(path)
                seconds, megabytes = time.perf_counter() - start, path.stat().st_size / 1e6
                print(f"{build.__name__:14}{suffix:6}{seconds:5.2f} s{megabytes:7.2f} MB")


def eager_step(name):
    if name in WORKLOADS:
        train, count = ours(WORKLOADS[name], compiled=False)
        step, batch = train.step, WORKLOADS[name].batches(count, random)[:1]
    else:
        step, batch, _ = TRAINING[name]("eager", 1)
    return lambda: step(*batch)


def time_steps(options):
    """The median ratio of pairs of short runs, with the hook and without, in a random order."""
    hooks = backward_hooks[:]
    for name in options.names or ("tiny", "mnist_relu", "medium", *TRAINING):
        step, pairs = eager_step(name), []
        for _ in range(FIRST_PASSES + 1):
            start, loss = time.perf_counter(), step()
        count = max(1, round(0.001 / (time.perf_counter() - start)))
        end = time.perf_counter() + options.seconds
        while time.perf_counter() < end:
            seconds = {}
            for hooked in random.permutation([False, True]):
                backward_hooks[:] = hooks if hooked else []
                loss = step()  # a loop holds its last loss, and so pays for freeing that graph
                start = time.perf_counter()
                for _ in range(count):
                    loss = step()
                seconds[bool(hooked)] = (time.perf_counter() - start) / count
            pairs.append((seconds[False], seconds[True] / seconds[False] - 1))
        backward_hooks[:] = hooks
        alone, cost = map(statistics.median, zip(*pairs, strict=True))
        print(f"{name:14}{alone * 1e6:9,.0f} µs{cost:+7.1%}  {len(pairs)} pairs, loss {loss:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=["save", "step"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seconds", type=float, default=20, help="for each step")
    options = parser.parse_args()
    (time_saving if options.what == "save" else time_steps)(options)
