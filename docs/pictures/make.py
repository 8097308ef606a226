"""Regenerate the pictures in this folder: `python docs/pictures/make.py`."""

from pathlib import Path

import numpy as np

import autograd_mini as am
from autograd_mini import nn


def scalar():
    x1, x2 = am.Tensor(2.0, True, name="x1"), am.Tensor(0.5, True, name="x2")
    w1, w2 = nn.Parameter(-1.5, name="w1"), nn.Parameter(1.0, name="w2")
    b = nn.Parameter(3.0, name="b")
    y = np.tanh(x1 * w1 + x2 * w2 + b)
    y.name = "y"
    y.backward()
    return am.draw(y)


def loss_of(model, *shape, from_images=False):
    """A classifier's loss on 32 random images, after backward."""
    random = np.random.default_rng(0)
    images = am.Tensor(random.random((32, *shape), np.float32), from_images, name="images")
    labels = am.Tensor(random.integers(10, size=32), name="labels")
    loss = am.nll_loss(model(images), labels)
    loss.backward()
    return loss


def perceptron(width, activation):
    layers = nn.Flatten(), nn.Linear(784, width), activation, nn.Linear(width, 10), nn.LogSoftmax()
    return am.draw(loss_of(nn.Sequential(*layers), 28, 28))


def mnist_relu():
    return perceptron(100, nn.ReLU())


def fashion_sigmoid():
    return perceptron(128, nn.Sigmoid())


def cnn():
    model = nn.Sequential(
        nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(), nn.Dropout(0.25), nn.Linear(8 * 13 * 13, 10), nn.LogSoftmax(),
    )  # fmt: skip
    return am.draw(loss_of(model, 1, 28, 28, from_images=True), direction="TB", depth=1)


def vanishing():
    hidden = [layer for _ in range(20) for layer in (nn.Linear(64, 64), nn.Sigmoid())]
    model = nn.Sequential(*hidden, nn.Linear(64, 10), nn.LogSoftmax())
    return am.draw(loss_of(model, 64))


def rnn():
    random = np.random.default_rng(0)
    weight = nn.Parameter(random.normal(size=(32, 32)) / 6, name="W")
    state = am.Tensor(np.zeros((8, 32)), name="h0")
    for step in range(1, 201):
        x = am.Tensor(random.normal(size=(8, 32)) / 4, name=f"x{step}")
        state = np.tanh(state @ weight + x)
        state.name = f"h{step}"
    loss = state.sum()
    loss.backward()
    return am.draw(loss)


def nan():
    w = nn.Parameter([1.0, 2.0], name="w")
    centre = am.Tensor([1.0, 2.0], name="centre")
    distance = np.sqrt(np.square(w - centre).sum())
    distance.backward()
    return am.draw(distance)


def derivative():
    x = am.Tensor(0.5, requires_grad=True, name="x")
    slope = am.grad(lambda x: np.sin(x * x))(x)
    slope.name = "slope"
    return am.draw(slope)


PICTURES = (scalar, mnist_relu, fashion_sigmoid, cnn, vanishing, rnn, nan, derivative)

if __name__ == "__main__":
    for picture in PICTURES:
        am.manual_seed(0)
        picture().save(Path(__file__).with_name(f"{picture.__name__}.svg"))
