"""Some eager ops take a faster way for large arrays, which the op table's small ones never see."""

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn

torch = pytest.importorskip("torch")
rng = np.random.default_rng(0)
ROWS, MASK = rng.integers(-9, 9, (4, 50)), rng.random((40, 50)) < 0.5
F = torch.nn.functional


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2), (3, 2, 1, 0)])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (am.gelu, F.gelu),
        (am.softmax, lambda x: x.softmax(-1)),
        (lambda x: am.log_softmax(x, 1), lambda x: x.log_softmax(1)),
        (nn.BatchNorm2d(6, dtype=float), torch.nn.BatchNorm2d(6).double()),
        (nn.LayerNorm(50, dtype=float), torch.nn.LayerNorm(50).double()),
        (nn.GroupNorm(2, 6, dtype=float), torch.nn.GroupNorm(2, 6).double()),
        (lambda x: am.max_pool2d(x, 2), lambda x: F.max_pool2d(x, 2)),
        (lambda x: am.max_pool2d(am.relu(x), 3, 2, 1), lambda x: F.max_pool2d(x.relu(), 3, 2, 1)),
        (lambda x: x[ROWS], lambda x: x[torch.tensor(ROWS)]),
        (lambda x: x.sum(2), lambda x: x.sum(2)),
        (lambda x: x @ x[0, 0].T, lambda x: x @ x[0, 0].T),
        (lambda x: np.where(MASK, x, 0) ** 2, lambda x: x.where(torch.tensor(MASK), 0) ** 2),
    ],
)
def test_against_pytorch(ours, theirs, order):
    x = rng.standard_normal(np.array([9, 6, 40, 50])[np.argsort(order)]).transpose(order)
    mine, other = am.Tensor(x, True), torch.tensor(x, requires_grad=True)
    out, expected = ours(mine), theirs(other)
    np.testing.assert_allclose(out.numpy(), expected.detach(), atol=1e-11)
    seed = rng.standard_normal(out.shape)
    out.backward(seed)
    expected.backward(torch.tensor(seed))
    np.testing.assert_allclose(mine.grad.numpy(), other.grad, atol=1e-11)


def test_softmax_keeps_nan_and_masks_to_their_rows():
    x = rng.standard_normal((40, 50))
    x[3, 7], x[5] = np.nan, -np.inf
    out = am.softmax(x).numpy()
    assert np.isnan(out).any(1).nonzero()[0].tolist() == [3]
    assert not out[5].any()


def test_a_mask_stops_an_infinite_gradient():
    x = am.Tensor(np.ones(MASK.shape), True)
    np.where(MASK, x, 0).backward(np.where(MASK, 2, np.inf))
    np.testing.assert_array_equal(x.grad.numpy(), 2 * MASK)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_large_relu_passes_back_the_bits_that_a_small_one_does(dtype):
    seed = np.array([-np.inf, -1, -0.0, 0, 2, np.inf, np.nan] * 2, dtype)
    for copies in (1, 1000):
        x = am.Tensor(np.tile(np.repeat([1, -1], 7).astype(dtype), copies), True)
        am.relu(x).backward(np.tile(seed, copies))
        assert x.grad.numpy()[:14].tobytes() == np.append(seed[:7], np.zeros(7, dtype)).tobytes()


@pytest.mark.parametrize("shape", [(257, 3), (33_001, 17), (300, 5000), (600_001, 2)])
def test_a_sum_of_many_rows_takes_each_once(shape):
    x = rng.integers(-3, 4, shape)
    assert am.Tensor(x.astype(np.float32)).sum(0).tolist() == x.sum(0).tolist()


def test_adding_gradients_spoils_none_that_is_shared():
    a, b = (am.Tensor(np.ones(100_000), True) for _ in range(2))
    tripled, seed = a * 3, np.ones(100_000)
    (middle := a + b).retain_grad()
    (middle * 2 + tripled + a).backward(seed)
    for array, value in [(a.grad, 6), (b.grad, 2), (middle.grad, 2), (seed, 1)]:
        np.testing.assert_array_equal(array, value)


def test_adding_at_a_row_that_is_not_there():
    with pytest.raises(IndexError, match="index 9 is out of bounds"):
        np.add.at(am.Tensor(np.zeros((9, 20))), ROWS + 1, np.ones((*ROWS.shape, 20)))
