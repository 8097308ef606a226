"""Optimizers, gradient clipping and learning-rate schedules, with PyTorch's defaults."""

from typing import TYPE_CHECKING, NoReturn

from autograd_mini import habits
from autograd_mini.optim.base import Optimizer
from autograd_mini.optim.clipping import clip_grad_norm, clip_grad_value
from autograd_mini.optim.optimizers import SGD, Adam, AdamW, RMSprop
from autograd_mini.optim.schedules import (
    CosineAnnealingLR,
    LambdaLR,
    LinearLR,
    OneCycleLR,
    Schedule,
    SequentialLR,
    StepLR,
)

__all__ = [
    "SGD", "Adam", "AdamW", "CosineAnnealingLR", "LambdaLR", "LinearLR", "OneCycleLR", "Optimizer",
    "RMSprop", "Schedule", "SequentialLR", "StepLR", "clip_grad_norm", "clip_grad_value",
]  # fmt: skip


if not TYPE_CHECKING:

    def __getattr__(name: str) -> NoReturn:
        raise habits.missing(__name__, name)
