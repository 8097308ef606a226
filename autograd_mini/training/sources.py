"""The data of a run: finding it, describing it, and shaping it for a network."""

import os
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd_mini import data
from autograd_mini.core.arrays import Array
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.data.files import FilePath

from .record import DataInfo, RunError, Source

HANDWRITING_FILL = 0.8  # MNIST's digits span 0.71 of their frame, and Fashion-MNIST's objects all


def files(path: FilePath, test_path: FilePath | None, label_column: str | None) -> Source:
    test = None if test_path is None else os.path.abspath(test_path)
    return Source("files", os.path.abspath(path), test, label_column)


def load(source: Source, name: str | None) -> data.Dataset:
    """The data that `source` points to. `name` is the data set to download, if it says so."""
    if source.kind == "sample":
        return data.load_sample()
    if source.kind == "download" and name is not None:
        source.path = str(data.download(name))
    if source.path is None:
        cause = "the run got its data from Python" if source.kind == "python" else "no data set"
        raise RunError(f"{cause}; give the data with --data PATH")
    return data.load_dataset(source.path, source.test_path, label_column=source.label_column)


def checksum(dataset: data.Dataset) -> int:
    total = 0
    for split in (dataset.train, dataset.test):
        for array in (split.images, split.labels):
            total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return total


def describe(
    dataset: data.Dataset, source: Source, name: str | None, class_names: Sequence[str] | None
) -> DataInfo:
    """What a run keeps of `dataset`, for which a recipe expected the data set `name`."""
    fill, notes = data.frame_fill(dataset.train.images), list(dataset.notes)
    names = dataset.class_names
    if class_names is not None:
        if len(class_names) != len(names):
            raise RunError(f"--class-names lists {len(class_names)} for {len(names)} classes")
        names = tuple(class_names)
    elif name == "fashion-mnist" and _could_be_fashion(dataset, fill):
        names = data.CLASS_NAMES[name]
        if source.kind != "download":
            notes.append("The classes take Fashion-MNIST's names; --class-names sets others.")
    return DataInfo(
        source=source,
        checksum=checksum(dataset),
        image_shape=list(dataset.image_shape),
        class_names=list(names),
        fill=fill,
        overlap=dataset.overlap(),
        train_images=len(dataset.train),
        test_images=len(dataset.test),
        notes=notes,
    )


def _could_be_fashion(dataset: data.Dataset, fill: float | None) -> bool:
    ten_numbers = dataset.class_names == data.CLASS_NAMES["mnist"]
    return ten_numbers and dataset.image_shape == (28, 28) and (fill or 1) > HANDWRITING_FILL


def as_inputs(images: Array | Tensor) -> Tensor:
    """Images as a network takes them: float32 in [0, 1], as (batch, channels, height, width)."""
    inputs: Any = as_tensor(images).astype(np.float32)
    if images.dtype.kind in "iu":
        inputs = inputs / 255
    if inputs.ndim > 4:
        raise RunError(f"an image has at most three axes, but these have {images.shape[1:]}")
    if inputs.ndim < 4:
        return as_tensor(inputs.reshape((len(inputs), *(1, 1, *inputs.shape[1:])[-3:])))
    channels_last = inputs.shape[3] <= 4 < inputs.shape[1]
    return as_tensor(inputs.transpose(0, 3, 1, 2) if channels_last else inputs)


def input_shape(image_shape: Sequence[int]) -> tuple[int, ...]:
    """(channels, height, width) of images that lie in their file as `image_shape`."""
    return as_inputs(np.zeros((1, *image_shape), np.uint8)).shape[1:]
