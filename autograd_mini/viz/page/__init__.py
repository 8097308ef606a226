"""One self-contained page. It gets every vertex and box, and lays out those that are open."""

from __future__ import annotations

import base64
import json
import zlib
from importlib.resources import files
from string import Template

from autograd_mini.viz.fold import Folding
from autograd_mini.viz.page.records import Records
from autograd_mini.viz.style import LOOKS

# Each uses only those before it.
SCRIPTS = ("graph", "layout", "picture", "camera", "heatmap", "panel", "outline", "main")


def asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def page(folding: Folding, direction: str | None) -> str:
    content = json.dumps(
        Records(folding).content() | {"direction": direction}, separators=(",", ":")
    )
    return Template(asset("page.html")).substitute(
        graph=base64.b64encode(zlib.compress(content.encode(), 4)).decode(),
        roles="\n".join(
            f".{role} {{ --fill: {look.fillcolor}; --line: {look.color}; }}"
            for role, look in LOOKS.items()
            if role.isidentifier()
        ),
        style=asset("page.css"),
        script="\n".join(asset(f"{name}.js") for name in SCRIPTS),
    )
