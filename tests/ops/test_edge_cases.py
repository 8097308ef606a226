"""Cases that autodiff libraries get wrong: ties, zeros, tails, masks and bad targets."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_mini as am

INF, NAN = np.inf, np.nan
FLOATS = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@FLOATS
@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        # Negative axes
        (lambda x: np.transpose(x, (-1, 0)) * [[1, 2], [3, 4]], np.eye(2), [[1, 3], [2, 4]]),
        (lambda x: x.sum(-2) * [1, 2], np.eye(2), [[1, 2], [1, 2]]),
        # Repeated indices
        (lambda x: x[[0, 0, 2]], [1, 2, 3], [2, 0, 1]),
        (lambda x: x[[0, -3, 2]], [1, 2, 3], [2, 0, 1]),
        (lambda x: np.take_along_axis(x, np.array([1, 1]), 0), [1, 2], [0, 2]),
        # Ties
        (np.max, [3, 3, 1], [0.5, 0.5, 0]),
        (lambda x: x.min(axis=1), [[1, 1], [2, 1]], [[0.5, 0.5], [0, 1]]),
        (lambda x: np.maximum(x, x), 2, 1),
        (lambda x: np.minimum(x, x), 2, 1),
        (lambda x: np.clip(x, x, x), 2, 1),
        # Kinks
        (am.relu, [-1, 0, 1], [0, 0, 1]),
        (abs, 0, 0),
        # Powers at zero
        (lambda x: x**0, 0, 0),
        (lambda x: x ** np.arange(3), 0, 1),
        (am.grad(am.grad(lambda x: x**2)), 0, 0),
        (am.grad(am.grad(lambda x: x ** np.array(2.0))), 0, 0),
        (lambda b: 0**b, 2, 0),
        (lambda b: np.zeros(2) ** b, 2, 0),
        # Zeros in a product
        (np.prod, [0, 4, 5], [20, 0, 0]),
        (np.prod, [0, 0, 5], [0, 0, 0]),
        (lambda x: am.grad(np.prod)(x)[0], [0, 0, 5], [0, 5, 0]),
        (np.cumprod, [2, 0, 5], [1, 12, 0]),
        # Norms at the origin
        (lambda x: np.linalg.norm(x) ** 2, [0, 0], [0, 0]),
        (lambda x: np.linalg.norm(x, 3), [0, 0], [0, 0]),
        (lambda x: np.hypot(*x), [0, 0], [0, 0]),
        (np.std, [1, 1], [0, 0]),
        # The branch not taken
        (lambda x: np.where(x > 0, np.sqrt(x), 0), [-1, 4], [0, 0.25]),
        (lambda x: np.where(x > 0, x * np.log(x), 0), [-1, 0, 1], [0, 0, 1]),
        (lambda x: np.where(x != 0, 1 / x, 0), [0, 2], [0, -0.25]),
        (lambda x: np.where(x < 9, np.exp(x), x), [0, 1000], [1, 1]),
        (lambda x: np.sqrt(x)[1], [-1, 4], [0, 0.25]),
        (am.grad(lambda x: np.where(x > 0, np.sqrt(x), 0).sum()), [-1, 4], [0, -1 / 32]),
        # ... without breaking second order
        (am.grad(lambda x: np.sin(x) ** 2), 0, 2),
        (am.grad(lambda x: np.square(np.tanh(x))), 0, 2),
    ],
)
def test_gradient(f, x, expected, dtype):
    x = am.Tensor(x, True, dtype)
    with np.errstate(all="ignore"):  # a branch not taken warns in forward, as in NumPy
        total = f(x).sum()
    if total.requires_grad:
        total.backward()
    assert_allclose(x.grad.numpy(), np.array(expected, dtype), rtol=1e-6, strict=True)


def test_relu_keeps_nan():
    assert_array_equal(am.relu([NAN, -INF]).numpy(), [NAN, 0])


@FLOATS
@pytest.mark.parametrize("far", [800, 1e30, INF])
@pytest.mark.parametrize(
    ("f", "values", "slopes"),
    [(am.sigmoid, lambda x: [0, 1], [0, 0]), (am.softplus, lambda x: [0, x[1]], [0, 1])],
)
def test_tails_give_no_warning(f, values, slopes, far, dtype):
    x = am.Tensor([-far, far], True, dtype)
    y = f(x)
    y.sum().backward()
    assert y.tolist() == values(x.tolist())
    assert x.grad.tolist() == slopes


@FLOATS
@pytest.mark.parametrize("logit", [1e17, -1e17, 1e38])
def test_large_logits(logit, dtype):
    x = am.Tensor([logit, logit], dtype=dtype)
    assert_allclose(am.log_softmax(x).numpy(), [-0.693147] * 2, rtol=1e-6)
    assert_allclose(am.softmax(x).numpy(), [0.5, 0.5])
    assert_allclose(am.logsumexp(x).numpy(), logit, rtol=1e-6)
    assert_allclose(am.binary_cross_entropy_with_logits(x, [0, 1]).item(), abs(logit) / 2, 1e-6)


@FLOATS
@pytest.mark.parametrize("target", [0, [1.0, 0.0, 0.0], [1, 0, 0]])
@pytest.mark.parametrize("batched", [False, True])
def test_a_masked_logit(target, batched, dtype):
    x = am.Tensor([0, -INF, 0], True, dtype)
    loss = am.cross_entropy(x[None], [target]) if batched else am.cross_entropy(x, target)
    loss.backward()
    assert loss.item() == pytest.approx(math.log(2))
    assert_allclose(x.grad.numpy(), [-0.5, 0, 0.5])


@pytest.mark.parametrize("label", [-1, 3, 2**32])
@pytest.mark.parametrize(
    "loss", [am.nll_loss, am.cross_entropy, lambda x, y: am.cross_entropy(x, y, "sum", 0.1)]
)
def test_a_bad_label(loss, label):
    with pytest.raises(IndexError, match=f"label {label} is out of range"):
        loss(np.zeros((2, 3)), [0, label])


@pytest.mark.parametrize(
    ("loss", "target"),
    [
        *((loss, np.zeros(0, int)) for loss in (am.nll_loss, am.cross_entropy, am.accuracy)),
        *((loss, np.zeros((0, 3))) for loss in (am.cross_entropy, am.mse_loss)),
        (am.binary_cross_entropy_with_logits, np.zeros((0, 3))),
    ],
)
def test_an_empty_batch(loss, target):
    with pytest.raises(ValueError, match="empty batch"):
        loss(am.Tensor(np.zeros((0, 3)), True), target)


@pytest.mark.parametrize("loss", [am.mse_loss, am.binary_cross_entropy_with_logits])
def test_a_column_against_a_flat_target(loss):
    with pytest.raises(ValueError, match=rf"{loss.__name__} .* \(2, 1\) and \(2,\)"):
        loss([[1.0], [3.0]], [1.0, 3.0])


def test_labels_must_be_integers_of_the_right_shape():
    with pytest.raises(TypeError, match="integer labels"):
        am.cross_entropy(np.zeros((2, 3)), [0.0, 1.0])
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(2, 1\)"):
        am.cross_entropy(np.zeros((2, 3)), [[0], [1]])


def test_an_unknown_reduction():
    with pytest.raises(ValueError, match=r"^reduction must be .* not 'avg'"):
        am.cross_entropy(np.zeros((2, 3)), [0, 1], "avg")


def test_rand_takes_sizes_or_a_shape():
    assert am.rand(2, 3).shape == am.rand((2, 3)).shape == (2, 3)


def test_dropout_is_seeded_fresh_and_keeps_the_mean():
    x = am.Tensor(np.ones(20_000, np.float32), True)
    am.manual_seed(0)
    first, second = am.dropout(x, 0.25), am.dropout(x, 0.25)
    am.manual_seed(0)
    assert am.dropout(x, 0.25).tolist() == first.tolist() != second.tolist()
    assert first.dtype == np.float32
    assert first.mean().item() == pytest.approx(1, abs=0.02)
    assert ((first == 0) & (second == 0)).mean().item() == pytest.approx(0.25**2, abs=0.01)
    first.sum().backward()
    assert x.grad.tolist() == first.tolist()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_large_relu_equals_a_small_one(dtype):
    x = np.array([-np.inf, -1, -0.0, 0, 2, np.inf, np.nan], dtype)
    out = am.relu(np.tile(x, 1000)).numpy()
    np.testing.assert_array_equal(out, np.tile(am.relu(x).numpy(), 1000), strict=True)
    assert (np.signbit(out[:6]) == np.signbit(am.relu(x).numpy()[:6])).all()
