"""What a picture still knows after a training loop."""

import gc
import weakref

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.core.tensor import array_of, node_of
from autograd_mini.viz.notes import FIRST_PASSES, LATEST_PASSES, passes
from autograd_mini.viz.reading import read_graph
from tests.viz.pictures import records, verdict

STEPS = FIRST_PASSES + 2


@pytest.fixture(autouse=True)
def no_line_is_a_loop_yet():
    passes.clear()


def losses(model, loss_of, steps=STEPS, **options):
    optimizer, found = optim.SGD(model.parameters(), lr=0.1), []
    for _ in range(steps):
        optimizer.zero_grad()
        found.append(loss_of())
        found[-1].backward(**options)
        optimizer.step()
    return found


def figures(loss):
    return [(x.title, x.value.shape, x.magnitude, x.size) for x in read_graph(loss) if x.node]


def recurrent():
    model = nn.LSTM(3, 8)
    model.bias_hh_l0.requires_grad = False
    return model, lambda: (am.dropout(model(am.randn(5, 4, 3))[0], 0.5) ** 2).mean()


def convolutional():
    model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.MaxPool2d(2), nn.Flatten())
    return model, lambda: am.cross_entropy(model(am.randn(16, 1, 20, 20)), np.arange(16))


def writing():
    def loss_of():
        rows = model(am.randn(40, 3))
        for row in range(1, 5):
            rows[row] += np.tanh(rows[row - 1])
        return (rows * rows).mean()

    return (model := nn.Linear(3, 10)), loss_of


@pytest.mark.parametrize("build", [recurrent, convolutional, writing])
def test_a_loops_last_pass_has_all_its_numbers_after_the_step(build):
    found = []
    for retain_graph in (False, True):
        am.manual_seed(0)
        loss = losses(*build(), retain_graph=retain_graph)[-1]
        assert (len(node_of(loss).note) == 3) is not retain_graph  # it was put off
        found.append(figures(loss))
        assert figures(loss) == found[-1]
    for ours, kept in zip(*found, strict=True):
        assert ours == (*kept[:2], pytest.approx(kept[2]), pytest.approx(kept[3]))


def test_drawing_changes_no_gradient_and_the_graph_stays_freed():
    model, loss_of = recurrent()
    loss = losses(model, loss_of)[-1]
    before = model.weight_ih_l0.grad.numpy()
    am.draw(loss)
    np.testing.assert_array_equal(model.weight_ih_l0.grad, before)
    with pytest.raises(RuntimeError, match="freed its graph"):
        loss.backward()


@pytest.mark.parametrize("keeps", ["losses", "outputs", "nothing"])
def test_old_weights_do_not_pile_up(keeps):
    model, weights, outputs = nn.Linear(3, 2), [], []

    def loss_of():
        weights.append(weakref.ref(array_of(model.weight)))
        out = model(am.randn(4, 3))
        outputs.extend([out] * (keeps == "outputs"))
        return out.sum()

    kept = losses(model, loss_of, 30) if keeps == "losses" else len(losses(model, loss_of, 30))
    gc.collect()
    living = {id(each()) for each in weights if each() is not None}
    assert kept and len(living) == (LATEST_PASSES if keeps == "losses" else 0)


def test_an_older_pass_of_a_loop_has_its_shapes(tmp_path):
    found = losses(*convolutional(), STEPS + LATEST_PASSES)
    old, last = figures(found[STEPS - 1]), figures(found[-1])
    assert [each[:2] for each in old] == [each[:2] for each in last]
    assert {each[2:] for each in old[:-1]} == {(None, None)}
    assert records(found[STEPS - 1], tmp_path)["conv2d"]["value"] == ["value not kept", []]


@pytest.mark.parametrize("keeps_loss", [True, False])
def test_an_output_is_drawn_with_numbers_while_its_loss_lives(keeps_loss, tmp_path):
    model, outputs = nn.Linear(3, 2), []

    def loss_of():
        outputs.append(model(np.ones((4, 3), np.float32)))
        return outputs[-1].sum()

    kept = losses(model, loss_of)[-1:] * keeps_loss
    *_, (_, shape, _, size) = figures(outputs[-1])
    assert shape == (4, 2) and size == (pytest.approx(8**0.5) if kept else None)
    assert {"matmul", "add", "weight", "bias"} < set(records(outputs[-1], tmp_path))
    assert [x.value.shape for x in read_graph(outputs[-1]) if x.role == "input"] == [(4, 3)]


@pytest.mark.parametrize("spare", [0, 1], ids=["fails", "differs"])
def test_an_op_with_a_state_gives_no_wrong_figure(spare):
    factors = list(range(1, STEPS + spare + 1))
    drifting = am.Op("drifting", lambda x: x * factors.pop(), lambda g, out, x: g)
    model = nn.Linear(3, 2)
    loss = losses(model, lambda: drifting(model(np.ones(3, np.float32))).sum())[-1]
    assert {each[2:] for each in figures(loss)[:-1]} == {(None, None)}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_first_nan_of_a_loop_is_named_long_after():
    model, shifts = nn.Linear(3, 2), iter([1] * STEPS + [-1000] * 10)
    found = losses(model, lambda: np.log(model(np.ones(3)) ** 2 + next(shifts)).sum(), STEPS + 10)
    assert "log made the first NaN" in verdict(am.draw(found[STEPS]))


@pytest.mark.parametrize("stepped", [False, True])
def test_large_weights_are_not_kept_so_their_pass_has_numbers_until_they_change(stepped, tmp_path):
    x = am.Tensor(np.full((2000, 200), 2.0), True)
    for _ in range(STEPS):
        loss = (3 * x[:200] * 5).sum()
        loss.backward()
    memory = weakref.ref(array_of(x))
    if stepped:
        optim.SGD([x], lr=1e-12).step()
    assert array_of(x) is memory()
    record = records(loss, tmp_path)["multiply(3, ·)"]
    assert record["value"] == (["value not kept", []] if stepped else ["|value|", [["1200"]]])
    assert record["grad"] == (["grad not kept", []] if stepped else ["|grad|", [["1000"]]])
