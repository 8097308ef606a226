"""The arrays that readers give and that training takes: images, labels and batches."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autograd_mini.disk import PathLike
from autograd_mini.ops.neural.losses import one_hot

from .files import fault

Array = NDArray[Any]
Place = Callable[[int], str]  # says where in its file an image is

MAX_CLASSES = 10_000
REGRESSION = 'see "A regression on a table" in docs/examples.md'
_ROUNDING = 0.13  # how far three decimals can move k/255, in grey levels


def _by_number(row: int) -> str:
    return f"image {row + 1}"


class Reading(NamedTuple):
    """How images are read. With `verbatim`, a file's numbers are images as they lie: none is
    turned upright or suspected of being a table's, and only a plain count is a header."""

    label_column: str | int | None = None
    shape: tuple[int, ...] = ()  # of the training data's images, where that is known
    fill: float | None = None
    image_size: int | None = None
    verbatim: bool = False


class Contents(NamedTuple):
    """What one file holds. With `names`, its labels were words and count through those."""

    images: Array
    labels: Array | None = None
    names: tuple[str, ...] | None = None
    place: Place = _by_number
    notes: tuple[str, ...] = ()
    files: list[Path] | None = None  # if the images were pictures

    def with_names(self, words: list[str], codes: Array, in_order: list[str]) -> "Contents":
        rank = {name: number for number, name in enumerate(in_order)}
        labels = np.array([rank[word] for word in words], np.int64)[codes]
        return self._replace(labels=labels, names=tuple(in_order))


def numbered(words: Iterable[str]) -> tuple[list[str], Array]:
    """The different words as they first occur, and each word's place among them."""
    places: dict[str, int] = {}
    codes = np.array([places.setdefault(word, len(places)) for word in words], np.int64)
    return list(places), codes


def in_natural_order(words: Iterable[str]) -> list[str]:
    """Sorted, with 2 before 10."""
    return sorted(words, key=lambda word: re.sub(r"\d+", lambda digits: digits[0].zfill(20), word))


def scaled(images: Array) -> NDArray[np.float32]:
    """Pixels as float32 in [0, 1]: integers run from 0 to 255, floats are scaled already."""
    if images.dtype.kind in "iu":
        result: NDArray[np.float32] = np.divide(images, 255, dtype=np.float32)
        return result
    return images.astype(np.float32, copy=False)


def by_position(rows: Any) -> Any:
    """Rows that numbers index by position. pandas would go by its index, or pick columns."""
    if hasattr(rows, "to_numpy"):
        return rows.to_numpy()
    return rows if hasattr(rows, "shape") else np.asarray(rows)


def batches(
    *arrays: Array,
    batch_size: int,
    shuffle: bool = True,
    seed: int | np.random.Generator | None = None,
) -> Iterator[tuple[Array, ...]]:
    """One pass over the arrays' rows, as tuples of batches. The last batch may be smaller.

    An integer seed gives the same order each time; a Generator gives a new one each epoch.
    """
    arrays = tuple(map(by_position, arrays))
    lengths = [len(array) for array in arrays]
    if len(set(lengths)) != 1:
        raise ValueError(f"batches needs arrays of one length, got lengths {lengths}")
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, got {batch_size}")
    count = lengths[0]
    order = np.random.default_rng(seed).permutation(count) if shuffle else np.arange(count)
    return (
        tuple(array[order[start : start + batch_size]] for array in arrays)
        for start in range(0, count, batch_size)
    )


def is_square(count: int) -> bool:
    return count > 0 and math.isqrt(count) ** 2 == count


def as_images(values: Array, path: PathLike, place: Place = _by_number) -> Array:
    """Check a file's pixels, and give them the shape and type of the clean IDX form."""
    if values.ndim < 2 or not values.size or values.dtype.kind not in "biuf":
        raise fault(path, f"holds no images: its array is {values.dtype} of shape {values.shape}")
    shape = values.shape[1:]
    if len(shape) == 3 and 1 in (shape[0], shape[2]):  # a lone grey channel
        shape = shape[:2] if shape[2] == 1 else shape[1:]
    if len(shape) == 1 and is_square(shape[0]):
        shape = (math.isqrt(shape[0]),) * 2
    return as_pixels(values, path, place).reshape(-1, *shape)


def as_pixels(images: Array, path: PathLike, place: Place = _by_number) -> Array:
    """Checked pixels, in a row for each image: uint8 where that holds them, or else in [0, 1]."""
    rows = images.reshape(len(images), -1)
    brightest = float(rows.max())
    if not (brightest <= 255 and (rows.dtype.kind == "u" or rows.min() >= 0)):  # NaN fails too
        row, column = divmod(int(((rows >= 0) & (rows <= 255)).argmin()), rows.shape[1])
        raise fault(path, f"{place(row)}: pixel value {rows[row, column]:g} is not in 0 to 255")
    if rows.dtype.kind != "f":
        pixels = rows.astype(np.uint8, copy=False)
        return pixels * np.uint8(255) if brightest == 1 else pixels

    full = 1 if brightest <= 1 else 255
    if full == 255:
        peaks = rows.max(axis=1)
        for row in map(int, np.flatnonzero((peaks > 0) & (peaks <= 1))):
            if (rows[row] % 1).any():
                cause = f"are scaled to [0, 1], but {place(int(peaks.argmax()))} has {brightest:g}"
                raise fault(path, f"{place(row)}: the pixels {cause}")
    pixels = np.empty(rows.shape, np.uint8)
    for start in range(0, len(rows), 256):  # in blocks, to keep the temporaries small
        levels = rows[start : start + 256].astype(np.float32) * (255 // full)
        pixels[start : start + 256] = nearest = np.rint(levels)
        if np.abs(levels - nearest).max() > _ROUNDING:
            fractions: Array = np.divide(rows, full, dtype=np.float32)
            return fractions
    return pixels


def as_labels(values: Array, count: int, path: PathLike, place: Place = _by_number) -> Array:
    """Check that there is one class number for each of `count` images; give them as int64."""
    if values.dtype.kind in "biuf" and values.ndim == 2:
        if values.shape[1] == 1:
            values = values[:, 0]
        elif values.size and np.array_equal(values, one_hot(values.argmax(1), values.shape[1])):
            values = values.argmax(axis=1)
    if values.ndim != 1 or values.dtype.kind not in "biuf":
        raise fault(path, f"holds no labels: its array is {values.dtype} of shape {values.shape}")
    if len(values) != count:
        raise fault(path, f"has {len(values):,} labels for {count:,} images")
    if not (valid := np.isin(values, np.arange(MAX_CLASSES))).all():
        row = int(valid.argmin())
        cause = f"label {values[row]:g} is not a whole number from 0 to {MAX_CLASSES - 1}"
        remedy = (
            f". To predict a number, {REGRESSION}" if len(np.unique(values[~valid])) > 9 else ""
        )
        raise fault(path, f"{place(row)}: {cause}{remedy}")
    return values.astype(np.int64)
