"""A first minute with the package: check a network's gradients, train it, and draw it."""

import timeit
from pathlib import Path
from typing import Any

import numpy as np

from autograd_mini import compiler
from autograd_mini.data import Split, load_sample

from .console import display, say, show_result
from .folder import REPORT
from .loop import train
from .metrics import check_gradients
from .record import Source
from .run import Run
from .trainer import Trainer

MODEL, EPOCHS = "fashion_sigmoid", 150


def step_seconds(run: Run, split: Split, compile: Any) -> float:
    step = Trainer(run.model.recipe, run.record, split, compile).step
    rows = np.random.default_rng(0).permutation(len(split))[: run.record.settings.batch_size]
    return min(timeit.repeat(lambda: step(rows), number=50, repeat=5)) / 50


def demo(folder: Path) -> None:
    say("1. Training, on the sample that ships in the package")
    with display(most_lines=10) as watcher:
        run = train(MODEL, Source("sample"), out=folder, epochs=EPOCHS, watcher=watcher)
    show_result(run)
    sample = load_sample()
    if run.record.compiled:
        fast, slow = (step_seconds(run, sample.train, way) for way in (compiler.compile, None))
        say(f"A step takes {fast * 1e6:,.0f} µs compiled, and {slow * 1e6:,.0f} µs eagerly.")
    else:
        say('The `fast` extra compiles the step: pip install ".[fast]"')

    say()
    say("2. Checking its gradients against finite differences")
    print(check_gradients(run.model.recipe, run.network, sample.train))

    drawing = run.draw(sample.test)
    drawing.save(folder / "graph.svg")
    drawing.save(folder / "graph.html")
    (folder / "curves.png").write_bytes(run.curves("png"))
    say()
    say("3. Pictures to open")
    for name, content in {
        "graph.svg": "the graph, with the gradients that flow through it",
        "graph.html": "the same, to click on and step through",
        "curves.png": "loss, accuracy and gradient norms by epoch",
        REPORT: "all that, and the mistakes and the weights",
    }.items():
        say(f"{folder / name!s:{len(str(folder)) + 14}}{content}")
    say()
    say(f"For the full data set: autograd-mini train {MODEL}")
