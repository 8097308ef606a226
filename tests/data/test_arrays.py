import numpy as np
import pytest

from autograd_mini.data import Dataset, Split, batches, one_hot, scaled
from tests.data.making import assert_same, images_and_labels


def test_scaling_happens_once():
    once = scaled(np.array([0, 51, 255], np.uint8))
    assert_same(once, np.array([0, 0.2, 1], np.float32))
    assert_same(scaled(once), once)


def test_one_hot():
    assert_same(one_hot([2, 0], 3), np.array([[0, 0, 1], [1, 0, 0]], np.float32))
    assert one_hot([1], 2, np.float64).dtype == np.float64
    for label in (-1, 3, 0.5):
        with pytest.raises(ValueError, match=f"label {label} is not one of 0 to 2"):
            one_hot([0, label], 3)


def order(**options):
    return np.concatenate([x for (x,) in batches(np.arange(50), batch_size=8, **options)]).tolist()


def test_batches_keep_rows_together_and_drop_nothing():
    pairs = list(batches(np.arange(10), -np.arange(10), batch_size=4, seed=0))
    assert [len(x) for x, _ in pairs] == [4, 4, 2]
    assert all((x == -y).all() for x, y in pairs)
    assert sorted(order(seed=0)) == order(shuffle=False) == list(range(50))


def test_pandas_rows_are_paired_by_position():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"x": np.arange(50), "y": -np.arange(50)}).sample(
        frac=1, random_state=0
    )
    for x in (frame[["x"]], frame[["x"]].to_numpy()):
        pairs = list(batches(x, frame["y"], batch_size=8, seed=0))
        pairs += [(part.images, part.labels) for part in Split(x, frame["y"]).hold_out(0.2)]
        for rows, labels in pairs:
            assert_same(rows[:, 0], -labels)


def test_batches_follow_their_seed():
    assert order(seed=1) == order(seed=1) != order(seed=2)
    generator = np.random.default_rng(0)
    assert order(seed=generator) != order(seed=generator)


def test_batches_refuse_at_the_call():
    with pytest.raises(ValueError, match=r"lengths \[3, 4\]"):
        batches(np.ones(3), np.ones(4), batch_size=2)
    with pytest.raises(ValueError, match="batch_size"):
        batches(np.ones(3), batch_size=0)


def test_hold_out_divides_by_its_seed():
    split = Split(np.arange(50) * 2, np.arange(50))
    rest, held = split.hold_out(0.2, seed=3)
    assert len(held) == 10
    assert sorted([*rest.labels, *held.labels]) == list(range(50))
    assert_same(held.images, held.labels * 2)
    assert_same(split.hold_out(0.2, seed=3)[1].labels, held.labels)
    assert set(split.hold_out(0.2, seed=4)[1].labels) != set(held.labels)
    assert [len(split.hold_out(fraction)[1]) for fraction in (1e-9, 0.999)] == [1, 49]
    with pytest.raises(ValueError, match="cannot hold out"):
        split.hold_out(1)


@pytest.mark.parametrize("convert", [np.asarray, scaled])
def test_overlap_counts_each_test_image(convert):
    images, labels = images_and_labels(20)
    rows = [3, 3, 9, 15, 16]
    test = Split(convert(images[rows]), labels[rows])
    assert Dataset(Split(images[:10], labels[:10]), test, tuple("0123456789")).overlap() == 3
