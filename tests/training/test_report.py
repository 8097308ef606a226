import base64
import io
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from autograd_mini import nn, optim
from autograd_mini.training import Recipe, train
from tests.training.making import tiny_dataset, write_model

HOSTILE = ["<script>alert(1)</script>", '"><img src=x>', r"$\frac{$ & _x"]


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text, self.source = [], "", Path(folder, "report.html").read_text("utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + "\n"

    def images(self):
        sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        files = (base64.b64decode(s.removeprefix("data:image/png;base64,")) for s in sources)
        return [np.asarray(Image.open(io.BytesIO(file))) for file in files]


def test_the_report_shows_the_runs_own_results(model):
    dataset = tiny_dataset()
    run = train(model, dataset, out="run", epochs=1, lr=0.02, eager=True)
    page, chances = Page("run"), run.predict(dataset.test.images)
    predicted, labels = chances.argmax(axis=1), dataset.test.labels

    cells = re.findall(r"<td[^>]*background[^>]*>(\d*)</td>", page.source)
    pairs = [((labels == a) & (predicted == b)).sum() for a in range(3) for b in range(3)]
    assert [int(cell or 0) for cell in cells] == pairs
    *mistakes, first_layer = page.images()
    wrong = sorted(np.flatnonzero(predicted != labels), key=lambda row: -chances[row].max())
    assert wrong
    np.testing.assert_array_equal(mistakes, dataset.test.images[wrong[:16]])
    is_orange = first_layer[:6, :6, 0] >= first_layer[:6, :6, 2]
    np.testing.assert_array_equal(is_orange.ravel(), run.network[1].weight.numpy()[0] > 0)
    for expected in ("SGD(momentum=0.9)", "0.02", "Gradient norm", "1: Linear", "3.weight"):
        assert expected in page.text
    assert f"{run.record.kept.test_accuracy:.2%}" in page.text


def test_names_stay_text_and_nothing_is_fetched(tmp_path):
    extra = (
        "class Named(nn.Module):\n"
        f"    def __init__(self): self.parts = {{name: nn.LayerNorm(8) for name in {HOSTILE}}}\n"
        "    def forward(self, x): return sum(part(x) for part in self.parts.values())"
    )
    model = write_model(tmp_path / "<b>.py", layers="Named()", extra=extra)
    train(model, tiny_dataset(), out="run", class_names=HOSTILE, validation=0.2, eager=True)
    page = Page("run")
    for name in HOSTILE:
        assert f"\n{name}\n" in page.text and f"2.parts.{name}: LayerNorm" in page.text
    assert "\n<b>\n" in page.text and not {"script", "link"} & {tag for tag, _ in page.tags}
    for _, attributes in page.tags:
        for key in {"src", "href", "xlink:href"} & set(attributes):
            assert attributes[key].startswith(("data:", "#"))


@pytest.mark.parametrize(("classes", "pictures"), [(3, 0), (45, 1)])
def test_convolutions_and_many_classes_have_their_pictures(classes, pictures):
    recipe = Recipe(
        network=lambda shape, classes: nn.Sequential(
            nn.Conv2d(1, 4, 3, stride=21), nn.Flatten(), nn.Linear(36, classes)
        ),
        optimizer=optim.Adam,
        batch_size=45,
        epochs=1,
    )
    train(recipe, tiny_dataset(45, classes, side=45), out="run", eager=True)
    shapes = [image.shape for image in Page("run").images()]
    assert shapes[-1] == (4, 16, 3) and shapes.count((45, 45, 3)) == pictures
