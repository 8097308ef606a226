"""What the page is told: the chain rule, overviews of tensors, and lines."""

import functools
import json
import re
from pathlib import Path

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.core.tensor import node_of
from autograd_mini.ops.neural.normalization import standardize
from autograd_mini.ops.primitives.elementwise import chain
from autograd_mini.viz.formatting import figure, number
from autograd_mini.viz.page.formulas import SHARES, SLOPES
from autograd_mini.viz.page.overview import NAN, SHADES, ZERO, overview
from autograd_mini.viz.summary import measure, summarize
from tests.ops.table import ROWS, examples
from tests.viz import models
from tests.viz.pictures import differentiated, page_data, perceptron_loss, records

SOURCE = r"lambda|chain\(|Patch|[{}]"  # signs of the library's own code


def value(figure):
    return float(figure[1][0][0].replace("−", "-"))


def formulas(record):
    return [rule["formula"] for rule in record["rules"]]


def test_a_rule_has_the_users_names_and_its_numbers(tmp_path):
    x, w = am.Tensor(2.0, True, name="x"), nn.Parameter(-0.25, name="w")
    y = np.tanh(x * w)
    found = records(differentiated(y), tmp_path)
    (outer,), (to_x, to_w) = found["y = tanh"]["rules"], found["multiply"]["rules"]
    assert (outer["name"], outer["formula"]) == ("x * w", "1 - y * y")
    assert (to_x["name"], to_x["formula"], to_w["formula"]) == ("x", "w", "x")
    assert [value(to_w[part]) for part in ("arriving", "slope", "share")] == [0.786, 2, 1.57]


def test_names_are_bracketed_and_told_apart(tmp_path):
    x = am.Tensor(2.0, True, name="x")
    x = np.log(x + 1) * x
    x = np.exp(x)
    found = records(x, tmp_path)
    assert formulas(found["log"]) == ["1 / (x + 1)"]
    assert formulas(found["x = exp"]) == ["x′"]


@pytest.mark.parametrize("shape", [(), (2, 3), (20, 30)])
def test_the_shares_of_a_tensor_add_up(shape, tmp_path):
    x = am.Tensor(np.random.default_rng(0).normal(size=shape), True, name="x")
    loss = differentiated((np.sin(x) + x * x + x.T.sum() + np.exp(x).max()).sum())
    vertices = page_data(am.draw(loss), tmp_path)["vertices"]
    (index,) = (index for index, each in enumerate(vertices) if each.get("title") == "x")
    rules = [rule for op in vertices for rule in op.get("rules", ()) if rule["to"] == index]
    shares, total = [rule.get("part", rule["share"]) for rule in rules], vertices[index]["total"]
    assert len(shares) == 5 and {caption for caption, _ in shares} == {total[0]}
    assert sum(map(value, shares)) == pytest.approx(value(total), rel=0.01)


def test_a_layers_rules(tmp_path):
    found = records(differentiated(perceptron_loss()), tmp_path)
    assert formulas(found["relu"]) == ["0.output > 0"]
    assert formulas(found["matmul"]) == ["input.T @ grad"]
    assert found["add"]["rules"][1]["summed"]
    assert value(found["matmul"]["rules"][0]["share"]) == value(found["0.weight"]["grad"])


def test_a_weight_that_has_changed_gives_no_numbers(tmp_path):
    w = nn.Parameter(3.0, name="w")
    loss = differentiated(w * w)
    am.optim.SGD([w], lr=1).step()
    found = records(loss, tmp_path)
    assert found["w"]["isStale"] and "slope" not in found["multiply"]["rules"][0]


TEXTBOOK = {
    "add": np.add, "subtract": np.subtract, "negative": lambda a: -a, "positive": lambda a: +a,
    "astype": lambda a: a.astype(np.float32), "divide": np.divide, "power": np.power,
    "maximum": np.maximum, "minimum": np.minimum, "where": lambda a, b: np.where(a > 1, a, b),
    "clip": lambda a, b, c: np.clip(a, b - 0.5, c + 0.5), "relu": lambda a: am.relu(a - 1),
    "leaky_relu": lambda a: am.leaky_relu(a - 1), "softmax": lambda a: am.softmax(a),
    "log_softmax": lambda a: am.log_softmax(a), "chain": lambda a, b: chain(a, b),
    "absolute": lambda a: abs(a - 1), "hypot": np.hypot, "arctan2": np.arctan2, "tanh": np.tanh,
    "logaddexp": np.logaddexp, "sigmoid": lambda a: am.sigmoid(a),
    "standardize": lambda a, b, c, d: standardize(a, b, c, d),
    "det": lambda a: np.linalg.det(a), "norm": lambda a: np.linalg.norm(a - 1, 3, axis=0),
}  # fmt: skip


@pytest.mark.parametrize("name", [*SLOPES, *SHARES])
def test_a_textbook_formula_gives_what_the_rule_gives(name):
    f, random = TEXTBOOK[name], np.random.default_rng(0)
    count = getattr(f, "nin", None) or f.__code__.co_argcount
    node = node_of(f(*(am.Tensor(random.uniform(0.6, 1.5, (9, 9)), True) for _ in range(count))))
    assert node.op.name == name
    known = {"g": random.normal(size=node.out.shape), "out": node.out, **node.params}
    known |= {str(index): array for index, array in enumerate(node.values)}
    for index, formula in enumerate((SLOPES | SHARES)[name]):
        if rule := node.op.rule(index):
            result = eval(
                re.sub(r"\{(\w+)\}", r"known['\1']", formula),
                vars(np.linalg) | vars(np) | {"known": known},
            )
            expected = rule(known["g"], node.out, *node.values, **node.params)
            np.testing.assert_allclose(result * known["g"] if name in SLOPES else result, expected)


@pytest.mark.parametrize(
    ("left", "right"),
    [((3,), (3,)), ((3,), (3, 4)), ((2, 3), (3,)), ((2, 3), (3, 4)), ((5, 2, 3), (5, 3, 4))],
)
def test_the_formulas_of_matmul(left, right, tmp_path):
    random = np.random.default_rng(0)
    a, b = (am.Tensor(random.normal(size=s), True, name=n) for n, s in (("a", left), ("b", right)))
    (a @ b).backward(grad := random.normal(size=(a @ b).shape))
    known = {"a": a.numpy(), "b": b.numpy(), "grad": grad, "outer": np.outer}
    for formula, operand in zip(formulas(records(a @ b, tmp_path)["matmul"]), (a, b), strict=True):
        np.testing.assert_allclose(eval(formula, known), operand.grad.numpy())


def test_a_users_rule_is_read_from_its_source(tmp_path):
    def scaled(grad, out, x, y, by):
        """No part of the formula."""
        slope = by * np.cos(x)
        return grad * slope

    first, second = lambda g, out, x, y, by: g * y, lambda g, out, x, y, by: (lambda: g)() * x
    pairs = {
        (first, functools.partial(second)): ["grad * b", "(lambda: grad)() * a"],
        (scaled, None): ["slope = 2 * cos(a)\ngrad * slope"],
        (eval("lambda *_, by: 0"), None): ["<lambda>(grad, …), whose source was not found"],
    }
    for rules, expected in pairs.items():
        op = am.Op("add", lambda x, y, by: x + y, *rules)
        a, b = am.Tensor(1.0, True, name="a"), am.Tensor(2.0, True, name="b")
        assert formulas(records(differentiated(op(a, b, by=2)), tmp_path)["add"]) == expected


@pytest.mark.parametrize("build", [lambda: models.transformer(1, 16, 8), lambda: models.lstm(5, 8)])
def test_no_rule_of_a_model_shows_the_librarys_source(build, tmp_path):
    vertices = page_data(am.draw(differentiated(build())), tmp_path)["vertices"]
    written = [rule["formula"] for op in vertices for rule in op.get("rules", ())]
    assert len(written) > 50
    assert [text for text in written if re.search(SOURCE, text)] == []


def test_every_op_has_a_formula_and_a_share(tmp_path):
    count = 0
    for name in (name for name, row in ROWS.items() if row.differentiable):
        arrays, options = examples(name)[-1]
        out = ROWS[name].function(*(am.Tensor(x, x.dtype.kind == "f") for x in arrays), **options)
        if out.requires_grad:
            drawing = am.draw(differentiated(out, grad=np.ones(out.shape)))
            for op in page_data(drawing, tmp_path)["vertices"]:
                for rule in op.get("rules", ()):
                    assert "share" in rule and not re.search(SOURCE, rule["formula"]), name
                    count += 1
    assert count > 300


def test_a_layer_has_the_line_that_declared_it_and_no_folder(tmp_path):
    data = page_data(am.draw(differentiated(perceptron_loss())), tmp_path)
    layers = [
        each for each in data["vertices"] if each["role"] == "module" and "." not in each["title"]
    ]
    lines = {each["title"]: data["lines"][each["line"]] for each in layers}
    assert (
        lines["0: Linear"][2] == "nn.Linear(300, 50)"
        and lines["2: Linear"][2] == "nn.Linear(50, 10)"
    )
    assert lines["0: Linear"][0].startswith("pictures.py:")
    assert str(Path(__file__).parents[2]) not in json.dumps(data)


def shades(record):
    return np.frombuffer(record["cells"].encode(), np.int8).reshape(-1, record["columns"]) - ZERO


@pytest.mark.parametrize("shape", [(100, 784), (70_001,), (64, 32, 3, 3), (5000, 3)])
def test_an_overview_loses_no_element(shape):
    array = np.zeros(shape, np.float32)
    array.flat[[array.size // 2, -1]] = -7, np.nan
    record = overview(array, 400)
    cells = shades(record)
    assert 100 < cells.size <= 400 and cells[-1, -1] == NAN
    assert sorted(cells[cells != 0]) == [-SHADES, NAN]
    assert (record["range"], record["nans"], record["infinities"]) == (["−7", "0"], 1, 0)


def test_a_summary_counts_all_of_an_array_and_samples_it_evenly():
    array = np.arange(300.0 * 400).reshape(300, 400)
    array[0, :3] = np.nan, np.inf, np.nan
    record = overview(summarize(array), 4096)
    assert (record["nans"], record["infinities"], record["sampled"]) == (2, 1, True)
    low, high = (float(x) for x in record["range"])
    assert low < 0.05 * array.size and high > 0.9 * array.size


def test_integers_are_exact():
    assert overview(np.array([[4996, 2**62 + 1]] * 50), 4096)["written"][:2] == [
        "4996",
        str(2**62 + 1),
    ]
    assert figure("value", np.array([123456, -7])).rows == [["123456", "−7"]]


def test_complex_numbers():
    assert [number(z) for z in (1 + 2j, -0.5 - 1e-5j, complex(np.nan, 0))] == [
        "1+2j",
        "−0.5−1e−5j",
        "NaN+0j",
    ]
    assert figure("grad", np.array([3 + 4j], np.complex64)).rows == [["3+4j"]]
    large = np.full((100, 100), 3 + 4j)
    assert figure("value", large).rows == figure("value", summarize(large)).rows == [["500"]]
    record = overview(large, 100)
    assert record["complex"] and record["range"] == ["5", "5"]
    large[0, 0] = complex(0, np.nan)
    assert overview(large, 100)["nans"] == summarize(large).nans == 1


def test_the_norm_of_a_broadcast():
    assert measure(np.broadcast_to([3.0, 4.0], (10_000, 2))) == 500


def test_a_loops_gradients_are_not_changed_by_later_writes(tmp_path):
    x = am.Tensor(np.ones(1500), True)
    y = x * 2
    y[:1000] = 0
    z = y * 1
    z[1000:1400] = 0
    found = records(differentiated(z.sum()), tmp_path)
    assert value(found["z = multiply(·, 1)"]["grad"]) == round(1100**0.5, 1)
    assert value(found["y = multiply(·, 2)"]["grad"]) == 100**0.5
