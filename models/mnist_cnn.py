"""Three convolutions and a hidden layer, trained on randomly warped digits."""

import numpy as np

import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.training import Recipe


def network(image_shape: tuple[int, ...], classes: int) -> nn.Module:
    padding = "valid" if min(image_shape[1:]) >= 20 else "same"  # small images would run out

    def convolution(before: int, after: int, size: int, *pooling: nn.Module) -> list[nn.Module]:
        layer = nn.Conv2d(before, after, size, padding=padding, bias=False)
        return [layer, *pooling, nn.BatchNorm2d(after), nn.ReLU()]

    features = nn.Sequential(
        *convolution(image_shape[0], 32, 5, nn.MaxPool2d(2)),
        *convolution(32, 64, 3, nn.MaxPool2d(2)),
        *convolution(64, 96, 3),
        nn.Flatten(),
    )
    count = features.eval()(np.zeros((1, *image_shape), np.float32)).size
    hidden = nn.Linear(count, 128, bias=False), nn.BatchNorm1d(128), nn.ReLU()
    return nn.Sequential(*features.train(), *hidden, nn.Linear(128, classes))


recipe = Recipe(
    dataset="mnist",
    network=network,
    loss=lambda scores, labels: am.cross_entropy(scores, labels, label_smoothing=0.1),
    optimizer=lambda parameters: optim.AdamW(parameters, weight_decay=0.05),
    schedule=lambda optimizer, steps: optim.OneCycleLR(optimizer, 0.005, steps),
    augment=nn.RandomWarp(0.15, pixels=2),
    batch_size=128,
    epochs=16,
)
