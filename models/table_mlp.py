"""One hidden layer with dropout, for the rows of a table."""

from autograd_mini import nn, optim
from autograd_mini.training import Recipe


def network(row_shape: tuple[int, ...], classes: int) -> nn.Module:
    (features,) = row_shape
    return nn.Sequential(
        nn.Linear(features, 64), nn.ReLU(), nn.Dropout(0.3), nn.Linear(64, classes)
    )


recipe = Recipe(
    table=True,
    network=network,
    optimizer=lambda parameters: optim.AdamW(parameters, weight_decay=0.1),
    schedule=lambda optimizer, steps: optim.OneCycleLR(optimizer, 0.005, steps),
    batch_size=32,
    epochs=100,
)
