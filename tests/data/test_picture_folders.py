import numpy as np
import pytest
from PIL import Image

from autograd_mini.data import load_dataset, load_images
from tests.data.making import assert_same, refusal, write, write_pictures

COLOURS = {"car": (200, 0, 0), "train": (0, 200, 0), "type 10": (0, 0, 200), "type 2": (9, 9, 9)}
NAMES = ("car", "train", "type 2", "type 10")


def assert_labelled_by_colour(dataset):
    assert dataset.class_names == NAMES
    for split in (dataset.train, dataset.test):
        expected = np.array([COLOURS[NAMES[label]] for label in split.labels])
        assert np.abs(split.images[:, 3, 3] - expected).max() <= 4


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train", "test"),
        ("Training", "Testing"),
        ("unpacked/train", "unpacked/val"),
        ("seg_train/seg_train", "seg_test/seg_test"),
    ],
)
def test_train_and_test_above_the_classes(tmp_path, train, test):
    write_pictures(tmp_path / train, COLOURS, 6)
    write_pictures(tmp_path / test, dict(list(COLOURS.items())[2:3]), 2)
    assert_labelled_by_colour(dataset := load_dataset(tmp_path))
    assert (len(dataset.train), len(dataset.test)) == (24, 2)
    images, labels = load_images(tmp_path, dataset.image_shape, class_names=NAMES, fill=None)
    assert_same(images, dataset.test.images)
    assert_same(labels, dataset.test.labels)


def test_classes_alone_with_litter(tmp_path):
    write_pictures(tmp_path, COLOURS, 6)
    for name in (".DS_Store", "car/._0.png", "car/Thumbs.db", "__MACOSX/car/0.png", "car/a.txt"):
        write(tmp_path / name, "litter")
    write(tmp_path / "labels.csv", "file,label\n")
    (tmp_path / "car/loop").symlink_to(tmp_path)
    assert_labelled_by_colour(dataset := load_dataset(tmp_path))
    assert np.bincount(dataset.test.labels).tolist() == [1] * 4 and len(dataset.train) == 20
    assert "Skipped 2 other files" in dataset.notes[1] and "car/a.txt" in dataset.notes[1]


def test_test_pictures_with_no_classes_are_not_a_class(tmp_path):
    write_pictures(tmp_path, {"train": (0, 0, 0), "test": (9, 9, 9)}, 2)
    assert "a subfolder for each class" in refusal(load_dataset, tmp_path)
    write_pictures(tmp_path / "kaggle/train", COLOURS, 3)
    write_pictures(tmp_path / "kaggle", {"test": (9, 9, 9)}, 3)
    assert_labelled_by_colour(load_dataset(tmp_path / "kaggle"))


@pytest.mark.parametrize(
    ("size", "colour", "option", "shape"),
    [
        ((12, 8), (9, 9, 9), None, (8, 12)),
        ((400, 300), (9, 90, 9), None, (48, 64, 3)),
        ((400, 300), (9, 9, 9), 100, (75, 100)),
    ],
)
def test_the_shape_follows_the_pictures(tmp_path, size, colour, option, shape):
    write_pictures(tmp_path, {"a": colour, "b": (0, 0, 0)}, 3, size)
    assert load_dataset(tmp_path, image_size=option).image_shape == shape


def test_pictures_of_one_small_size_keep_their_pixels(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (2, 9, 7), np.uint8)
    for label, image in enumerate(images):
        (tmp_path / str(label)).mkdir()
        Image.fromarray(image).save(tmp_path / f"{label}/a.png")
    assert_same(load_dataset(tmp_path, tmp_path).train.images, images)
    assert "too few pictures" in refusal(load_dataset, tmp_path)


@pytest.mark.parametrize("name", ["0.png", "photo.HEIC"])
def test_a_damaged_picture_is_named(tmp_path, name):
    write_pictures(tmp_path, COLOURS, 2)
    damaged = write(tmp_path / "car" / name, (tmp_path / "car/0.png").read_bytes()[:40])
    assert refusal(load_dataset, tmp_path).startswith(f"{damaged}: cannot be read as a picture")


def test_progress_shows_on_a_terminal_only(tmp_path, monkeypatch, capsys):
    write_pictures(tmp_path, COLOURS, 2)
    load_dataset(tmp_path)
    assert capsys.readouterr() == ("", "")
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "120"}.items():
        monkeypatch.setenv(name, value)
    load_dataset(tmp_path)
    assert "8/8" in capsys.readouterr().err
