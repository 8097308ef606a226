"""Graphs to draw, and what a reader would see in a drawing of them."""

import base64
import json
import re
import zlib
from xml.etree import ElementTree

import numpy as np

import autograd_mini as am
from autograd_mini import nn

AWKWARD_NAMES = [
    '</script><img src=x onerror="window.ran=1">',
    '"]; a -> b [label="',
    "<B>bold</B> &amp; &lt; &#65; & -->",
    r"\N \G \l \\ ends with \ ".strip(),
    "$script ${svg} {0} %s ]]> 'é' 名前",
]


def groups(drawing, kind):
    found = ElementTree.fromstring(drawing.svg()).iterfind(".//{*}g")
    return [group for group in found if kind in group.get("class", "").split()]


def words(element):
    return [" ".join(text.text.split()) for text in element.iterfind(".//{*}text")]


def texts(drawing, kind="node"):
    """The lines of text in each node or cluster."""
    return [words(group) for group in groups(drawing, kind)]


def cards(drawing):
    return {lines[0]: lines[1:] for lines in texts(drawing)}


def product():
    """y = tanh(a·b), where a = 2 and b = −0.25."""
    a, b = am.Tensor(2.0, True, name="a"), am.Tensor(-0.25, True, name="b")
    y = np.tanh(a * b)
    y.name = "y"
    return y


def classifier_loss(*layers):
    images = np.random.default_rng(0).random((6, 300), np.float32)
    return am.nll_loss(nn.Sequential(*layers, nn.LogSoftmax())(images), np.arange(6))


def perceptron_loss(activation=nn.ReLU):
    am.manual_seed(0)
    return classifier_loss(nn.Linear(300, 50), activation(), nn.Linear(50, 10))


def differentiated(tensor, **options):
    tensor.backward(**options)
    return tensor


def page_data(drawing, folder):
    """What the page's script is given."""
    drawing.save(path := folder / "graph.html")
    packed = re.search(r'<script id="graph"[^>]*>([^<]*)<', path.read_text("utf-8"))[1]
    return json.loads(zlib.decompress(base64.b64decode(packed)))


def records(tensor, folder):
    """The page's record of the first vertex of each title."""
    vertices = page_data(am.draw(tensor), folder)["vertices"][1:]
    return {vertex["title"]: vertex for vertex in reversed(vertices)}


def verdict(drawing):
    """The words of the node that is marked as the culprit, or None."""
    marked = [x for x in groups(drawing, "node") if x.find("*[@stroke-width='3']") is not None]
    assert len(marked) <= 1
    return " ".join(words(marked[0])) if marked else None
