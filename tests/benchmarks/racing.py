"""Each contender lives in a process of its own, and they take turns.

A ratio is the median of the ratios within each round, since a machine's speed drifts.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time

# These hold OpenBLAS to an older processor's kernels.
for variable in (
    () if "AUTOGRAD_MINI_CPU" in os.environ else ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
):
    os.environ.pop(variable, None)

import numpy as np  # noqa: E402

PAUSE = 0.15  # seconds, for the last contender's threads to stop spinning
WARM_UP = 2  # rounds
BEFORE = "-before"  # after a contender's name: ours, from the checkout that --before names


def add_options(parser, contenders):
    parser.add_argument("--against", nargs="*", default=contenders[1:])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--before", help=f"a checkout for compiled{BEFORE} and eager{BEFORE}")
    parser.add_argument("--avx2", action="store_true", help="hold every contender to AVX2")


AVX2 = {
    "AUTOGRAD_MINI_CPU": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    # XLA's YNNPACK takes AVX-512 whatever the first flag says, so the second turns it off.
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type=",
    "ATEN_CPU_CAPABILITY": "avx2",
    # With what it has cached for AVX-512, torch.compile gives NaN here.
    "TORCHINDUCTOR_CACHE_DIR": os.path.join(tempfile.gettempdir(), "torchinductor-avx2"),
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def serve(prepare, contender, before, pipe):
    """`prepare(contender)` gives None, or a function that times a round and a result."""
    if contender.endswith(BEFORE):
        sys.path.insert(0, before)
    prepared = prepare(contender.removesuffix(BEFORE))
    pipe.send(prepared and [prepared[1]])
    while prepared and pipe.recv():
        pipe.send(prepared[0]())
    pipe.send(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def race(prepare, contenders, options):
    """For each contender that takes part: its seconds by round, its result and its peak MB."""
    os.environ.update(AVX2 if options.avx2 else {})
    context, pipes, results = multiprocessing.get_context("spawn"), {}, {}
    for name in contenders:
        pipe, theirs = context.Pipe()
        arguments = prepare, name, options.before, theirs
        context.Process(target=serve, args=arguments, daemon=True).start()
        theirs.close()
        if result := pipe.recv():
            pipes[name], results[name] = pipe, result[0]
        else:
            pipe.recv()
    times = {name: [] for name in pipes}
    for _ in range(options.rounds + WARM_UP):
        for name, pipe in pipes.items():
            time.sleep(PAUSE)
            pipe.send(True)
            times[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(False)
    peaks = {name: pipe.recv() for name, pipe in pipes.items()}
    return {name: np.array(seconds[WARM_UP:]) for name, seconds in times.items()}, results, peaks


def cell(times, name):
    """Microseconds, and in brackets the ratio to the compiled call."""
    if name not in times:
        return ""
    ratio = f" ({np.median(times[name] / times['compiled']):.2f})" * (name != "compiled")
    return f"{np.median(times[name]) * 1e6:,.1f}{ratio}"
