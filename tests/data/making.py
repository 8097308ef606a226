"""Small data files for the tests, written without the code under test."""

import gzip
import struct

import numpy as np
import pytest
from PIL import Image

from autograd_mini.data import DataError

TYPE_CODES = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}


def images_and_labels(count, side=6, classes=10, seed=0):
    """Noise inside a black margin, as the real images have one."""
    inner = np.random.default_rng(seed).integers(0, 256, (count, side - 2, side - 2), np.uint8)
    return np.pad(inner, ((0, 0), (1, 1), (1, 1))), np.arange(count) * 7 % classes


def idx_bytes(array):
    kind = array.dtype.str[1:]
    header = struct.pack(f">2x2B{array.ndim}I", TYPE_CODES[kind], array.ndim, *array.shape)
    return header + array.astype(f">{kind}").tobytes()


def csv_rows(images, labels):
    """Kaggle's form, as lists of cells."""
    header = ["label", *(f"pixel{i + 1}" for i in range(images[0].size))]
    pairs = zip(images, labels, strict=True)
    return [header, *([str(label), *map(str, image.flat)] for image, label in pairs)]


def csv_text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def write(path, content, packed=False):
    content = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content) if packed else content)
    return path


def write_pictures(folder, colours, count, size=(16, 12)):
    """For each class, plain pictures of its colour in several formats. The first is larger."""
    for name, colour in colours.items():
        (folder / name).mkdir(parents=True)
        for n in range(count):
            suffix = ["png", "JPG", "bmp", "webp", "gif", "tiff"][n % 6]
            sides = size if n else (3 * size[0], 5 * size[1])
            Image.new("RGB", sides, colour).save(folder / name / f"{n}.{suffix}")


def refusal(reader, *arguments, **options):
    """The message with which a reader refuses, which must be one plain line."""
    with pytest.raises(DataError) as caught:
        reader(*arguments, **options)
    assert str(caught.value).isprintable()
    return str(caught.value)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
