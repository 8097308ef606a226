"""Modules, initializers, randomness and what optimizers refuse."""

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn, optim


class Tied(nn.Module):
    def __init__(self):
        self.first = nn.Linear(2, 2)
        self.blocks = [nn.Dropout(), {"again": self.first, "other": nn.Linear(2, 1, bias=False)}]
        self.scale = nn.Parameter(1.0)


def test_parameters_are_found_in_containers_and_listed_once():
    names = [name for name, _ in Tied().named_parameters()]
    assert names == ["scale", "first.weight", "first.bias", "blocks.1.other.weight"]
    assert not Tied().eval().blocks[0].training


def test_state_that_does_not_fit_changes_nothing():
    model = nn.Linear(2, 3)
    before = model.weight.numpy()
    with pytest.raises(ValueError, match=r"'bias' has shape \(4,\), not \(3,\)"):
        model.load_state_dict({"weight": np.zeros((3, 2)), "bias": np.zeros(4)})
    assert np.array_equal(model.weight.numpy(), before)


def test_seed_fixes_weights_and_masks():
    def draw(seed):
        am.manual_seed(seed)
        return np.append(nn.Linear(3, 3).weight.numpy(), am.rand(9).numpy())

    assert np.array_equal(draw(1), draw(1))
    assert (draw(1) != draw(2)).all()


def test_rand_is_uniform_and_uncorrelated():
    am.manual_seed(0)
    draws = np.stack([am.rand(20_000).numpy() for _ in range(10)])
    counts = np.histogram(draws, 50, (0, 1))[0]
    assert 25 < ((counts - 4000) ** 2 / 4000).sum() < 85  # χ² with 49 degrees of freedom
    neighbours = np.corrcoef(np.vstack([draws, np.roll(draws[0], 1)]))
    assert abs(neighbours - np.eye(11)).max() < 0.03


@pytest.mark.parametrize(
    ("name", "mean", "variance"),
    [
        ("he_normal", 0, 2 / 400),
        ("he_uniform", 0, 2 / 400),
        ("xavier_normal", 0, 2 / 500),
        ("xavier_uniform", 0, 2 / 500),
        ("fan_in_uniform", 0, 1 / 1200),
        ("positive_uniform", 1 / 40, 1 / 4800),
    ],
)
def test_initializer(name, mean, variance):
    am.manual_seed(0)
    weight = nn.Linear(400, 100, weight_init=getattr(nn.init, name)).weight.numpy()
    assert weight.mean() == pytest.approx(mean, abs=1e-3)
    assert weight.var() == pytest.approx(variance, rel=0.03)


def test_dropout_keeps_the_mean():
    am.manual_seed(0)
    out = nn.Dropout(0.25)(np.ones(40_000, np.float32)).numpy()
    assert set(out) == {0, np.float32(4 / 3)}
    assert out.mean() == pytest.approx(1, abs=0.01)
    assert not nn.Dropout(1)(np.ones(9)).numpy().any()


def test_augmentation_varies_each_image_and_stops_at_eval():
    am.manual_seed(0)
    images = np.zeros((500, 1, 7, 9), np.float32)
    images[:, :, 3, 2] = 1
    _, _, rows, columns = np.nonzero(nn.RandomShift(2)(images).numpy())
    assert set(zip(rows, columns, strict=True)) == {(r, c) for r in range(1, 6) for c in range(5)}
    columns = np.nonzero(nn.RandomHorizontalFlip()(images).numpy())[3]
    assert set(columns) == {2, 6} and 200 < (columns == 2).sum() < 300
    both = nn.Sequential(nn.RandomShift(2), nn.RandomHorizontalFlip())
    assert np.array_equal(both.eval()(images), images)


def test_warp_interpolates_and_stays_near():
    am.manual_seed(0)
    images = np.zeros((200, 2, 9, 11), np.float32)
    images[:, 0, 4, 5] = 1
    assert np.array_equal(nn.RandomWarp(0)(images), images)
    moved = nn.RandomWarp(0, pixels=2)(images).numpy()
    np.testing.assert_allclose(moved.sum((2, 3)), images.sum((2, 3)), atol=1e-5)
    shifts = moved[:, 0].sum(1) @ np.arange(11) - 5
    assert -2 <= shifts.min() < -1.8 and 1.8 < shifts.max() <= 2
    warped = nn.RandomWarp(0.3)(images).numpy()
    assert (warped[:, 0, 4, 5] == 1).all() and warped[:, 0, 4, 6].std() > 0.03


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.BatchNorm2d(2), (3, 2, 2, 2)),
        (nn.LayerNorm(3), (2, 3)),
        (nn.Conv2d(1, 2, 2), (2, 1, 3, 3)),
    ],
)
def test_layers_have_second_derivatives(layer, shape):
    report = am.gradcheck(layer, np.random.default_rng(0).standard_normal(shape), order=2)
    assert len(report.rows) >= 3


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: nn.Sequential(nn.ReLU), "takes modules"),
        (lambda: nn.Linear(3, 2)(np.ones((1, 4))), r"takes 3 features.*\(1, 4\) has 4"),
        (lambda: nn.BatchNorm1d(2)(np.ones((1, 2))), "more than one value"),
        (lambda: nn.Embedding(3, 2)([-1]), "id -1 is out of range"),
        (lambda: nn.Dropout(1.5)(np.ones(2)), "from 0 to 1"),
        (lambda: optim.SGD([]), "no parameters"),
        (lambda: optim.Adam([nn.Parameter(1.0)], lr=float("nan")), "lr must be"),
        (lambda: optim.Adam([nn.Parameter(1.0) * 2]), "leaf tensors"),
    ],
)
def test_mistake_is_named(mistake, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        mistake()


def test_parameter_cannot_turn_into_a_plain_tensor():
    layer = nn.Linear(2, 2)
    with am.no_grad():
        layer.weight -= 1
        with pytest.raises(TypeError, match=r"weight\.assign"):
            layer.weight = layer.weight - 1
    assert list(layer.state_dict()) == ["weight", "bias"]


def test_module_may_refer_to_its_owner():
    model = nn.Sequential(nn.Linear(2, 2))
    model[0].owner = model
    assert list(model.eval().state_dict()) == ["0.weight", "0.bias"]
    assert "0.weight" in am.draw(model(np.ones((1, 2))).sum()).source and "..." in repr(model)


@pytest.mark.parametrize(
    ("function", "scores", "target", "message"),
    [
        (am.accuracy, [0, 1, 2], [1, 0, 2], "predicted labels"),
        (am.accuracy, [[-3.0], [2.0]], [[1.0], [0.0]], "one logit"),
        (am.cross_entropy, [[-3.0], [2.0]], [[1.0], [0.0]], "one logit"),
        (am.cross_entropy, [1.0, 2.0, 3.0], [0, 2, 1], "one-hot"),
    ],
)
def test_scores_that_are_no_rows_of_classes(function, scores, target, message):
    with pytest.raises((ValueError, IndexError), match=message):
        function(scores, target)
