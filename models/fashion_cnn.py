"""Three padded convolutions, dropout and a hidden layer."""

import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.training import Recipe


def convolution(before: int, after: int, *pooling: nn.Module) -> list[nn.Module]:
    layer = nn.Conv2d(before, after, 3, padding=1, bias=False)
    return [layer, *pooling, nn.BatchNorm2d(after), nn.ReLU()]


def network(image_shape: tuple[int, ...], classes: int) -> nn.Module:
    channels, height, width = image_shape
    features = 64 * (height // 4) * (width // 4)
    return nn.Sequential(
        *convolution(channels, 16, nn.MaxPool2d(2)),
        *convolution(16, 32),
        *convolution(32, 64, nn.MaxPool2d(2)),
        nn.Flatten(),
        nn.Dropout(0.25),
        *(nn.Linear(features, 128, bias=False), nn.BatchNorm1d(128), nn.ReLU()),
        nn.Linear(128, classes),
    )


recipe = Recipe(
    dataset="fashion-mnist",
    network=network,
    loss=lambda scores, labels: am.cross_entropy(scores, labels, label_smoothing=0.1),
    optimizer=lambda parameters: optim.AdamW(parameters, weight_decay=0.1),
    schedule=lambda optimizer, steps: optim.OneCycleLR(optimizer, 0.008, steps),
    batch_size=128,
    epochs=12,
)
