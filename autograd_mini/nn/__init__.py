"""Layers, with PyTorch's names, defaults and state-dict keys."""

from autograd_mini.nn import init
from autograd_mini.nn.augment import RandomHorizontalFlip, RandomShift, RandomWarp
from autograd_mini.nn.layers import (
    GELU,
    AvgPool2d,
    Conv2d,
    Dropout,
    Embedding,
    Flatten,
    LeakyReLU,
    Linear,
    LogSoftmax,
    MaxPool2d,
    ReLU,
    Sigmoid,
    Softmax,
    Softplus,
    Tanh,
)
from autograd_mini.nn.module import Module, Parameter, Sequential
from autograd_mini.nn.normalization import BatchNorm1d, BatchNorm2d, LayerNorm

__all__ = [
    "GELU", "AvgPool2d", "BatchNorm1d", "BatchNorm2d", "Conv2d", "Dropout", "Embedding", "Flatten",
    "LayerNorm", "LeakyReLU", "Linear", "LogSoftmax", "MaxPool2d", "Module", "Parameter",
    "RandomHorizontalFlip", "RandomShift", "RandomWarp", "ReLU", "Sequential", "Sigmoid",
    "Softmax", "Softplus", "Tanh", "init",
]  # fmt: skip
