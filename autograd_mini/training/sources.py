"""The data of a run: finding it, and describing it."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from autograd_mini import data
from autograd_mini.data.columns import Column, Schema
from autograd_mini.disk import PathLike

from . import mpi
from .inputs import on_full_scale, pixel_scale
from .recipe import Recipe
from .record import DataInfo, RunError, Source

HANDWRITING_FILL = 0.8  # MNIST's digits span 0.71 of their frame, and Fashion-MNIST's objects all
FASHION_NOTE = "The classes take Fashion-MNIST's names; --class-names sets others."


def source_of(
    given: PathLike | data.Dataset | Source | None,
    test_path: PathLike | None = None,
    label_column: str | None = None,
    image_size: int | None = None,
) -> Source:
    if isinstance(given, str | os.PathLike):
        test = None if test_path is None else os.path.abspath(test_path)
        return Source("files", os.path.abspath(given), test, label_column, image_size)
    if test_path is not None or image_size is not None:
        raise RunError(
            f"{'--test-data' if test_path else '--image-size'} needs --data PATH beside it"
        )
    if isinstance(given, data.Dataset):
        return Source("python")
    if not isinstance(given, Source | None):
        raise RunError("give a path, or arrays as a data.Dataset of two data.Split(images, labels)")
    return given or Source("download")


def load(source: Source, recipe: Recipe, verbatim: bool = False) -> data.Dataset:
    """The data that `source` points to, read as the recipe takes it."""
    if source.kind == "sample":
        return fit_for(recipe, data.load_sample())
    if source.path is None:
        cause = "the run got its data from Python" if source.kind == "python" else "no data set"
        raise RunError(f"{cause}; give the data with --data PATH")
    files, label = (source.path, source.test_path), source.label_column
    if recipe.table:
        return data.load_table(*files, label_column=label)
    return data.load_dataset(
        *files, label_column=label, image_size=source.image_size, verbatim=verbatim
    )


def downloaded(source: Source, recipe: Recipe, among_ranks: bool = False) -> Source:
    """The source, with its path in this machine's cache if it is one to download."""
    if source.kind != "download" or recipe.dataset is None:
        return source
    if among_ranks:  # the others wait, and then find it in the cache
        mpi.broadcast(data.download(recipe.dataset) if mpi.rank() == 0 else None)
    return replace(source, path=str(data.download(recipe.dataset)))


def fit_for(recipe: Recipe, dataset: data.Dataset) -> data.Dataset:
    """For a recipe that takes a table, plain arrays are columns of numbers."""
    if dataset.schema and not recipe.table:
        raise RunError("this model takes images; for a table, train table_mlp or set `table=True`")
    if dataset.schema or not recipe.table:
        return dataset
    rows = dataset.train.images.reshape(len(dataset.train), -1)
    columns = [Column.of_numbers(f"column {n + 1}", values) for n, values in enumerate(rows.T)]
    label = Column(f"column {len(columns) + 1}", list(dataset.class_names))
    return replace(dataset, schema=Schema(columns, label, len(columns) + 1))


def checksum(dataset: data.Dataset) -> int:
    total = 0
    for split in (dataset.train, dataset.test):
        for array in (split.images, split.labels):
            total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return total


def describe(dataset: data.Dataset, source: Source, recipe: Recipe) -> DataInfo:
    """What a run keeps of `dataset`."""
    images, notes, names = dataset.train.images, list(dataset.notes), dataset.class_names
    fill, scale = None, 255
    if not dataset.schema:
        scale = pixel_scale(images)
        fill = data.frame_fill(on_full_scale(images, scale))
    if scale != 255:
        notes.append(f"The pixels run from 0 to {scale}, so that counts as white.")
    if recipe.dataset == "fashion-mnist" and _could_be_fashion(dataset, fill):
        names = data.CLASS_NAMES[recipe.dataset]
        notes += [FASHION_NOTE] * (source.kind != "download")
    return DataInfo(
        source=source,
        checksum=checksum(dataset),
        image_shape=list(dataset.image_shape),
        class_names=list(names),
        fill=None if dataset.are_pictures else fill,
        overlap=dataset.overlap(),
        train_images=len(dataset.train),
        test_images=len(dataset.test),
        notes=notes,
        label_names=list(dataset.class_names),
        scale=scale,
        are_pictures=dataset.are_pictures,
        schema=dataset.schema,
    )


def renamed(info: DataInfo, names: Sequence[str]) -> DataInfo:
    if len(names) != len(info.class_names):
        raise RunError(f"--class-names lists {len(names)} for {len(info.class_names)} classes")
    return replace(
        info, class_names=list(names), notes=[n for n in info.notes if n != FASHION_NOTE]
    )


def _could_be_fashion(dataset: data.Dataset, fill: float | None) -> bool:
    ten_numbers = dataset.class_names == data.CLASS_NAMES["mnist"]
    return ten_numbers and dataset.image_shape == (28, 28) and (fill or 1) > HANDWRITING_FILL
