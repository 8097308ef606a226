"""The code in the README and the docs runs, their links lead somewhere, and the API is listed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import autograd_mini as am
from autograd_mini import data, nn, optim

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))


@pytest.mark.parametrize("page", [*filter(code_of, PAGES)], ids=lambda page: page.name)
def test_code_runs(page, tmp_path):
    (tmp_path / "page.py").write_text(code_of(page), "utf-8")
    command = [sys.executable, "page.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "CompileWarning" not in done.stderr, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)\s]*\)", page.read_text("utf-8"))
    assert [link for link in links if "." in link and not (page.parent / link).exists()] == []


@pytest.mark.parametrize("module", [am, nn, optim, data], ids=lambda module: module.__name__)
def test_every_public_name_is_documented(module):
    text = "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("api.md", "data.md"))
    assert [name for name in module.__all__ if not re.search(rf"\b{name}\b", text)] == []


def test_import_loads_nothing_heavier_than_numpy():
    code = (
        "import sys, numpy; before = set(sys.modules); import autograd_mini; "
        "print({n.split('.')[0] for n in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    loaded = eval(subprocess.check_output([sys.executable, "-c", code]))
    assert loaded <= {"autograd_mini", "numpy"}
