"""Layers, with PyTorch's names, defaults and state-dict keys."""

from typing import TYPE_CHECKING, NoReturn

from autograd_mini import habits
from autograd_mini.nn import init
from autograd_mini.nn.attention import MultiheadAttention
from autograd_mini.nn.augment import RandomHorizontalFlip, RandomShift, RandomWarp
from autograd_mini.nn.layers import (
    ELU,
    GELU,
    AvgPool2d,
    Conv1d,
    Conv2d,
    Dropout,
    Embedding,
    Flatten,
    Identity,
    LeakyReLU,
    Linear,
    LogSoftmax,
    MaxPool2d,
    ReLU,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Tanh,
    Unflatten,
)
from autograd_mini.nn.module import Module, ModuleDict, ModuleList, Parameter, Sequential
from autograd_mini.nn.normalization import BatchNorm1d, BatchNorm2d, GroupNorm, LayerNorm, RMSNorm
from autograd_mini.nn.recurrent import GRU, LSTM, RNN
from autograd_mini.nn.resizing import AdaptiveAvgPool2d, ConvTranspose2d, Upsample

__all__ = [
    "ELU", "GELU", "GRU", "LSTM", "RNN", "AdaptiveAvgPool2d", "AvgPool2d", "BatchNorm1d",
    "BatchNorm2d", "Conv1d", "Conv2d", "ConvTranspose2d", "Dropout", "Embedding", "Flatten",
    "GroupNorm", "Identity", "LayerNorm", "LeakyReLU", "Linear", "LogSoftmax", "MaxPool2d",
    "Module", "ModuleDict", "ModuleList", "MultiheadAttention", "Parameter", "RMSNorm",
    "RandomHorizontalFlip", "RandomShift", "RandomWarp", "ReLU", "Sequential", "SiLU", "Sigmoid",
    "Softmax", "Softplus", "Tanh", "Unflatten", "Upsample", "init",
]  # fmt: skip


if not TYPE_CHECKING:

    def __getattr__(name: str) -> NoReturn:
        raise habits.missing(__name__, name)
