import base64
import io
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from autograd_mini import nn, optim
from autograd_mini.training import Recipe, train
from tests.training.making import tiny_dataset, write_model, write_table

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

    cells = re.findall(r"<td(?: style[^>]*)?>(\d*)</td>", page.source)[:9]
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


@pytest.mark.parametrize(("classes", "shown"), [(3, 3), (60, 60), (104, 100)])
def test_convolutions_have_their_picture_and_many_classes_their_axes(classes, shown):
    recipe = Recipe(
        network=lambda shape, classes: nn.Sequential(
            nn.Conv2d(1, 4, 3, stride=50), nn.Flatten(), nn.Linear(36, classes)
        ),
        optimizer=optim.Adam,
        batch_size=45,
        epochs=1,
    )
    train(recipe, tiny_dataset(classes, classes, side=104), out="run", eager=True)
    page = Page("run")
    assert page.images()[-1].shape == (4, 16, 3)
    on_top = re.findall(r"<th><span>(\d+)</span>", page.source)
    assert len(on_top) == shown and re.findall(r"<tr><th>(\d+)</th>", page.source) == on_top


def test_small_numbers_are_worded_rightly(model):
    train(model, tiny_dataset(), out="run", epochs=1, validation=0.004, eager=True)
    text = Page("run").text
    assert "\n1\nepoch\n" in text and "0.4% of the training images" in text


def test_a_table_shows_its_columns_and_its_mistaken_rows():
    table = write_table(Path("shop.csv"))
    Path("test.csv").write_text(table.read_text() + "\n0.123,<blue>,,=yes")
    train("table_mlp", table, test_data="test.csv", out="run", epochs=20, eager=True)
    page = Page("run")
    importances = dict(re.findall(r"<th>(noise|=colour|weight)</th>.*?</span>(.*?)<", page.source))
    assert float(importances["noise"]) < 0.05 < 0.3 < float(importances["weight"])
    assert "one-hot: <blue>, red" in page.text and "misjudged 1 of the 101 test rows" in page.text
    assert "\n<blue>\n0.123\n" in page.text and not page.images()


@pytest.mark.filterwarnings("error")
def test_layers_named_in_any_script_give_no_warning(tmp_path, capfd):
    extra = "class Named(nn.Module):\n    def __init__(self): self.層 = nn.Linear(8, 8)\n"
    extra += "    def forward(self, x): return self.層(x)"
    train(
        write_model(tmp_path / "m.py", "Named()", extra=extra),
        tiny_dataset(),
        out="run",
        eager=True,
    )
    assert "2.層: Linear" in Page("run").text and capfd.readouterr() == ("", "")


MEASURES = """() => {
    const all = (query) => [...document.querySelectorAll(query)];
    const box = (element) => element.getBoundingClientRect();
    const light = (colour) => Number(colour.match(/\\d+/)[0]) > 127;
    document.querySelector(".wide").scrollLeft = 1000;
    return {
        width: document.documentElement.scrollWidth,
        smallest: Math.min(...all(".charts text").map((text) => box(text).height)),
        covered: all(".charts svg").some((s) => box(s.nextElementSibling).top < box(s).bottom - 1),
        labelsInView: all(".confusion tbody th").every((label) => box(label).left >= 0),
        lightPaper: light(getComputedStyle(document.body).backgroundColor),
        lightInk: all(".charts text").map((text) => light(getComputedStyle(text).fill)),
    };
}"""


def test_the_report_can_be_read_on_a_phone_in_either_theme(model):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    names = [f"a class with the name {n}" for n in range(20)]
    train(model, tiny_dataset(50, 20, side=20), class_names=names, out="run", eager=True)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        for theme in ("light", "dark"):
            page = browser.new_page(viewport={"width": 390, "height": 844}, color_scheme=theme)
            page.goto(Path("run/report.html").resolve().as_uri())
            found = page.evaluate(MEASURES)
            assert found["width"] == 390 and found["smallest"] >= 11
            assert found["labelsInView"] and not found["covered"]
            assert found["lightPaper"] == (theme == "light")
            assert set(found["lightInk"]) == {theme == "dark"}
