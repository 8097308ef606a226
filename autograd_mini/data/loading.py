"""From a path in any known form to a checked data set of images, or to images for a model."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from autograd_mini.disk import PathLike

from .arrays import REGRESSION, Array, Contents, Reading, as_images, as_labels
from .csv_images import read_csv_contents
from .csv_text import LabelColumn
from .dataset import Dataset, Split, held_out, held_out_note
from .downloads import CLASS_NAMES
from .files import fault, kind_of
from .folders import Found, file_beside, find_images, images_file_for
from .idx import read_idx
from .npz import read_npz, read_npz_labels
from .picture_folders import read_pictures
from .pictures import MNIST_FILL, frame_fill, read_picture
from .wording import listed, quoted, sides

HELD_OUT = 0.1
_EMNIST = re.compile(r"emnist-(byclass|bymerge|balanced|letters|digits|mnist)-(train|test)")


def load_dataset(
    path: PathLike,
    test_path: PathLike | None = None,
    *,
    label_column: LabelColumn = None,
    image_size: int | None = None,
    verbatim: bool = False,
) -> Dataset:
    """Training and test images from a folder of pictures, or from IDX, CSV or npz.

    Without labelled test data a tenth is held out, the same each time, and `notes` says so.
    `image_size` is the longer side that pictures get. For `verbatim`, see `Reading`.
    """
    reading = Reading(label_column, image_size=image_size, verbatim=verbatim)
    train_file, test_file, notes = _locate(Path(path), with_test=test_path is None)
    if train_file is None:
        raise fault(path, f"holds test data ({test_file}) but no training data")
    parts = _read(train_file, reading)
    contents = parts.get("train") or parts.get("all") or parts["test"]
    train, are_pictures = _labelled(contents, train_file), contents.files is not None
    if image_size is not None and not are_pictures:
        raise fault(path, "is no folder of pictures, and only those take --image-size")
    notes += contents.notes
    names = _class_names(train.labels, contents, train_file, notes, verbatim)
    fill = None if are_pictures else frame_fill(train.images)
    reading = reading._replace(shape=train.images.shape[1:], fill=fill)

    test_file = Path(test_path) if test_path is not None else test_file
    tests = None
    if test_file is not None:
        tests = read_images(test_file, reading, labelled=True)
    elif "train" in parts and "test" in parts:
        tests = _in_shape(parts["test"], train_file, train.images.shape[1:])
    source = test_file or train_file

    if tests is not None and (tests.labels is not None or test_path is not None):
        if contents.names and tests.labels is not None and not tests.names:
            raise fault(source, "has class numbers, but the training data has class names")
        test = _labelled(tests._replace(labels=class_numbers(tests, source, names)), source)
        notes += [note for note in tests.notes if note not in notes]
    else:
        held = held_out(len(train), HELD_OUT, classes=train.labels if are_pictures else None)
        if not held.any():
            raise fault(path, "has too few pictures to hold out some; give --test-data")
        train, test = train.divided(held)
        notes.append(held_out_note(held, tests and source, "images"))
    return Dataset(train, test, names, notes, are_pictures=are_pictures)


def load_images(
    path: PathLike,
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
    reading = Reading(label_column, tuple(image_shape), fill)
    contents = read_images(Path(path), reading, labelled=class_names is not None)
    if class_names is None:
        return contents.images, None if contents.names else contents.labels
    return contents.images, class_numbers(contents, path, class_names)


def load_sample() -> Dataset:
    """The part of Fashion-MNIST that ships in the package: 400 + 100 images of each class."""
    sample = load_dataset(Path(__file__).with_name("fashion_mnist_sample.npz"))
    sizes = f"{len(sample.train):,} training and {len(sample.test):,} test images"
    note = f"This is a sample of Fashion-MNIST (Zalando SE, MIT licence): {sizes}."
    return replace(sample, class_names=CLASS_NAMES["fashion-mnist"], notes=[note])


def read_images(path: Path, reading: Reading, labelled: bool) -> Contents:
    """A file's images or a folder's test part, in the shape that `reading` has."""
    train, test, notes = find_images(path, labelled) if os.path.isdir(path) else (path, None, [])
    file = images_file_for(test or train or path)
    if not os.path.isdir(file) and kind_of(file) == "picture":
        return Contents(read_picture(file, reading.shape, reading.fill)[None], files=[file])
    parts = _read(file, reading, labelled)
    contents = _in_shape(
        parts.get("test") or parts.get("all") or parts["train"], file, reading.shape
    )
    return contents._replace(notes=(*notes, *contents.notes))


def class_numbers(
    contents: Contents, file: PathLike, classes: Sequence[str], aliases: Sequence[str] = ()
) -> Array | None:
    """The labels as numbers of the training data's `classes`, which may have other names too."""
    if (labels := contents.labels) is None:
        return None
    numbers, names = labels, contents.names
    if not names and aliases and all(map(str.isdecimal, classes)):  # such as folders 1, 2 and 3
        names = tuple(map(str, range(labels.max() + 1)))
    if names:
        known = {name: n for spelled in (aliases, classes) for n, name in enumerate(spelled)}
        numbers = np.array([known.get(name, len(classes)) for name in names], np.int64)[labels]
    if (beyond := numbers >= len(classes)).any():
        row = int(beyond.argmax())
        label = quoted(names[labels[row]]) if contents.names and names else labels[row]
        cause = f"label {label} is not among the {len(classes)} classes of the training data"
        raise fault(file, f"{contents.place(row)}: {cause}")
    return numbers


def _locate(path: Path, with_test: bool) -> Found:
    if os.path.isdir(path):
        return find_images(path)
    path = images_file_for(path)
    is_paired = with_test and kind_of(path) != "csv" and file_beside(path, "labels")
    test = file_beside(path, "images", "test") if is_paired else None
    if test is None or test == file_beside(path, "images"):
        return Found(path, None, [])
    return Found(path, test, [f"The test data is {test}, found beside the training data."])


def _read(file: Path, reading: Reading, labelled: bool = True) -> dict[str, Contents]:
    """The parts that a file or a folder of pictures holds: "train" and "test", or just "all"."""
    if os.path.isdir(file):
        return {"all": read_pictures(file, reading, labelled)}
    match kind := kind_of(file):
        case "npz":
            parts = read_npz(file)
        case "csv":
            parts = {"all": read_csv_contents(file, reading)}
        case "idx":
            parts = {"all": Contents(as_images(read_idx(file), file))}
        case "picture":
            raise fault(file, "is one picture; give a folder with a subfolder for each class")
    if (whole := parts.get("all")) is None:
        return parts
    if whole.labels is None and (beside := file_beside(file, "labels")):
        labels = read_npz_labels(beside) if kind == "npz" else read_idx(beside)
        whole = whole._replace(labels=as_labels(labels, len(whole.images), beside))
    if (
        _EMNIST.match(file.name)
        and kind != "npz"
        and whole.images.ndim == 3
        and not reading.verbatim
    ):
        note = "EMNIST's files hold their images transposed, so they are turned upright."
        whole = whole._replace(images=whole.images.mT.copy(), notes=(note,))
    return parts | {"all": whole}


def _labelled(contents: Contents, file: Path) -> Split:
    if contents.labels is None:
        beside = "put the labels file beside it, named alike with 'labels' for 'images'"
        remedy = {
            "csv": "name their column with --label-column",
            "idx": beside,
            "npz": f"add y_train and y_test, or labels, to the archive; or {beside}",
            "picture": "give a folder with a subfolder for each class",
        }[kind_of(file)]
        raise fault(file, f"has images but no labels; {remedy}")
    return Split(contents.images, contents.labels)


def _class_names(
    labels: Array, contents: Contents, file: Path, notes: list[str], verbatim: bool
) -> tuple[str, ...]:
    counts = np.bincount(labels)
    used, unused = np.flatnonzero(counts), np.flatnonzero(counts == 0)
    if len(used) < 2:
        cause = "all images have the same label, but training needs two classes"
        raise fault(file, f"{cause}; for a CSV file, check --label-column")
    if len(used) > max(len(labels) / 2, 50) and not contents.names and not verbatim:
        cause = f"its {len(labels):,} labels have {len(used):,} different values, like measurements"
        raise fault(file, f"{cause}. To predict a number, {REGRESSION}")
    if len(unused) > len(used) + 10:  # a stray value, and not a few classes left out
        cause = f"label {used[-1]} is out of range for {len(used)} classes; number them from 0"
        raise fault(file, f"{contents.place(int(labels.argmax()))}: {cause}")
    if len(unused):
        absent = listed(map(str, unused))
        notes.append(f"The labels run up to {used[-1]}, but no training image has {absent}.")
    return contents.names or tuple(map(str, range(len(counts))))


def _in_shape(contents: Contents, file: Path, shape: tuple[int, ...]) -> Contents:
    found = contents.images.shape[1:]
    # A CSV row does not say its shape, so there only the number of pixels must agree.
    if found != shape and not (
        math.prod(found) == math.prod(shape)
        and (len(found) == 1 or len(shape) == 1 or kind_of(file) == "csv")
    ):
        cause = f"has images of {sides(found)} pixels, but the training data has {sides(shape)}"
        raise fault(file, cause)
    return contents._replace(images=contents.images.reshape(-1, *shape))
