import runpy
from pathlib import Path
from xml.etree import ElementTree

import graphviz
import numpy as np
import pytest
from PIL import Image

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.viz.formatting import number
from autograd_mini.viz.style import BROKEN, LOOKS
from tests.viz.pictures import (
    AWKWARD_NAMES,
    cards,
    differentiated,
    groups,
    perceptron_loss,
    product,
    texts,
)


def outlines(drawing, kind):
    return [next(part for part in group if part.get("stroke")) for group in groups(drawing, kind)]


def test_scalars_show_values_and_then_gradients():
    y = product()
    before = am.draw(y)
    assert cards(before)["multiply"] == ["value", "−0.5"]
    assert not groups(before, "backward")
    assert cards(am.draw(differentiated(y))) == {
        "a": ["value", "2", "grad", "−0.197"],
        "b": ["value", "−0.25", "grad", "1.57"],
        "multiply": ["value", "−0.5", "grad", "0.786"],
        "y = tanh": ["value", "−0.462", "grad", "1"],
    }


def test_small_tensors_show_elements_and_large_ones_norms():
    small = am.Tensor([[1.0, 2], [3, 4]], True, name="small")
    large = am.Tensor(np.full((30, 30), 2.0), True, name="large")
    shown = cards(am.draw(differentiated(small.sum() + (3 * large).sum())))
    assert shown["small"] == ["(2, 2)", "value", *"1234", "grad", *"1111"]
    assert shown["large"] == ["(30, 30)", "|value|", "60", "|grad|", "90"]
    assert shown["multiply(3, ·)"] == ["(30, 30)", "|value|", "180", "|grad|", "30"]


@pytest.mark.parametrize("activation", [nn.ReLU, nn.Sigmoid])
def test_reference_models_have_one_node_for_each_op(activation):
    drawing = am.draw(differentiated(perceptron_loss(activation)))
    ops = ["matmul", "add", activation.__name__.lower(), "matmul", "add", "log_softmax", "nll_loss"]
    leaves = ["input", "input", "0.weight", "0.bias", "2.weight", "2.bias"]
    assert sorted(lines[0] for lines in texts(drawing)) == sorted(ops + leaves)
    assert texts(drawing, "cluster") == [
        ["Sequential", "15,560 parameters"],
        ["0: Linear", "15,050 parameters"],
        ["2: Linear", "510 parameters"],
    ]
    assert len({shape.get("fill") for shape in outlines(drawing, "node")}) == 4


def test_the_same_graph_gives_the_same_source_whether_or_not_it_was_freed():
    freed = am.draw(differentiated(perceptron_loss()))
    kept = am.draw(differentiated(perceptron_loss(), retain_graph=True))
    assert freed.source == kept.source


def test_drawing_leaves_backward_possible_and_is_a_snapshot():
    y = product()
    drawing = am.draw(y)
    y.backward()
    assert cards(drawing)["a"] == ["value", "2"]


def test_gradients_of_an_earlier_pass_are_not_shown():
    x = am.Tensor(3.0, True, name="x")
    (x**3).backward(create_graph=True)
    assert cards(am.draw(x * 2))["x"] == ["value", "3"]
    of_gradient = am.draw(x.grad)
    assert texts(of_gradient)[-1][-1] == "27"
    assert not groups(of_gradient, "backward")


def test_backward_arrows_thin_as_the_gradient_shrinks():
    x = am.Tensor(1.0, True)
    drawing = am.draw(differentiated(x * 1e-4 * 1e-4 * 1e3))
    widths = [float(line.get("stroke-width")) for line in outlines(drawing, "backward")]
    assert widths[0] < widths[1] < widths[2]
    assert len({line.get("stroke") for line in outlines(drawing, "backward")}) == 3


def test_a_share_of_a_summed_gradient_is_dashed():
    x = am.Tensor(1.0, True)
    arrows = outlines(am.draw(differentiated(np.sin(x) + np.cos(x))), "backward")
    assert ["stroke-dasharray" in line.attrib for line in arrows] == [True, True, False, False]


def test_nan_stands_out_from_where_it_starts():
    x = am.Tensor(0.0, True, name="x")
    drawing = am.draw(differentiated(np.sqrt(np.square(x)) + 1))
    shapes = outlines(drawing, "node")
    assert [shape.get("fill") == LOOKS[BROKEN].fillcolor for shape in shapes] == [1, 1, 0, 0]
    assert [shape.get("stroke-width") == "3" for shape in shapes] == [0, 0, 1, 0]
    assert cards(drawing)["x"][-1] == "NaN"


def test_operands_are_marked_where_order_or_number_matters():
    a, b = am.Tensor(1.0, True), am.Tensor(2.0, True)
    assert sorted(texts(am.draw(a / (b * b)), "edge")) == [[], ["divisor"], ["twice"]]


@pytest.mark.parametrize(
    "data", [1.0, [], [[]], [True], np.arange(300), np.ones((1, 1, 1)), np.float16([6e4] * 300)]
)
def test_a_tensor_without_a_graph_says_so(data, tmp_path):
    drawing = am.draw(am.Tensor(data))
    drawing.save(tmp_path / "lone.html")
    assert "no op was recorded" in drawing.svg()


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_names_stay_text(name):
    class Layer(nn.Module):
        def forward(self, x):
            return am.Op(name, np.exp, lambda g, out, x: g * out)(x + 1)

    Layer.__name__ = name
    drawing = am.draw(Layer()(am.Tensor(1.0, True, name=name)))
    assert [lines[0] for lines in texts(drawing)] == [name, "add(·, 1)", name]
    assert texts(drawing, "cluster") == [[name]]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("a\0\n\ud800", r"a\x00\n\ud800"),
        (" ", ""),
        (7, "7"),
        ("x" * 10**5, f"{'x' * 30}…{'x' * 30}"),
    ],
    ids=["unprintable", "blank", "number", "long"],
)
def test_names_that_cannot_be_written_as_they_are(name, shown):
    assert texts(am.draw(am.Tensor(1.0, True, name=name) + 1))[0][0] == shown


def test_spaces_and_joiners_of_other_scripts_stay_as_they_are():
    name = "a\u00a0b\u3000c\u200cd"
    assert name in am.draw(am.Tensor(1.0, True, name=name) + 1).source


def test_every_format_saves_without_a_system_graphviz(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    drawing = am.draw(differentiated(product()))
    for suffix in ("svg", "PNG", "pdf", "dot"):
        drawing.save(str(tmp_path / f"é.{suffix}"))
    assert ElementTree.parse(tmp_path / "é.svg").getroot().tag.endswith("svg")
    with Image.open(tmp_path / "é.PNG") as image:
        assert image.convert("RGBA").getpixel((1, 1)) == (255, 255, 255, 255)
        assert image.convert("L").getextrema()[0] < 60
    pdf = (tmp_path / "é.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and pdf.rstrip().endswith(b"%%EOF")
    assert (tmp_path / "é.dot").read_text("utf-8") == drawing.source
    assert drawing._repr_svg_() == drawing.svg()


def test_the_digraph_can_be_edited():
    drawing = am.draw(product(), direction="TB")
    assert isinstance(drawing.digraph, graphviz.Digraph)
    assert drawing.digraph.graph_attr["rankdir"] == "TB"
    drawing.digraph.node("remark", "look here")
    assert "look here" in cards(drawing)


def test_an_embeddings_input_keeps_its_name():
    rows = nn.Embedding(5000, 2)(am.Tensor([4996], name="tokens"))
    assert cards(am.draw(rows))["tokens"] == ["(1,)", "value", "4996"]


def test_bad_arguments(tmp_path):
    with pytest.raises(TypeError, match="takes a tensor"):
        am.draw(nn.Linear(1, 1))
    for option, value in [("depth", -1), ("direction", "up"), ("max_nodes", 2)]:
        with pytest.raises(ValueError, match=option):
            am.draw(product(), **{option: value})
    with pytest.raises(ValueError, match=r"must end in \.svg"):
        am.draw(product()).save(tmp_path / "graph.txt")
    assert not list(tmp_path.iterdir())


def test_numbers_are_short():
    values = [-0.0, 0.12345, 999.9, 12345.6, 1e5, 0.00099, -2.5e-17, -np.inf]
    shown = ["0", "0.123", "1000", "12346", "1e5", "9.9e−4", "−2.5e−17", "−inf"]
    assert list(map(number, values)) == shown


def test_the_manual_has_a_picture_for_each_example():
    folder = Path(__file__).parents[2] / "docs" / "pictures"
    for picture in runpy.run_path(str(folder / "make.py"))["PICTURES"]:
        saved = ElementTree.parse(folder / f"{picture.__name__}.svg")
        nodes = saved.findall(".//{*}g[@class='node']")
        drawn = [lines[0] for lines in texts(picture())]
        assert [node.findtext("{*}text") for node in nodes] == drawn
