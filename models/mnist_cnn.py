"""Three convolutions and a hidden layer, trained on randomly warped digits."""

import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.training import Recipe


def network(image_shape: tuple[int, ...], classes: int) -> nn.Module:
    channels, *sides = image_shape
    height, width = (((side - 4) // 2 - 2) // 2 - 2 for side in sides)
    return nn.Sequential(
        # Pooling comes first, which leaves batch norm and ReLU a quarter of the work.
        *(nn.Conv2d(channels, 32, 5, bias=False), nn.MaxPool2d(2), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.Conv2d(32, 64, 3, bias=False), nn.MaxPool2d(2), nn.BatchNorm2d(64), nn.ReLU()),
        *(nn.Conv2d(64, 96, 3, bias=False), nn.BatchNorm2d(96), nn.ReLU()),
        nn.Flatten(),
        *(nn.Linear(96 * height * width, 128, bias=False), nn.BatchNorm1d(128), nn.ReLU()),
        nn.Linear(128, classes),
    )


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
