import functools
import shutil
from pathlib import Path

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini.core.operators import REGISTRY
from autograd_mini.viz.rules import rule_source, rules_of
from tests.viz.pictures import AWKWARD_NAMES, differentiated, perceptron_loss, product

OFFLINE = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


def test_a_rule_is_shown_without_the_statement_around_it():
    first, second = lambda g, out, x, y: g * y, lambda g, out, x, y: (lambda: g)() * x
    assert rules_of(am.Op("f", np.add, first, functools.partial(second), None)) == [
        "lambda g, out, x, y: g * y",
        "lambda g, out, x, y: (lambda: g)() * x",
        "no gradient",
    ]
    assert rules_of(REGISTRY[np.sin]) == [
        "# the gradient times this slope\nlambda out, x: np.cos(x)"
    ]


def test_rules_that_are_no_lambda_in_a_file():
    def doubled(grad, out, x):
        return 2 * grad

    assert rule_source(doubled) == "def doubled(grad, out, x):\n    return 2 * grad"
    assert rule_source(eval("lambda g, out, x: g")) == "<lambda>  # source not found"
    assert rule_source(np.multiply) == "multiply  # source not found"


def test_the_page_names_the_file_and_not_its_folder(tmp_path):
    am.draw(differentiated(perceptron_loss())).save(tmp_path / "graph.html")
    page = (tmp_path / "graph.html").read_text("utf-8")
    assert "pictures.py:" in page
    assert str(Path(__file__).parents[2]) not in page


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a tensor's page. It must raise no error and ask for no other file."""
    page, errors, requests = browser.new_page(), [], []
    path = tmp_path / "graph.html"
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def show(tensor):
        am.draw(tensor).save(path)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert (errors, requests) == ([], [path.as_uri()])


def test_a_click_shows_heatmaps_the_rule_and_the_line(visit):
    x = am.Tensor([[1.0, -2.0], [0.0, np.nan]], True)
    page = visit(differentiated(np.square(x).sum() + perceptron_loss()))
    page.locator(".node", has_text="square").click()
    assert page.locator(".heatmap div").all_inner_texts() == ["1", "4", "0", "NaN", *"1111"]
    rule, line = page.locator("aside pre").all_inner_texts()
    assert rule.endswith("lambda out, x: 2 * x")
    assert line.startswith("test_page.py:") and "np.square(x).sum()" in line
    page.locator(".node", has_text="relu").click()
    assert "the first 6 × 32 of 300 elements" in page.inner_text("aside")


def test_stepping_forward_and_backward(visit):
    page = visit(differentiated(product()))

    def state():
        selectors = (".node.waiting", ".backward:not(.waiting)", ".node:not(.no-gradient-yet)")
        return page.inner_text("#status"), *(page.locator(s).count() for s in selectors)

    page.click("#next")
    assert state() == ("Forward 1 of 2: multiply", 1, 0, 0)
    page.keyboard.press("ArrowRight")
    assert state() == ("Forward 2 of 2: y = tanh", 0, 0, 0)
    page.keyboard.press("ArrowRight")
    assert state() == ("Backward 1 of 2: y = tanh", 0, 1, 2)
    page.click("#next")
    page.click("#next")
    assert state() == ("Backward 2 of 2: multiply", 0, 3, 4)
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("aside h2") == "y = tanh"
    page.keyboard.press("Escape")
    assert state() == ("", 0, 3, 4)


def test_panning_and_zooming(visit):
    page = visit(product())
    place = page.locator("#n2").bounding_box
    start = place()
    page.mouse.move(100, 100)
    page.mouse.down()
    page.mouse.move(160, 130)
    page.mouse.up()
    assert (place()["x"], place()["y"]) == pytest.approx((start["x"] + 60, start["y"] + 30), abs=1)
    page.keyboard.press("+")
    assert place()["width"] == pytest.approx(start["width"] * 1.25, rel=0.02)
    page.dispatch_event("main svg", "wheel", {"deltaY": 300})
    assert place()["width"] < start["width"]
    page.click("#all")
    assert place() == pytest.approx(start)


def test_names_stay_text_in_the_page(visit):
    page = visit(sum(am.Tensor(1.0, True, name=name) for name in AWKWARD_NAMES))
    for name in AWKWARD_NAMES:
        page.locator(".node", has_text=name).dispatch_event("click")
        assert page.inner_text("aside h2") == name
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
