import copy
import pickle

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn, optim

CLONES = pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))], ids=["copy", "pickle"]
)


def test_a_tensor_shares_no_memory_with_its_source_or_its_copies():
    source = np.ones(2)
    x = am.Tensor(source)
    source[:] = x.numpy()[:] = np.asarray(x)[:] = 9
    assert x.tolist() == [1, 1]


@pytest.mark.parametrize(
    "take", [am.Tensor, am.Tensor.detach, np.copy, copy.copy, lambda x: x.astype(float)]
)
def test_a_value_taken_earlier_outlives_an_update(take):
    x = am.Tensor([1.0, 2.0])
    earlier = take(x)
    x += 1
    x[0] = 7
    assert (x.tolist(), earlier.tolist()) == ([7, 3], [1, 2])


def test_in_place_operators_update_weights_and_running_totals():
    w = same = am.Tensor(3.0, True)
    with pytest.raises(RuntimeError, match="no_grad"):
        w += 1
    total = am.Tensor(0.0)
    total += w * w
    total *= 2
    total.backward()
    with am.no_grad():
        w -= w.grad / 12
        w **= 3
    assert w is same
    assert (w.item(), w.requires_grad) == (8, True)


def test_comparing_with_what_is_no_number():
    x = am.Tensor(1.0)
    assert x not in [None, "text"]
    assert x == pytest.approx(1.0)


def test_reprs():
    x = am.Tensor([1, 2], True, np.float32, name="x")
    assert repr(x) == "Tensor([1., 2.], dtype=float32, name='x', requires_grad=True)"
    assert repr(x.sum()) == "Tensor(3., dtype=float32, op=sum)"
    assert f"{x.sum():.2f}" == "3.00"


@CLONES
def test_a_leaf_is_cloned_whole(clone):
    x = am.Tensor([1, 2], True, np.float32, name="x")
    (x * x).sum().backward(create_graph=True)
    twin = clone(x)
    assert (repr(twin), twin.grad.tolist()) == (repr(x), [2, 4])
    twin.sum().backward()
    assert (twin.grad.tolist(), x.grad.tolist()) == ([3, 5], [2, 4])


@CLONES
def test_a_computed_tensor_is_cloned_only_when_no_gradient_is_lost(clone):
    loss = am.Tensor(2.0, True) * 3
    with pytest.raises(TypeError, match="detach"):
        clone(loss)
    loss.backward()
    assert repr(clone(loss)) == "Tensor(6.)"


@CLONES
def test_a_model_and_its_optimizer_train_on_as_before(clone):
    def step(model, optimizer):
        optimizer.zero_grad()
        loss = am.cross_entropy(model(np.eye(3, dtype=np.float32)), [0, 1, 1])
        loss.backward()
        optimizer.step()
        return loss.item()

    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 2))
    pair = model, optim.Adam(model.parameters(), lr=0.1)
    step(*pair)
    twin = clone(pair)
    assert [step(*pair) for _ in range(3)] == pytest.approx([step(*twin) for _ in range(3)])
    assert type(twin[0][0].weight) is nn.Parameter
