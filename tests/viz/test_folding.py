import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.viz.boxes import contents, repetitions
from autograd_mini.viz.fold import ROOM_INSIDE, Folding
from autograd_mini.viz.reading import read_graph
from tests.viz import models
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
    spreads = [models.Spread() for _ in range(3)]
    block = nn.Sequential(nn.Linear(300, 20), nn.Dropout(), *spreads)
    loss = classifier_loss(block, nn.Linear(20, 10))
    assert {"0.1: Dropout", "0.2: Spread", "1.weight"} <= set(cards(am.draw(loss)))
    assert {"0.0.weight", "constant"} <= set(cards(am.draw(loss, max_nodes=100)))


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
    boxes = [lines for lines in texts(am.draw(np.stack(terms))) if lines[0] == "98 more times"]
    assert "multiply made the first NaN" in boxes[0] and "NaN or inf inside" in boxes[1]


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
    [("xabababababy", [(1, 2, 10)]), ("abcabcabc", []), ("aaaaabcbcbcbc", [(5, 2, 8), (0, 1, 5)])],
)
def test_repetitions(text, runs):
    assert repetitions(list(map(ord, text))) == runs


def test_a_transformer_shows_its_blocks_and_the_inside_of_one():
    loss = models.transformer(blocks=4, width=16, length=8)
    shown = set(cards(am.draw(loss)))
    assert {"blocks.0.attention: Attention", *(f"blocks.{n}: Block" for n in (1, 2, 3))} <= shown
    for depth, name in ((2, "blocks.{}: Block"), (3, "blocks.{}.attention: Attention")):
        assert {name.format(n) for n in range(4)} <= set(cards(am.draw(loss, depth=depth)))
    assert "no room for more of this depth" in am.draw(loss, depth=3, max_nodes=32).source


def test_a_folded_lstm_shows_one_whole_cell():
    shown = Counter(lines[0] for lines in texts(am.draw(models.lstm(steps=30, width=8))))
    assert [shown[op] for op in ("sigmoid", "tanh", "multiply", "add", "slice")] == [3, 2, 3, 2, 5]
    assert shown["round 30 of 30"] == 1 and "the middle" not in shown


def test_a_round_starts_where_the_loops_body_does():
    w, h = nn.Parameter(np.ones(3)), np.ones(3)
    for _ in range(10):  # the first round lacks the ops that see only a constant
        z = np.exp(h) + w
        h = np.sin(z) * np.cos(z)
    assert cards(am.draw(h))["7 more times"][:2] == ["exp, add, sin, cos, multiply", "35 nodes"]


def test_the_middle_counts_layers_and_not_their_ops():
    layers = [layer for n in range(3, 43) for layer in (nn.Linear(n, n + 1), models.Spread())]
    shown = cards(am.draw(nn.Sequential(*layers)(np.ones((2, 3)))))
    in_view = Counter(title.partition(": ")[2] for title in shown)
    assert set(shown["the middle"][:2]) == {f"{40 - in_view[x]} {x}" for x in ("Linear", "Spread")}


def opens_to_single_ops(output, **options):
    graph = read_graph(output)
    folding = Folding(graph, options.get("depth"), options.get("max_nodes"))
    found, waiting = [], [folding.root]
    while waiting:
        box = waiting.pop()
        if box.members:
            members = folding.members(box)
            assert len(members) <= 2 * ROOM_INSIDE and sum(x.count for x in members) == box.count
            waiting += reversed(members)
        else:
            found.append(box)
    assert set(found) == set(graph) == set(contents([folding.root]))
    assert [x for x in found if x.node] == [x for x in graph if x.node]


def test_every_box_of_a_long_graph_opens():
    x = am.Tensor(0.5, True)
    opens_to_single_ops(np.stack([np.sin(x * k) for k in range(500)]))
    opens_to_single_ops(np.concatenate([am.Tensor([1.0], True) for _ in range(2001)]))
    opens_to_single_ops(models.lstm(steps=41, width=8), depth=0)
    opens_to_single_ops(tangle(0, 400))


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
    folded = Folding(whole, depth, room).folded()
    assert len(folded) <= room
    assert sum(vertex.count for vertex in folded) == len(whole)
    earlier = set()
    for vertex, edges in folded.items():
        assert {edge.source for edge in edges} <= earlier
        earlier.add(vertex)
    opens_to_single_ops(output, depth=depth, max_nodes=room)
    drawing = am.draw(output, depth=depth, max_nodes=room)
    assert len(texts(drawing)) == len(folded)
    said = re.findall(r"([\d,]+) nodes folded", drawing.source)
    assert said == ([f"{len(whole):,}"] if len(folded) < len(whole) else [])


@pytest.mark.parametrize(("seed", "steps", "depth"), [(68, 19, None), (223, 24, 1)])
def test_graphviz_lays_out_tangled_clusters_without_complaint(seed, steps, depth, capfd):
    am.draw(tangle(seed, steps), depth=depth, max_nodes=60).svg()
    assert capfd.readouterr().err == ""
