"""Initializers: functions from a weight's shape, (outputs, inputs, ...), to its first values."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from autograd_mini import habits
from autograd_mini.core.arrays import Array
from autograd_mini.ops.neural.random import generator

Shape = tuple[int, ...]
Initializer = Callable[[Shape], Array]


def fan_in(shape: Shape) -> int:
    return max(math.prod(shape[1:]), 1)


def fan_mean(shape: Shape) -> float:
    return (fan_in(shape) + shape[0] * math.prod(shape[2:])) / 2


def uniform(shape: Shape, bound: float) -> Array:
    return generator().uniform(-bound, bound, shape)


def zeros(shape: Shape) -> Array:
    return np.zeros(shape)


def normal(shape: Shape) -> Array:
    """N(0, 1)."""
    return generator().standard_normal(shape)


def fan_in_uniform(shape: Shape) -> Array:
    """Uniform on ±1/√fan_in, which is PyTorch's default."""
    return uniform(shape, 1 / math.sqrt(fan_in(shape)))


def positive_uniform(shape: Shape) -> Array:
    """Uniform on [0, 1), divided by √fan_in."""
    return generator().random(shape) / math.sqrt(fan_in(shape))


def he_normal(shape: Shape) -> Array:
    """N(0, 2/fan_in), for ReLU."""
    return normal(shape) * math.sqrt(2 / fan_in(shape))


def he_uniform(shape: Shape) -> Array:
    """Uniform with variance 2/fan_in, for ReLU."""
    return uniform(shape, math.sqrt(6 / fan_in(shape)))


def xavier_normal(shape: Shape) -> Array:
    """N(0, 2/(fan_in + fan_out)), for tanh and sigmoid."""
    return normal(shape) / math.sqrt(fan_mean(shape))


def xavier_uniform(shape: Shape) -> Array:
    """Uniform with variance 2/(fan_in + fan_out), for tanh and sigmoid."""
    return uniform(shape, math.sqrt(3 / fan_mean(shape)))


if not TYPE_CHECKING:

    def __getattr__(name: str) -> NoReturn:
        raise habits.missing(__name__, name)
