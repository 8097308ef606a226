"""Whatever is done to a file, a reader gives sound arrays or its own one-line error."""

import gzip
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from autograd_mini.data import DataError, load_dataset, load_images, read_csv, read_idx, scaled
from tests.data.making import TYPE_CODES, csv_rows, csv_text, idx_bytes, images_and_labels, write

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)
IMAGES, LABELS = images_and_labels(6, side=4, classes=3)
ROWS = csv_rows(IMAGES, LABELS)


def saved(save, **options):
    save(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


FILES = {
    "idx": idx_bytes(IMAGES),
    "idx of floats": idx_bytes(IMAGES / 255),
    "idx.gz": gzip.compress(idx_bytes(IMAGES), mtime=0),
    "csv": csv_text(ROWS).encode(),
    "bare csv": csv_text(ROWS[1:], ";").encode(),
    "npz": saved(np.savez_compressed, x_train=IMAGES, y_train=LABELS),
    "png": saved(Image.fromarray(IMAGES[0]).save, format="PNG"),
    "jpeg": saved(Image.fromarray(IMAGES[0]).save, format="JPEG"),
}
CELLS = ["", "0", "1", "7", "255", "0.5", "-1", "1e99", "nan", "label", "id", "p1", "cat", '"', " "]
INSERTS = st.binary(max_size=4) | st.sampled_from([*CELLS, *",;\t\r\n"]).map(str.encode)


@st.composite
def damaged(draw, content):
    for _ in range(draw(st.integers(1, 3))):
        start, insert = draw(st.integers(0, len(content))), draw(INSERTS)
        removed = draw(st.sampled_from([len(insert), 0, 1, 20, len(content)]))
        content = content[:start] + insert + content[start + removed :]
    return content


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "data"


def attempt(reader, *arguments):
    try:
        return reader(*arguments)
    except DataError as error:
        assert str(error).startswith(str(arguments[0]))
        assert str(error).isprintable()
        return None


def check_readers(path):
    attempt(read_idx, path)
    results = [attempt(read_csv, path), attempt(load_images, path, (4, 4))]
    if dataset := attempt(load_dataset, path):
        results += [(split.images, split.labels) for split in (dataset.train, dataset.test)]
    for images, labels in filter(None, results):
        assert images.dtype in (np.uint8, np.float32)
        assert 0 <= scaled(images).min() <= scaled(images).max() <= 1
        assert labels is None or (labels.shape == images.shape[:1] and labels.min() >= 0)


@pytest.mark.parametrize("kind", FILES)
@seeded
@given(data=st.data())
def test_damaged_files(path, kind, data):
    check_readers(write(path, data.draw(damaged(FILES[kind]))))


@seeded
@given(arrays("U5", array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from(CELLS)))
def test_any_table(path, cells):
    check_readers(write(path, csv_text(cells.tolist())))


@seeded
@given(arrays(st.sampled_from(list(TYPE_CODES)), array_shapes(min_dims=0, max_dims=4, min_side=0)))
def test_any_array(path, array):
    check_readers(write(path, idx_bytes(array)))
    check_readers(write(path, saved(np.savez, images=IMAGES, labels=array)))


@seeded
@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=60)))
def test_any_picture(path, pixels):
    check_readers(write(path, saved(Image.fromarray(pixels).save, format="PNG")))
