"""Regenerate page.png, with Playwright and Chromium: `python docs/pictures/screenshot.py`."""

import io
import runpy
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import autograd_mini as am

HERE = Path(__file__).resolve().parent
models = runpy.run_path(str(HERE.parents[1] / "tests" / "viz" / "models.py"))

loss = models["transformer"](blocks=12, width=32, length=16)
loss.backward()
with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    am.draw(loss).save(path := Path(folder, "graph.html"))
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1440, "height": 860})
    page.goto(path.as_uri())
    page.wait_for_selector("body.ready")
    page.fill("#search", "blocks.0 attention scores")
    for key in ("Enter", "/", "Escape"):
        page.keyboard.press(key)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(HERE / "page.png", optimize=True)
