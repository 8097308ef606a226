"""From data as it was read to a network's inputs: the pixels' scale, a table's encoding, axes."""

import math
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Array
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.data import Split, columns, scaled
from autograd_mini.data.arrays import as_pixels

from .record import DataInfo, RunError

BRIGHTEST_SMALL_SCALE = 100  # such as 16, 63 or per cent; anything brighter counts to 255


def pixel_scale(images: Array) -> int:
    """The pixel value that stands for white in these training images."""
    brightest = _brightest(images)
    return brightest if 0 < brightest <= BRIGHTEST_SMALL_SCALE else 255


def on_full_scale(images: Array, scale: int) -> Array:
    """Bytes with white at 255, or float32 with white at 1."""
    pixels = as_pixels(images, "the array").reshape(images.shape)
    return pixels if scale == 255 else scaled(pixels) * np.float32(255 / scale)


def _brightest(images: Array) -> int:
    return math.ceil(round(255 * float(scaled(on_full_scale(images, 255).max())), 3))


def encoded(info: DataInfo, samples: Array) -> Array:
    """A table's rows as a float32 matrix, or images with at least three axes on the full scale."""
    if info.schema:
        return columns.encoded(info.schema.columns, samples)
    if not (info.verbatim or info.are_pictures):
        _check_scale(samples, info.scale)
    images = samples if info.verbatim else on_full_scale(samples, info.scale)
    return images[:, None] if images.ndim == 2 else images


def encoded_split(info: DataInfo, split: Split) -> Split:
    return Split(encoded(info, split.images), split.labels)


def _check_scale(images: Array, scale: int) -> None:
    brightest = _brightest(images)
    are_dim = 0 < 4 * brightest < scale and len(images) >= 10  # a few may just be dark
    if brightest > 2 * scale or are_dim:
        cause = f"these pixels reach {brightest} of 255, but the training data's reach {scale}"
        raise RunError(f"{cause}; give them on the same scale")


def as_inputs(batch: Array | Tensor) -> Tensor:
    """An encoded batch as float32; images in [0, 1], and as (batch, channels, height, width)."""
    inputs: Any = as_tensor(batch).astype(np.float32)
    if batch.dtype.kind in "iu":
        inputs = inputs / 255
    if inputs.ndim > 4:
        raise RunError(f"an image has at most three axes, but these have {batch.shape[1:]}")
    if inputs.ndim == 3:
        return as_tensor(inputs.reshape((len(inputs), 1, *inputs.shape[1:])))
    channels_last = inputs.ndim == 4 and inputs.shape[3] <= 4 < inputs.shape[1]
    return as_tensor(inputs.transpose(0, 3, 1, 2) if channels_last else inputs)


def input_shape(info: DataInfo) -> tuple[int, ...]:
    """(channels, height, width) for images, and (features,) for a table."""
    return as_inputs(encoded(info, np.zeros((1, *info.image_shape), np.uint8))).shape[1:]
