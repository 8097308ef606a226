"""The few pieces of HTML that the report is made of. Only `text` parameters are escaped."""

import base64
from collections.abc import Iterable
from html import escape

from autograd_mini.core.arrays import Array

from .charts import png


def section(title: str, caption: str, content: str) -> str:
    return f"<h2>{title}</h2><p>{caption}</p>{content}"


def image(pixels: Array, text: str, width: int) -> str:
    content = base64.b64encode(png(pixels)).decode()
    return f'<img src="data:image/png;base64,{content}" alt="{escape(text)}" width="{width}">'


def table(style: str, head_texts: Iterable[str], rows: Iterable[tuple[str, Iterable[str]]]) -> str:
    """Each row is its label and its <td> elements."""
    head = "".join(f"<th><span>{escape(text)}</span></th>" for text in head_texts)
    body = "".join(f"<tr><th>{label}</th>{''.join(cells)}</tr>" for label, cells in rows)
    content = f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody>"
    return f'<div class="wide"><table class="{style}">{content}</table></div>'


def cell(text: str) -> str:
    return f"<td>{escape(text)}</td>"


def bar_cell(share: float, text: str) -> str:
    return f'<td><span class="bar"><i style="width:{share:.1%}"></i></span>{escape(text)}</td>'
