"""Tiny data sets and models for the tests of training."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from autograd_mini.data import Dataset, Split

COMMAND = [sys.executable, "-m", "autograd_mini"]
MODEL = '''"""A model for tests."""
import math

import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.training import Recipe

{extra}

def network(image_shape, classes):
    first = nn.Linear(math.prod(image_shape), 8)
    return nn.Sequential(nn.Flatten(), first, {layers}, nn.Linear(8, classes))

recipe = Recipe(
    network=network,
    optimizer=lambda parameters: optim.{optimizer},
    batch_size=16,
    epochs=3,
    {options}
)
'''
# Everything that has a state which resuming could lose.
STATEFUL = {
    "layers": "nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.2)",
    "optimizer": "AdamW(parameters)",
    "options": "augment=nn.RandomShift(1), "
    "schedule=lambda optimizer, steps: optim.OneCycleLR(optimizer, 0.02, steps),",
}


def write_model(
    path, layers="nn.Tanh()", optimizer="SGD(parameters, 0.1, 0.9)", options="", extra=""
):
    path.write_text(
        MODEL.format(layers=layers, optimizer=optimizer, options=options, extra=extra), "utf-8"
    )
    return path


def stripes(count, seed, classes=3, side=6):
    """Noise, with a bright row whose place is the class."""
    labels = np.arange(count) % classes
    images = np.random.default_rng(seed).integers(0, 120, (count, side, side), np.uint8)
    images[np.arange(count), labels] += 130
    return Split(images, labels)


def tiny_dataset(count=50, classes=3, side=6):
    train, test = stripes(count, 0, classes, side), stripes(21, 1, classes, side)
    return Dataset(train, test, tuple(map(str, range(classes))))


def write_npz(path, dataset=None):
    train, test = (dataset := dataset or tiny_dataset()).train, dataset.test
    np.savez(
        path, x_train=train.images, y_train=train.labels, x_test=test.images, y_test=test.labels
    )
    return path


def write_table(path):
    """Red things are sold, unless they are light."""
    noise, lines = np.random.default_rng(0).random(100).round(4), ["noise,=colour,weight,sold"]
    for n in range(100):
        colour, weight = ["red", "<blue>"][n % 4 == 0], [1, 9][n % 3 > 0] + n % 7 / 10
        lines.append(f"{noise[n]},{colour},{weight},{'=yes' if n % 4 and n % 3 else 'no'}")
    path.write_text("\n".join(lines))
    return path


def metrics(folder):
    return json.loads((Path(folder) / "metrics.json").read_text())


def history(folder):
    """All that a run measured, except time."""
    return [epoch | {"seconds": None} for epoch in metrics(folder)["epochs"]]


def weights(folder):
    return load_file(Path(folder) / "model.safetensors")


def assert_same_run(folder, expected):
    assert history(folder) == history(expected)
    first, second = ((Path(f) / "model.safetensors").read_bytes() for f in (folder, expected))
    assert first == second


def start(*command, **environment):
    return subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
    )
