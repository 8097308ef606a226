"""Augmentation as layers: they vary each image while training, and do nothing after `eval()`."""

import numpy as np
from numpy.typing import ArrayLike

from autograd_mini.core.arrays import Value
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.nn.module import Module
from autograd_mini.ops.neural.random import rand
from autograd_mini.ops.neural.windows import windows_of


def as_images(layer: Module, x: ArrayLike) -> Tensor:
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

    def forward(self, x: ArrayLike) -> Tensor:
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

    def forward(self, x: ArrayLike) -> Tensor:
        images: Value = as_images(self, x)
        if self.training:
            chosen: Value = rand(len(images), *[1] * (images.ndim - 1)) < self.p
            images = np.where(chosen, images[..., ::-1], images)
        return as_tensor(images)


class RandomWarp(Module):
    """Rotate, stretch, shear and move each image a little, by one random affine map.

    Each entry of the map's matrix differs from the identity's by up to `strength`, and the image
    moves by up to `pixels`. Values between pixels are interpolated.
    """

    def __init__(self, strength: float, pixels: float = 0.0) -> None:
        self.strength, self.pixels = strength, pixels

    def forward(self, x: ArrayLike) -> Tensor:
        images = as_images(self, x)
        if not self.training:
            return images
        planes: Value = images if images.ndim == 4 else images[:, None]
        count, channels, height, width = planes.shape
        noise = rand(2, 3, count, 1, 1, 1) * 2 - 1
        grid = np.indices((height, width), np.float32, sparse=True)
        down, across = grid[0] - (height - 1) / 2, grid[1] - (width - 1) / 2
        corners, shares = [], []
        for axis, size in enumerate((height, width)):
            warp = self.strength * (noise[axis, 0] * down + noise[axis, 1] * across)
            source = (warp + self.pixels * noise[axis, 2] + grid[axis] + 1).clip(0, size + 1)
            corners.append(np.floor(source))
            shares.append(source - corners[-1])
        flat = np.pad(planes, [(0, 0), (0, 0), (1, 2), (1, 2)]).ravel()
        line = width + 3
        starts = np.arange(count * channels).reshape(count, channels, 1, 1) * (height + 3) * line
        at = (corners[0] * line + corners[1]).astype(np.int32) + starts

        def blend(first: Value, second: Value, share: Value) -> Value:
            return first + (second - first) * share

        upper, lower = (blend(flat[at + n], flat[at + n + 1], shares[1]) for n in (0, line))
        return as_tensor(blend(upper, lower, shares[0])).reshape(images.shape)
