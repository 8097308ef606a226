import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.viz.fold import fold, repetitions
from autograd_mini.viz.reading import read_graph
from tests.viz.pictures import cards, classifier_loss, differentiated, perceptron_loss, texts


def test_modules_fold_at_a_depth():
    loss = perceptron_loss()
    layers = cards(am.draw(loss, depth=1))
    assert set(layers) == {
        "input",
        "0: Linear",
        "1: ReLU",
        "2: Linear",
        "3: LogSoftmax",
        "nll_loss",
    }
    assert layers["0: Linear"][:2] == ["15,050 parameters", "(6, 50)"]
    assert cards(am.draw(loss, depth=0))["Sequential"][:2] == ["15,560 parameters", "(6, 10)"]


def test_modules_fold_by_themselves_when_their_ops_do_not_fit():
    block = nn.Sequential(nn.Linear(300, 20), nn.BatchNorm1d(20), nn.Dropout(), nn.LayerNorm(20))
    loss = classifier_loss(block, nn.Linear(20, 10))
    assert {"0.1: BatchNorm1d", "0.2: Dropout", "1.weight"} <= set(cards(am.draw(loss)))
    assert {"0.1.weight", "constant"} <= set(cards(am.draw(loss, max_nodes=100)))


def test_a_loop_keeps_its_ends_and_its_shared_weight_and_gives_the_gradients_rate():
    weight, state = nn.Parameter(np.eye(5) / 2, name="W"), am.Tensor(np.ones(5), name="h")
    for _ in range(200):
        state = state @ weight + np.ones(5)
    drawing = am.draw(differentiated(state.sum()))
    shown = ["h", "W", "matmul", "input", "add", "198 more times", "matmul", "input", "add", "sum"]
    assert sorted(lines[0] for lines in texts(drawing)) == sorted(shown)
    box = cards(drawing)["198 more times"]
    assert box[:2] == ["matmul, add", "594 nodes"]
    assert box[-1] == "×0.5 each time, going back"


def test_a_vanishing_gradient_is_written_on_the_fold():
    am.manual_seed(0)
    hidden = [layer for _ in range(20) for layer in (nn.Linear(20, 20), nn.Sigmoid())]
    loss = classifier_loss(nn.Linear(300, 20), nn.ReLU(), *hidden, nn.Linear(20, 10))
    *_, first, _, last, _ = cards(am.draw(differentiated(loss)))["18 more times"]
    assert float(first.replace("−", "-")) < 1e-10 * float(last)


def test_a_fold_does_not_hide_nan():
    x = am.Tensor(1.0, True)
    terms = [x * (np.nan if k == 40 else 1.0) for k in range(100)]
    box = cards(am.draw(np.stack(terms)))
    assert any("NaN or inf inside" in lines for lines in box.values())


def test_many_leaves_or_many_uses_of_one():
    leaves = [am.Tensor([1.0], True) for _ in range(500)]
    assert set(cards(am.draw(np.concatenate(leaves)))) == {"500 parameter tensors", "concatenate"}
    assert texts(am.draw(np.concatenate(leaves[:1] * 500)), "edge") == [["500 times"]]


def test_a_chain_far_past_the_recursion_limit():
    x = am.Tensor(0.5, True)
    for _ in range(5000):
        x = np.sin(x)
    assert "5,001 nodes folded into 4" in am.draw(differentiated(x)).svg()


@pytest.mark.parametrize(
    ("text", "runs"),
    [("xabababababy", [(1, 2, 5)]), ("abcabcabc", []), ("aaaaabcbcbcbc", [(5, 2, 4), (0, 1, 5)])],
)
def test_repetitions(text, runs):
    assert repetitions(list(map(ord, text))) == runs


class Mix(nn.Module):
    def __init__(self, inner):
        self.inner, self.scale = inner, nn.Parameter(np.ones(2))

    def forward(self, x, y):
        return self.inner(x) * self.scale - y


def tangle(seed, steps):
    """Ops and shared, nested modules, wired at random and in part repeated."""
    random, linear = np.random.default_rng(seed), nn.Linear(2, 2)
    moves = [np.add, np.subtract, Mix(linear), Mix(nn.Tanh()), lambda x, y: linear(x)]
    moves += [lambda x, y: x + np.ones(2), lambda x, y: np.sin(x) * nn.Parameter(np.ones(2))]
    made = [am.Tensor(random.normal(size=2), True)]
    for _ in range(steps):
        move = moves[random.integers(len(moves))]
        for _ in range(random.choice([1, 1, 1, 6])):
            made.append(move(made[-1], made[random.integers(len(made))]))
    return differentiated(made[-1].sum())


@given(st.integers(0, 999), st.integers(1, 40), st.sampled_from([None, 0, 1]), st.integers(8, 40))
def test_any_graph_folds_to_size_in_order_and_accounts_for_every_node(seed, steps, depth, room):
    output = tangle(seed, steps)
    whole = read_graph(output)
    folded = fold(whole, depth, room)
    assert len(folded) <= room
    assert sum(vertex.count for vertex in folded) == len(whole)
    earlier = set()
    for vertex, edges in folded.items():
        assert {edge.source for edge in edges} <= earlier
        earlier.add(vertex)
    drawing = am.draw(output, depth=depth, max_nodes=room)
    assert len(texts(drawing)) == len(folded)
    said = re.findall(r"([\d,]+) nodes folded", drawing.source)
    assert said == ([f"{len(whole):,}"] if len(folded) < len(whole) else [])


@pytest.mark.parametrize(("seed", "steps", "depth"), [(68, 19, None), (223, 24, 1)])
def test_graphviz_lays_out_tangled_clusters_without_complaint(seed, steps, depth, capfd):
    am.draw(tangle(seed, steps), depth=depth, max_nodes=60).svg()
    assert capfd.readouterr().err == ""
