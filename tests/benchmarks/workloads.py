"""The training steps that are timed, described once for every contender."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Workload:
    sizes: tuple  # of the dense layers
    batch: int
    steps: int  # in one timed run
    activation: str = "relu"
    optimizer: str = "adam"  # or "sgd", with momentum and dampening
    clip: float | None = None
    channels: tuple = ()  # of 3x3 convolutions, each with ReLU and 2x2 pooling
    dtype: str = "float32"
    images: str = "fashion-mnist"

    def data(self):
        """Samples and labels: uint8 pixels where the network takes images, else floats."""
        if not self.channels and self.sizes[0] != 784:
            rng = np.random.default_rng(0)
            count = self.batch if self.sizes[0] == 2 else 20_000
            points = rng.standard_normal((count, self.sizes[0])).astype(self.dtype)
            return points, (points @ rng.standard_normal((self.sizes[0], self.sizes[-1]))).argmax(1)
        from autograd_mini.data import load_dataset, load_sample

        if folder := os.environ.get("AUTOGRAD_MINI_TEST_DATA"):
            train = load_dataset(Path(folder, self.images)).train
            images, labels = train.images, train.labels
        else:  # as much memory as the full set takes
            train = load_sample().train
            images, labels = np.tile(train.images, (15, 1, 1)), np.tile(train.labels, 15)
        return images.reshape((-1, 1, 28, 28) if self.channels else (-1, 784)), labels

    def batches(self, count, rng):
        needed = self.steps * self.batch
        order = np.concatenate([rng.permutation(count) for _ in range(needed // count + 1)])
        return order[:needed].reshape(self.steps, self.batch)

    def layers(self, nn, **options):
        """The network, from `autograd_mini.nn` or `torch.nn`."""
        layers = []
        for before, after in itertools.pairwise((1, *self.channels)):
            layers += [nn.Conv2d(before, after, 3, **options), nn.ReLU(), nn.MaxPool2d(2)]
        layers += [nn.Flatten()] if self.channels else []
        for before, after in itertools.pairwise(self.sizes):
            activation = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh}[self.activation]
            layers += [nn.Linear(before, after, **options), activation()]
        return nn.Sequential(*layers[:-1])

    @property
    def flops(self):
        """Of the matrix products, forward and backward. The first layer has no input gradient."""
        products, side = [], 28
        for before, after in itertools.pairwise((1, *self.channels)):
            products.append((side - 2) ** 2 * 9 * before * after)
            side = (side - 2) // 2
        products += [before * after for before, after in itertools.pairwise(self.sizes)]
        return 2 * self.batch * (3 * sum(products) - products[0])


WORKLOADS = {
    "fashion_sigmoid": Workload((784, 128, 10), 200, 300, "sigmoid", "sgd"),
    "mnist_relu": Workload((784, 100, 10), 128, 468, clip=5.0),
    "mnist_relu_on_digits": Workload((784, 100, 10), 128, 468, clip=5.0, images="mnist"),
    "tiny": Workload((2, 16, 16, 2), 100, 2000),
    "odd": Workload((331, 97, 53, 7), 77, 600),
    "deep": Workload((64, 128, 128, 128, 128, 10), 64, 400, "tanh"),
    "medium": Workload((784, 512, 256, 10), 128, 80),
    "wide": Workload((784, 1024, 1024, 10), 256, 20),
    "conv": Workload((1600, 10), 128, 12, channels=(32, 64)),
    "float64": Workload((784, 100, 10), 128, 300, clip=5.0, dtype="float64"),
}
