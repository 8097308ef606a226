"""The page, from `file://`, with real keys and a real mouse."""

import itertools
import shutil

import numpy as np
import pytest

import autograd_mini as am
from tests.viz import models
from tests.viz.pictures import AWKWARD_NAMES, differentiated, perceptron_loss, product
from tests.viz.test_folding import tangle

OFFLINE = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip
WIDE, NARROW = {"width": 1400, "height": 850}, {"width": 390, "height": 800}


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request):
    api = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which(request.param)):
        pytest.skip(f"no {request.param} on PATH")
    with api.sync_playwright() as playwright:
        if request.param == "chromium":
            page = playwright.chromium.launch(executable_path=path, args=OFFLINE).new_page()
        else:
            try:
                firefox = playwright.firefox.launch(executable_path=path, channel="moz-firefox")
                page = firefox.new_page()
            except api.Error as error:
                pytest.skip(f"this Playwright cannot drive this Firefox: {error.message[:100]}")
        page.set_default_timeout(15_000)
        yield page


@pytest.fixture
def visit(tab, tmp_path):
    """Open a tensor's page. It must raise no error and ask for no other file."""
    errors, requests, numbers = [], [], itertools.count()
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: errors.append(message.text),
        "request": lambda request: requests.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def show(tensor, size=WIDE, **options):
        am.draw(tensor, **options).save(path := tmp_path / f"{next(numbers)}.html")
        tab.set_viewport_size(size)
        tab.goto(path.as_uri())
        tab.wait_for_selector("body.ready")
        return tab

    yield show
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert errors == []
    assert [url for url in requests if not url.startswith((tmp_path.as_uri(), "data:"))] == []


@pytest.fixture(scope="module")
def transformer():
    return differentiated(models.transformer(blocks=6, width=16, length=8))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def find(page, words):
    press(page, "/")
    page.keyboard.type(words)
    press(page, "Enter")


def card(page, title):
    return page.locator(".card", has=page.get_by_text(title, exact=True)).first


def lines(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def rectangles(page, selector):
    script = (
        "all => all.map(x => x.getBoundingClientRect()).map(r => [r.x, r.y, r.right, r.bottom])"
    )
    return np.array(page.locator(selector).evaluate_all(script)).reshape(-1, 4)


def overlaps(a, b):
    return ((a[:, None, :2] < b[None, :, 2:]) & (b[None, :, :2] < a[:, None, 2:])).all(axis=2)


def is_in_view(page, selector):
    return overlaps(rectangles(page, selector), rectangles(page, "#canvas")).any()


def test_boxes_open_down_to_ops_and_close_again(visit, transformer):
    page = visit(transformer)
    at_first = lines(page, ".card .title")
    press(page, "0")
    card(page, "4 more times").locator(".toggle").click()
    press(page, "ArrowDown", "ArrowDown", "Enter")
    assert page.inner_text("#panel h2") == "blocks.2: Block"
    press(page, "ArrowDown", "ArrowDown")
    page.click(".chosen .toggle")
    card(page, "weights = softmax").dispatch_event("click")
    assert lines(page, "#path .link")[-4:] == [
        "4 more times", "2: Block", "attention: Attention", "weights = softmax",
    ]  # fmt: skip
    assert lines(page, ".row[aria-selected=true] .title") == ["weights = softmax"]
    press(page, "Backspace", "Backspace", "Backspace")
    assert lines(page, ".card .title") == at_first
    assert lines(page, ".chosen .title") == ["4 more times"] and is_in_view(page, ".chosen")


def test_the_outline_opens_and_selects(visit, transformer):
    page = visit(transformer)
    page.locator(".row", has_text="head: Linear").locator(".toggle").click()
    page.locator(".row", has_text="bias").click()
    assert page.inner_text("#panel h2") == "head.bias" and is_in_view(page, ".chosen")


@pytest.mark.parametrize("size", [WIDE, NARROW], ids=["wide", "narrow"])
def test_search_finds_what_is_folded_away(visit, size):
    page = visit(differentiated(models.lstm(steps=40, width=8)), size)
    find(page, "gates round 27")
    assert lines(page, "#path .link")[-3:] == ["rounds 21–30", "round 27", "gates = add"]
    assert is_in_view(page, ".chosen") and page.is_visible("#side") == (size is WIDE)
    assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
    find(page, "from_state.weight")
    assert lines(page, "#panel h3")[0] == "The sum of 40 shares"
    page.click(".sum .more")
    assert page.locator(".sum .term").count() == 41
    find(page, "fab")  # which are also keys
    assert lines(page, "#results p") == ["0 matches"] and page.inner_text("#status") == ""


@pytest.mark.parametrize("direction", ["LR", "TB"])
def test_nothing_overlaps_and_frames_hold_their_cards(visit, direction):
    for seed in range(3):
        page = visit(tangle(seed, 25), max_nodes=150, direction=direction)
        cards, frames = rectangles(page, ".card"), rectangles(page, ".frame")
        assert len(cards) > 30 and overlaps(cards, cards).sum() == len(cards)
        held = ((frames[:, None, :2] < cards[:, :2]) & (cards[:, 2:] < frames[:, None, 2:])).all(2)
        assert (held == overlaps(frames, cards)).all() and held.any(axis=1).all()


def test_a_large_picture_opens_at_a_size_that_can_be_read(visit, transformer):
    page = visit(transformer, max_nodes=1000)
    titles = rectangles(page, ".card .title")
    assert len(titles) > 200 and (titles[:, 3] - titles[:, 1]).min() > 11
    assert is_in_view(page, ".card.input")


def test_the_page_opens_on_the_culprit(visit):
    page = visit(differentiated(models.with_a_root_at_zero()), NARROW, depth=0)
    assert lines(page, ".culprit.chosen .title") == ["sqrt"] and is_in_view(page, ".culprit")
    assert "the derivative of sqrt made the first infinity" in page.inner_text(".alert")
    assert page.inner_text("#panel mark") == "np.sqrt(variance)"
    assert lines(page, ".rule .numbers")[1:] == ["inf", "inf"]
    press(page, "Backspace")
    assert lines(page, ".culprit .title") == ["2: Spread"]
    press(page, "b")
    assert page.locator(".culprit, .card.broken, .alert").count() == 0


def test_the_chain_rule_and_the_sum_of_shares(visit):
    x = am.Tensor(3.0, True, name="x")
    y = np.square(x) * 2 + np.sin(x)
    page = visit(differentiated(y))
    card(page, "square").click()
    assert lines(page, ".rule") == ["arriving grad 2 × local slope 2 * x 6 = share of x 12"]
    page.click(".rule .link")
    assert lines(page, ".sum .term") == ["from sin −0.99", "+ from square 12", "= gradient 11"]
    press(page, "b", "ArrowRight")
    card(page, "x").click()
    assert lines(page, ".sum .term") == ["from sin −0.99", "+ from square not yet"]
    assert lines(page, "#panel .gradient") == []


def test_stepping_shows_no_gradient_early(visit):
    page = visit(differentiated(product()))

    def state():
        hidden = (".card.waiting", ".backward:not(.waiting)", ".card .grad:visible")
        shown = (".row .grad:visible", "#panel .gradient", ".rule .numbers")
        return page.inner_text("#status"), *(page.locator(x).count() for x in hidden + shown)

    page.click("#next")
    assert state() == ("Forward 1 of 2: multiply", 1, 0, 0, 0, 0, 0)
    press(page, "ArrowRight")
    assert state() == ("Forward 2 of 2: y = tanh", 0, 0, 0, 0, 0, 0)
    press(page, "ArrowRight")
    assert state() == ("Backward 1 of 2: y = tanh", 0, 1, 2, 2, 1, 3)
    press(page, "ArrowRight", "ArrowRight")
    assert state() == ("Backward 2 of 2: multiply", 0, 3, 4, 4, 1, 6)
    press(page, "ArrowLeft")
    assert page.inner_text("#panel h2") == "y = tanh"
    press(page, "Escape")
    assert state() == ("", 0, 3, 4, 4, 0, 0)
    assert page.locator(".chosen").count() == 0


def test_a_closed_box_is_one_step_until_it_is_opened(visit):
    page = visit(differentiated(perceptron_loss()), depth=1)
    press(page, "f")
    assert page.inner_text("#status") == "Forward 1 of 5: 0: Linear"
    press(page, "Enter", "ArrowLeft")
    assert page.inner_text("#status") == "Forward 1 of 6: matmul"


def test_a_whole_tensor_and_exact_integers(visit):
    weight = np.zeros((100, 784))
    weight[:, 400:] = 2
    weight[99, 783] = np.nan
    tokens = am.Tensor(np.full((4, 8), 4996), name="tokens")
    page = visit(am.Tensor(weight, True, name="weight").sum() * am.Tensor(1.0, True) * tokens)
    card(page, "weight").click()
    assert lines(page, ".range") == ["from 0 to 2 1 NaN"]
    assert lines(page, ".scale .ends") == ["−2 −0.5 0 0.5 2"]
    image = page.locator(".heatmap").bounding_box()
    page.mouse.move(image["x"] + image["width"] * 0.75, image["y"] + 2)
    assert page.inner_text(".readout").endswith("≈ 2")
    card(page, "tokens").click()
    assert lines(page, ".elements span") == ["4996"] * 32


def test_tab_goes_on_and_other_keys_are_the_browsers(visit):
    page = visit(product())
    card(page, "a").click()
    page.evaluate("addEventListener('keydown', event => (window.taken = event.defaultPrevented))")
    for title in ("b", "multiply", "y = tanh"):
        press(page, "Tab")
        assert lines(page, ".chosen .title") == lines(page, ".node:focus .title") == [title]
    for key in ("Control+c", "Control+f", "Control+b", "Alt+ArrowUp", "F2", "Tab"):
        press(page, key)
        assert page.evaluate("window.taken") is False and page.inner_text("#status") == ""
    reload = "!document.body.dispatchEvent(new KeyboardEvent('keydown', options))"
    assert not page.evaluate(f"options => {reload}", {"key": "F5", "bubbles": 1, "cancelable": 1})


def test_panning_and_zooming(visit):
    page = visit(product())
    place = card(page, "a").bounding_box
    start = place()

    def drag(right, down):
        page.mouse.move(700, 150)
        page.mouse.down()
        page.mouse.move(700 + right, 150 + down, steps=2)
        page.mouse.up()

    card(page, "a").click()
    drag(60, 30)
    assert (place()["x"], place()["y"]) == pytest.approx((start["x"] + 60, start["y"] + 30), abs=1)
    page.click("#closer")
    assert place()["width"] == pytest.approx(start["width"] * 1.25, rel=0.02)
    press(page, *"++++++")
    assert lines(page, ".chosen .title") == ["a"] and is_in_view(page, ".chosen")
    for _ in range(3):
        drag(600, 600)
        assert is_in_view(page, ".card")
    page.dispatch_event("#canvas", "wheel", {"deltaY": 150})
    assert place()["width"] < start["width"] * 3
    page.click("#all")
    assert place() == pytest.approx(start, abs=0.1)


def test_pinching(visit):
    page = visit(product())
    before = card(page, "a").bounding_box()["width"]
    for kind, finger, x in (("down", 1, 600), ("down", 2, 700), ("move", 2, 800), ("up", 2, 800)):
        touch = {"pointerId": finger, "isPrimary": finger == 1, "clientX": x, "clientY": 400}
        page.dispatch_event("#canvas", f"pointer{kind}", touch)
    assert card(page, "a").bounding_box()["width"] == pytest.approx(2 * before, rel=0.02)


def test_the_panel_starts_at_its_top(visit):
    page = visit(differentiated(perceptron_loss()), NARROW)
    find(page, "relu")
    page.evaluate("document.querySelector('#panel').scrollTop = 200")
    press(page, "ArrowDown", "ArrowDown")
    assert page.evaluate("document.querySelector('#panel').scrollTop") == 0


def test_the_dark_theme(visit):
    page = visit(product())

    def brightness():
        return int(
            page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]
        )

    assert brightness() == 255
    page.click("#theme")
    assert brightness() < 40


def test_a_double_click_and_the_systems_theme(visit, tab):
    if tab.context.browser.browser_type.name == "firefox":
        pytest.skip("Firefox's driver can send neither")
    tab.emulate_media(color_scheme="dark")
    page = visit(perceptron_loss(), depth=1)
    card(page, "2: Linear").dblclick()
    assert lines(page, ".caption.chosen .title") == ["2: Linear"]
    assert page.locator("html.dark").count() == 1
    page.emulate_media(color_scheme="light")


def test_names_stay_text(visit):
    page = visit(differentiated(sum(am.Tensor(1.0, True, name=x) * 2 for x in AWKWARD_NAMES)))
    for name in AWKWARD_NAMES:
        card(page, name).dispatch_event("click")
        assert page.inner_text("#panel h2") == name
        page.click(".links .link")
        assert lines(page, ".rule .link") == [name]
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


@pytest.mark.parametrize("data", [1.0, [[]], np.arange(3000)], ids=["number", "empty", "long"])
def test_a_tensor_without_a_graph(visit, data):
    page = visit(am.Tensor(data))
    assert "No op was recorded" in page.inner_text("#panel")
    press(page, "ArrowRight", "b", "ArrowDown", "Enter", "Backspace")
    assert page.inner_text("#panel h2") == "input"
