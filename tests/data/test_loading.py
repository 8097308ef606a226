import os
from pathlib import Path

import numpy as np
import pytest

import autograd_mini.data
from autograd_mini.data import Split, load_dataset, load_images, load_sample, one_hot, read_csv
from tests.data.making import (
    assert_same,
    csv_rows,
    csv_text,
    idx_bytes,
    images_and_labels,
    refusal,
    write,
    write_pictures,
)

TRAIN, TEST = Split(*images_and_labels(40)), Split(*images_and_labels(12, seed=1))
REAL_DATA = os.environ.get("AUTOGRAD_MINI_TEST_DATA")
USUAL = "{part}-{role}-idx{rank}-ubyte"
KERAS = {
    "x_train": TRAIN.images,
    "y_train": TRAIN.labels,
    "x_test": TEST.images,
    "y_test": TEST.labels,
}


def write_idx(folder, pattern=USUAL, packed=False, test="t10k"):
    for part, split in (("train", TRAIN), (test, TEST)):
        for role, array in (("images", split.images), ("labels", split.labels.astype("u1"))):
            name = pattern.format(part=part, role=role, rank=array.ndim)
            write(folder / name, idx_bytes(array), packed)


def write_csv(path, split=TRAIN, labels=None, first_column=0):
    rows = csv_rows(split.images, split.labels if labels is None else labels)
    return write(path, csv_text([row[first_column:] for row in rows]))


def assert_is_the_data(dataset):
    for actual, expected in ((dataset.train, TRAIN), (dataset.test, TEST)):
        assert_same(actual.images, expected.images)
        assert_same(actual.labels, expected.labels)
    assert dataset.class_names == tuple("0123456789")
    assert (dataset.classes, dataset.image_shape) == (10, (6, 6))


@pytest.mark.parametrize(
    "copies",
    [
        [(USUAL + ".gz", True)],
        [(USUAL + ".gz", False)],
        [(USUAL, True)],
        [("{part}-{role}.idx{rank}-ubyte",), (f"{USUAL}/{USUAL}",)],
        [(f"{USUAL}/{USUAL}",)],
        [(f"MNIST/raw/{USUAL}",), (f"MNIST/raw/{USUAL}.gz", True)],
        [(f"kmnist-{USUAL}.gz", True, "test")],
        [("{part}/{role}.idx", False, "test")],
    ],
    ids=str,
)
def test_idx_in_all_its_copies(tmp_path, copies):
    for copy in copies:
        write_idx(tmp_path, *copy)
    write(tmp_path / "._train-images-idx3-ubyte", "left by a Mac")
    assert_is_the_data(dataset := load_dataset(tmp_path))
    assert dataset.notes == []


@pytest.mark.parametrize("prefixes", [("digits-", "letters-"), ("MNIST/raw/", "Fashion/raw/")])
def test_several_sets_in_a_folder_are_settled_by_naming_a_file(tmp_path, prefixes):
    for prefix in prefixes:
        write_idx(tmp_path, prefix + USUAL)
    assert "several data sets" in refusal(load_dataset, tmp_path)
    assert_is_the_data(dataset := load_dataset(tmp_path / f"{prefixes[1]}train-images-idx3-ubyte"))
    assert f"{prefixes[1]}t10k-images" in dataset.notes[0]


def test_kaggle_csv_as_folder_or_files(tmp_path):
    train, test = write_csv(tmp_path / "my_train.csv"), write_csv(tmp_path / "my_test.csv", TEST)
    write(tmp_path / "sample_submission.csv", "ImageId,Label\n1,0\n")
    assert_is_the_data(load_dataset(tmp_path))
    assert_is_the_data(load_dataset(train, test))
    assert_is_the_data(load_dataset(train, tmp_path))


def test_a_folder_of_figures_beside_a_csv_is_not_the_data(tmp_path):
    write_csv(tmp_path / "digits.csv")
    write_pictures(tmp_path, {"figures": (0, 0, 0)}, 2)
    assert len(load_dataset(tmp_path).train) == 36


def test_forms_are_never_mixed_unasked(tmp_path):
    write_idx(tmp_path)
    write_csv(tmp_path / "test.csv")
    assert_is_the_data(dataset := load_dataset(tmp_path))
    assert "not test.csv" in dataset.notes[0]
    assert load_dataset(tmp_path, tmp_path / "test.csv").overlap() == 40


@pytest.mark.parametrize("option", [None, "label", "first"])
def test_a_part_is_held_out_without_test_labels(tmp_path, option):
    alone = load_dataset(train := write_csv(tmp_path / "train.csv"))
    assert (len(alone.train), len(alone.test), alone.overlap()) == (36, 4, 0)
    assert "4 of the 40 images are held out" in alone.notes[0]

    test = write_csv(tmp_path / "test.csv", TEST, first_column=1)
    both = load_dataset(tmp_path, label_column=option)
    assert_same(both.test.images, alone.test.images)
    assert "test.csv has no test labels" in both.notes[0]
    assert "no labels" in refusal(load_dataset, train, test)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"x_train": TRAIN.images[..., None] / 255, "y_train": one_hot(TRAIN.labels, 10)},
        {"x_test": TEST.images.reshape(12, 36).astype(int), "y_test": TEST.labels[:, None]},
    ],
)
def test_keras_archive(tmp_path, change):
    np.savez(tmp_path / "mnist.npz", **KERAS | change)
    assert_is_the_data(load_dataset(tmp_path / "mnist.npz"))
    assert_is_the_data(load_dataset(tmp_path))


def test_emnist_is_turned_upright(tmp_path):
    for part, split in (("train", TRAIN), ("test", TEST)):
        name, lying = f"emnist-digits-{part}", Split(split.images.mT, split.labels)
        write(tmp_path / f"idx/{name}-images-idx3-ubyte.gz", idx_bytes(lying.images), packed=True)
        write(tmp_path / f"idx/{name}-labels-idx1-ubyte.gz", idx_bytes(lying.labels.astype("u1")))
        write(tmp_path / f"csv/{name}.csv", csv_text(csv_rows(lying.images, lying.labels)[1:]))
    for form in ("idx", "csv"):
        assert_is_the_data(dataset := load_dataset(tmp_path / form))
        assert dataset.notes == [
            "EMNIST's files hold their images transposed, so they are turned upright."
        ]
        assert_same(load_images(tmp_path / form, (6, 6))[0], TEST.images)
        assert_same(load_dataset(tmp_path / form, verbatim=True).test.images, TEST.images.mT)


@pytest.mark.parametrize("given", ["", "kmnist-train-imgs.npz", "kmnist-train-labels.npz"])
def test_separate_npz_files_are_one_data_set(tmp_path, given):
    for part, split in (("train", TRAIN), ("test", TEST)):
        np.savez(tmp_path / f"kmnist-{part}-imgs.npz", split.images)
        np.savez(tmp_path / f"kmnist-{part}-labels.npz", split.labels)
    assert_is_the_data(load_dataset(tmp_path / given))


def test_labels_that_are_measurements_lead_to_the_regression(tmp_path):
    for labels in (np.arange(400) % 347, np.arange(400) / 7):
        np.savez(tmp_path / "data.npz", images=images_and_labels(400)[0], labels=labels)
        assert "A regression on a table" in refusal(load_dataset, tmp_path)


class Marker:
    """Makes a folder when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_nothing_is_unpickled(tmp_path):
    np.savez(tmp_path / "mnist.npz", **KERAS | {"y_test": np.array([Marker(tmp_path / "ran")])})
    assert "plain arrays" in refusal(load_dataset, tmp_path / "mnist.npz")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y_train": TRAIN.labels[1:]}, "y_train: has 39 labels for 40 images"),
        ({"y_train": TRAIN.labels - 1}, "image 1: label -1 is not a whole number"),
        ({"y_train": TRAIN.labels * 0}, "needs two classes"),
        ({"y_train": np.r_[TRAIN.labels[1:], 255]}, "image 40: label 255 is out of range"),
        ({"y_test": TEST.labels + 10}, "image 1: label 10 is not among the 10 classes"),
        ({"x_test": TEST.images[:, 1:]}, "images of 5 x 6 pixels, but the training data has 6 x 6"),
        ({"x_train": TRAIN.labels}, "x_train: holds no images"),
    ],
)
def test_faulty_contents(tmp_path, change, cause):
    np.savez(tmp_path / "data.npz", **KERAS | change)
    assert cause in refusal(load_dataset, tmp_path / "data.npz")


def test_faulty_folders(tmp_path):
    assert "holds no data" in refusal(load_dataset, tmp_path)
    write_idx(tmp_path)
    labels = write(tmp_path / "train-labels-idx1-ubyte", idx_bytes(np.ones(3, "u1")))
    assert refusal(load_dataset, tmp_path) == f"{labels}: has 3 labels for 40 images"
    labels.unlink()
    assert "put the labels file beside it" in refusal(load_dataset, tmp_path)
    (tmp_path / "train-images-idx3-ubyte").unlink()
    assert "no training data" in refusal(load_dataset, tmp_path)


def test_size_and_classes_come_from_the_data(tmp_path):
    images, labels = images_and_labels(60, side=9, classes=26)
    dataset = load_dataset(write_csv(tmp_path / "letters.csv", Split(images, labels + 1)))
    assert (dataset.classes, dataset.image_shape) == (27, (9, 9))
    assert "no training image has 0" in dataset.notes[0]


def test_class_names_of_the_test_data_follow_the_training_data(tmp_path):
    train = write_csv(tmp_path / "train.csv", labels=["dog", "ant", "cat", "bee"] * 10)
    test = write_csv(tmp_path / "test.csv", TEST, ["dog", "cat"] * 6)
    dataset = load_dataset(tmp_path)
    assert dataset.class_names == ("ant", "bee", "cat", "dog")
    assert dataset.test.labels.tolist() == [3, 2] * 6
    assert_same(load_images(test, (6, 6), class_names=dataset.class_names)[1], dataset.test.labels)
    assert load_images(test, (6, 6))[1] is None

    write_csv(test, TEST, ["dog", "eel"] * 6)
    assert "line 3: label 'eel' is not among" in refusal(load_dataset, train, test)
    assert "has class numbers" in refusal(load_dataset, train, write_csv(test, TEST))


def test_images_to_predict(tmp_path):
    write_idx(tmp_path / "idx")
    np.savez(tmp_path / "mnist.npz", **KERAS)
    labelled = [
        *(tmp_path / name for name in ("idx", "idx/t10k-images-idx3-ubyte", "mnist.npz")),
        write_csv(tmp_path / "a.csv", TEST),
    ]
    unlabelled = [
        write_csv(tmp_path / "b.csv", TEST, first_column=1),
        write(tmp_path / "c", idx_bytes(TEST.images)),
    ]
    for path in labelled + unlabelled:
        images, labels = load_images(path, (6, 6))
        assert_same(images, TEST.images)
        assert_same(labels, TEST.labels if path in labelled else None)
        assert "but the training data has 28 x 28" in refusal(load_images, path, (28, 28))
    assert load_images(unlabelled[0], (4, 9))[0].shape == (12, 4, 9)


def test_the_shipped_sample():
    sample = load_sample()
    assert np.bincount(sample.train.labels).tolist() == [400] * 10
    assert np.bincount(sample.test.labels).tolist() == [100] * 10
    assert (sample.image_shape, sample.overlap(), sample.class_names[8]) == ((28, 28), 0, "Bag")
    assert "sample" in sample.notes[0]
    archive = Path(autograd_mini.data.__file__).with_name("fashion_mnist_sample.npz")
    assert archive.stat().st_size < 3e6
    assert "Zalando SE" in archive.with_suffix(".txt").read_text(encoding="utf-8")


needs_real_data = pytest.mark.skipif(not REAL_DATA, reason="AUTOGRAD_MINI_TEST_DATA is not set")


@needs_real_data
@pytest.mark.parametrize(("name", "first"), [("mnist", [5, 0, 4]), ("fashion-mnist", [9, 0, 0])])
def test_published_idx(name, first):
    dataset = load_dataset(Path(REAL_DATA, name))
    assert (len(dataset.train), len(dataset.test), dataset.overlap()) == (60_000, 10_000, 0)
    assert dataset.train.labels[:3].tolist() == first


@needs_real_data
@pytest.mark.parametrize(
    ("name", "header_lines", "label"),
    [
        ("kaggle_fashion-mnist_train.csv", 1, 0),
        ("kaggle_fashion-mnist_test.csv", 1, 0),
        ("kaggle_digit-recognizer_train.csv", 1, 0),
        ("pjreddie_mnist_test_10.csv", 0, 0),
        ("fashion_headerless_label_last_crlf.csv", 0, -1),
    ],
)
def test_published_csv(name, header_lines, label):
    path = Path(REAL_DATA, "samples", name)
    table = np.loadtxt(path, np.int64, delimiter=",", skiprows=header_lines)
    images, labels = read_csv(path)
    assert_same(labels, table[:, label])
    assert_same(images, np.delete(table, label, axis=1).astype(np.uint8).reshape(-1, 28, 28))
