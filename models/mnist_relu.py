"""One hidden layer of 100 ReLUs, trained with Adam on clipped gradients."""

import math

import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.nn.init import he_normal, zeros
from autograd_mini.training import Recipe


def network(image_shape: tuple[int, ...], classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(image_shape), 100, weight_init=he_normal, bias_init=zeros),
        nn.ReLU(),
        nn.Linear(100, classes, weight_init=he_normal, bias_init=zeros),
        nn.LogSoftmax(),
    )


recipe = Recipe(
    dataset="mnist",
    network=network,
    loss=am.nll_loss,
    optimizer=lambda parameters: optim.Adam(parameters, lr=0.001),
    clip=lambda parameters: optim.clip_grad_value(parameters, 5.0),
    batch_size=128,
    epochs=15,
)
