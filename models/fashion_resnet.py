"""A stem, then twice a pooled convolution and a residual block; trained on shifted images."""

from numpy.typing import ArrayLike

import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.training import Recipe


def convolution(before: int, after: int, *pooling: nn.Module) -> list[nn.Module]:
    layer = nn.Conv2d(before, after, 3, padding=1, bias=False)
    return [layer, *pooling, nn.BatchNorm2d(after), nn.SiLU()]


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        self.body = nn.Sequential(
            *convolution(channels, channels), *convolution(channels, channels)
        )

    def forward(self, x: ArrayLike) -> am.Tensor:
        change: am.Tensor = self.body(x)
        return change + x


def network(image_shape: tuple[int, ...], classes: int) -> nn.Module:
    channels, height, width = image_shape
    features = 64 * (height // 4) * (width // 4)
    return nn.Sequential(
        *convolution(channels, 16),
        *(*convolution(16, 32, nn.MaxPool2d(2)), Residual(32)),
        *(*convolution(32, 64, nn.MaxPool2d(2)), Residual(64)),
        nn.Flatten(),
        nn.Dropout(0.25),
        *(nn.Linear(features, 128, bias=False), nn.BatchNorm1d(128), nn.SiLU()),
        nn.Linear(128, classes),
    )


recipe = Recipe(
    dataset="fashion-mnist",
    network=network,
    loss=lambda scores, labels: am.cross_entropy(scores, labels, label_smoothing=0.1),
    optimizer=lambda parameters: optim.AdamW(parameters, weight_decay=0.05),
    schedule=lambda optimizer, steps: optim.OneCycleLR(optimizer, 0.004, steps, pct_start=0.2),
    augment=nn.RandomShift(1),
    batch_size=128,
    epochs=22,
)
