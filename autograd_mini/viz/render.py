"""Lay out and render DOT with the Graphviz library in pygraphviz's wheel, so with no `dot`."""

from __future__ import annotations

import functools
import os
import threading

graphviz_lock = threading.Lock()  # Graphviz keeps its state in globals


def render(source: str, format: str) -> bytes:
    import pygraphviz

    with graphviz_lock:
        load_fonts()
        graph = pygraphviz.AGraph(string=source)
        if format == "png" and not graph.graph_attr.get("dpi"):
            graph.graph_attr["dpi"] = "144"
        return bytes(graph.draw(format=format, prog="dot"))


@functools.cache
def load_fonts() -> None:
    """The wheel's old fontconfig warns, once, of the system's newer settings. That is harmless."""
    import pygraphviz

    stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        pygraphviz.AGraph(string="digraph { a }").draw(format="svg", prog="dot")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
