"""Optimizers, gradient clipping and learning-rate schedules, with PyTorch's defaults."""

from autograd_mini.optim.clipping import clip_grad_norm, clip_grad_value
from autograd_mini.optim.optimizers import SGD, Adam, AdamW, Optimizer
from autograd_mini.optim.schedules import CosineAnnealingLR, OneCycleLR, Schedule

__all__ = [
    "SGD", "Adam", "AdamW", "CosineAnnealingLR", "OneCycleLR", "Optimizer", "Schedule",
    "clip_grad_norm", "clip_grad_value",
]  # fmt: skip
