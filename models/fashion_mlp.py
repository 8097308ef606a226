"""Two hidden layers with batch norm, trained on images shifted by a pixel."""

import math

import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.training import Recipe


def network(image_shape: tuple[int, ...], classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Flatten(),
        *(nn.Linear(math.prod(image_shape), 512, bias=False), nn.BatchNorm1d(512), nn.ReLU()),
        *(nn.Linear(512, 256, bias=False), nn.BatchNorm1d(256), nn.ReLU()),
        nn.Linear(256, classes),
    )


recipe = Recipe(
    dataset="fashion-mnist",
    network=network,
    loss=lambda scores, labels: am.cross_entropy(scores, labels, label_smoothing=0.1),
    optimizer=lambda parameters: optim.AdamW(parameters, weight_decay=0.02),
    schedule=lambda optimizer, steps: optim.OneCycleLR(optimizer, 0.005, steps),
    augment=nn.RandomShift(1),
    batch_size=256,
    epochs=40,
)
