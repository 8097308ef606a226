"""From a path in any known form to a checked data set, or to images for a trained model."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .arrays import Array, Contents, as_images, as_labels
from .csv_columns import LabelColumn, read_csv_contents
from .dataset import Dataset, Split
from .downloads import CLASS_NAMES
from .files import FilePath, fault, kind_of
from .folders import Found, find_files, idx_beside
from .idx import read_idx
from .npz import read_npz
from .pictures import MNIST_FILL, read_picture

HELD_OUT = 0.1


def load_dataset(
    path: FilePath, test_path: FilePath | None = None, *, label_column: LabelColumn = None
) -> Dataset:
    """Training and test data from a folder or file of IDX, CSV or npz.

    Without labelled test data a tenth is held out, the same each time, and `notes` says so.
    """
    train_file, test_file, notes = _locate(Path(path), with_test=test_path is None)
    if train_file is None:
        raise fault(path, f"holds test data ({test_file}) but no training data")
    parts = _read(train_file, label_column)
    contents = parts.get("train") or parts.get("all") or parts["test"]
    train = _labelled(contents, train_file)
    names = _class_names(train.labels, contents, train_file, notes)
    shape = train.images.shape[1:]

    if test_path is not None:
        test_file = _test_file(Path(test_path))
    tests = parts.get("test") if "train" in parts else None
    if test_file is not None:
        tests = _read_test_part(test_file, label_column, shape)
    source = test_file or train_file

    if tests is not None and (tests.labels is not None or test_path is not None):
        if contents.names and tests.labels is not None and not tests.names:
            raise fault(source, "has class numbers, but the training data has class names")
        test = _labelled(_conform(tests, source, shape, names), source)
    else:
        train, test = train.hold_out(HELD_OUT, seed=0)
        reason = "There is no test data" if tests is None else f"{source} has no test labels"
        total = len(train) + len(test)
        notes.append(f"{reason}, so {len(test):,} of the {total:,} images are held out to test on.")
    return Dataset(train, test, names, notes)


def load_images(
    path: FilePath,
    image_shape: Sequence[int],
    *,
    label_column: LabelColumn = None,
    class_names: Sequence[str] | None = None,
    fill: float | None = MNIST_FILL,
) -> tuple[Array, Array | None]:
    """Images of `image_shape` for a trained model, and their labels if the file has any.

    A folder or archive gives its test part. With `class_names`, labels are checked against
    them; labels that are words need them. A picture's subject is cut out and scaled to span
    `fill` of the frame (see `frame_fill`); with None the whole picture is only resized.
    """
    file, shape = _test_file(Path(path)), tuple(image_shape)
    if kind_of(file) == "picture":
        return read_picture(file, shape, fill)[None], None
    contents = _read_test_part(file, label_column, shape)
    contents = _conform(contents, file, shape, class_names)
    return contents.images, contents.labels


def load_sample() -> Dataset:
    """The part of Fashion-MNIST that ships in the package: 400 + 100 images of each class."""
    sample = load_dataset(Path(__file__).with_name("fashion_mnist_sample.npz"))
    sizes = f"{len(sample.train):,} training and {len(sample.test):,} test images"
    note = f"This is a sample of Fashion-MNIST (Zalando SE, MIT licence): {sizes}."
    return Dataset(sample.train, sample.test, CLASS_NAMES["fashion-mnist"], [note])


def _locate(path: Path, with_test: bool) -> Found:
    if os.path.isdir(path):
        return find_files(path)
    test = idx_beside(path, "images", "test") if with_test and kind_of(path) == "idx" else None
    if test is None or test == idx_beside(path, "images"):
        return Found(path, None, [])
    return Found(path, test, [f"The test data is {test}, found beside the training data."])


def _test_file(path: Path) -> Path:
    if not os.path.isdir(path):
        return path
    found = find_files(path)
    return found.test or found.train or path


def _read(
    file: Path, label_column: LabelColumn, pixel_count: int | None = None
) -> dict[str, Contents]:
    """The parts that a file holds: "train" and "test", or just "all"."""
    match kind_of(file):
        case "npz":
            return read_npz(file)
        case "csv":
            return {"all": read_csv_contents(file, label_column, pixel_count)}
        case "idx":
            images = as_images(read_idx(file), file)
            beside = idx_beside(file, "labels")
            labels = as_labels(read_idx(beside), len(images), beside) if beside else None
            return {"all": Contents(images, labels)}
        case "picture":
            raise fault(file, "is one picture, not a data set; give IDX, CSV or npz")


def _read_test_part(file: Path, label_column: LabelColumn, shape: tuple[int, ...]) -> Contents:
    parts = _read(file, label_column, math.prod(shape))
    return parts.get("test") or parts.get("all") or parts["train"]


def _labelled(contents: Contents, file: Path) -> Split:
    if contents.labels is None:
        remedy = {
            "csv": "name their column with --label-column",
            "idx": "put the labels file beside it, named alike with 'labels' for 'images'",
        }.get(kind_of(file), "add y_train and y_test, or labels, to the archive")
        raise fault(file, f"has images but no labels; {remedy}")
    return Split(contents.images, contents.labels)


def _class_names(
    labels: Array, contents: Contents, file: Path, notes: list[str]
) -> tuple[str, ...]:
    counts = np.bincount(labels)
    used, unused = np.flatnonzero(counts), np.flatnonzero(counts == 0)
    if len(used) < 2:
        cause = "all images have the same label, but training needs two classes"
        raise fault(file, f"{cause}; for a CSV file, check --label-column")
    if len(unused) > len(used) + 10:  # a stray value, and not a few classes left out
        cause = f"label {used[-1]} is out of range for {len(used)} classes; number them from 0"
        raise fault(file, f"{contents.place(int(labels.argmax()))}: {cause}")
    if len(unused):
        listed = ", ".join(map(str, unused))
        notes.append(f"The labels run up to {used[-1]}, but no training image has {listed}.")
    return contents.names or tuple(map(str, range(len(counts))))


def _conform(
    contents: Contents, file: Path, shape: tuple[int, ...], classes: Sequence[str] | None
) -> Contents:
    """Hold a file to the image shape and the classes of the training data."""
    images, labels, names, place = contents
    found = images.shape[1:]
    # A CSV row does not say its shape, so there only the number of pixels must agree.
    any_shape = len(found) == 1 or len(shape) == 1 or kind_of(file) == "csv"
    if found != shape and not (any_shape and math.prod(found) == math.prod(shape)):
        sizes = [" x ".join(map(str, sides)) for sides in (found, shape)]
        raise fault(file, f"has images of {sizes[0]} pixels, but the training data has {sizes[1]}")
    images = images.reshape(-1, *shape)
    if labels is None or classes is None:
        return Contents(images, None if names else labels)

    numbers = labels
    if names:
        known = {name: number for number, name in enumerate(classes)}
        numbers = np.array([known.get(name, len(classes)) for name in names], np.int64)[labels]
    if (beyond := numbers >= len(classes)).any():
        row = int(beyond.argmax())
        label = repr(names[labels[row]][:40]) if names else labels[row]
        cause = f"label {label} is not among the {len(classes)} classes of the training data"
        raise fault(file, f"{place(row)}: {cause}")
    return Contents(images, numbers)
