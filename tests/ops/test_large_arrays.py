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


def test_adding_at_a_row_that_is_not_there():
    with pytest.raises(IndexError, match="index 9 is out of bounds"):
        np.add.at(am.Tensor(np.zeros((9, 20))), ROWS + 1, np.ones((*ROWS.shape, 20)))
