"""One hidden layer of 128 sigmoids, trained by SGD with dampened momentum."""

import math

import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.nn.init import positive_uniform, zeros
from autograd_mini.training import Recipe


def network(image_shape: tuple[int, ...], classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(image_shape), 128, weight_init=positive_uniform, bias_init=zeros),
        nn.Sigmoid(),
        nn.Linear(128, classes, weight_init=positive_uniform, bias_init=zeros),
        nn.LogSoftmax(),
    )


recipe = Recipe(
    dataset="fashion-mnist",
    network=network,
    loss=am.nll_loss,
    optimizer=lambda parameters: optim.SGD(parameters, lr=0.1, momentum=0.9, dampening=0.9),
    batch_size=200,
    epochs=500,
)
