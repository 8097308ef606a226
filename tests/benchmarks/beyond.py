"""Time the workloads in `suite` beside PyTorch and JAX: python tests/benchmarks/beyond.py"""

import argparse
import functools
import time

import racing  # isort: skip  # before NumPy
import numpy as np
from suite import CONTENDERS, SCIENTIFIC, TRAINING, WORKLOADS

ROUND = 0.15  # seconds
PEERS = CONTENDERS[2:]


def prepare(workload, scale, contender):
    if (case := WORKLOADS[workload](contender, scale)) is None:
        return None
    step, arguments, read = case
    result = [read(step(*arguments)) for _ in range(5)][-1]
    assert getattr(step, "is_compiled", True)
    calls = 1

    def time_a_round():
        nonlocal calls
        start = time.perf_counter()
        for _ in range(calls):
            out = step(*arguments)
        read(out)
        seconds = (time.perf_counter() - start) / calls
        calls = max(round(ROUND / seconds), 2)
        return seconds

    return time_a_round, result


def mean_and_least(ratios, names):
    chosen = [ratios[name] for name in names if name in ratios]
    return f"{np.exp(np.mean(np.log(chosen))):.2f}, at least {min(chosen):.2f}" if chosen else "-"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--scale", type=float, default=1)
    racing.add_options(parser, list(CONTENDERS))
    options = parser.parse_args()
    contenders, leads, eager = ["compiled", *options.against], {}, {}
    columns = [*contenders, "lead", "eager's lead", "peak MB"]
    print("Microseconds a call, and in brackets the ratio to the compiled call.\n")
    print(f"| workload | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for name in options.workloads:
        start = functools.partial(prepare, name, options.scale)
        times, results, peaks = racing.race(start, contenders, options)
        for contender, result in results.items():
            np.testing.assert_allclose(result, results["compiled"], 2e-3, err_msg=contender)
        if ratios := [
            np.median(times[peer] / times["compiled"]) for peer in PEERS if peer in times
        ]:
            leads[name] = min(ratios)
        if {"eager", "torch-eager"} <= times.keys():
            eager[name] = np.median(times["torch-eager"] / times["eager"])
        cells = [racing.cell(times, contender) for contender in contenders]
        cells += [f"{each[name]:.2f}" if name in each else "" for each in (leads, eager)]
        cells.append(", ".join(f"{peaks[x]:.0f}" for x in CONTENDERS[:3] if x in peaks))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"\nGeometric mean of the lead, training: {mean_and_least(leads, TRAINING)}")
    print(f"The same, scientific: {mean_and_least(leads, SCIENTIFIC)}")
    names = [name for name in (*TRAINING, *SCIENTIFIC) if name != "lstm"]
    print(f"Eager against PyTorch's eager, all but lstm: {mean_and_least(eager, names)}")


if __name__ == "__main__":
    main()
