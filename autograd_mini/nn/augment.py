"""Augmentation as layers: they vary each image while training, and do nothing after `eval()`."""

from typing import Any

import numpy as np

from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.nn.module import Module
from autograd_mini.ops.convolution import windows_of
from autograd_mini.ops.random import rand


def as_images(layer: Module, x: Any) -> Tensor:
    images = as_tensor(x)
    if images.ndim not in (3, 4):
        raise ValueError(
            f"{type(layer).__name__} takes (batch, height, width) or (batch, channels, height, "
            f"width), not shape {images.shape}"
        )
    return images


class RandomShift(Module):
    """Move each image by up to `pixels` along each axis, filling with zeros."""

    def __init__(self, pixels: int) -> None:
        self.pixels = pixels

    def forward(self, x: Any) -> Tensor:
        images = as_images(self, x)
        if not self.training:
            return images
        planes = images if images.ndim == 4 else images[:, None]
        size = planes.shape[2], planes.shape[3]
        shifted = windows_of("RandomShift", planes, size, 1, self.pixels, 1)
        rows, columns = (rand(2, len(images)) * (2 * self.pixels + 1)).astype(np.int64)
        return as_tensor(shifted[np.arange(len(images)), :, rows, columns]).reshape(images.shape)


class RandomHorizontalFlip(Module):
    """Mirror each image with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        self.p = p

    def forward(self, x: Any) -> Tensor:
        images: Any = as_images(self, x)
        if self.training:
            chosen: Any = rand(len(images), *[1] * (images.ndim - 1)) < self.p
            images = np.where(chosen, images[..., ::-1], images)
        return as_tensor(images)
