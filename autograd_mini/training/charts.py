"""A run's curves, drawn with matplotlib, and its pictures, made with Pillow."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from autograd_mini.core.arrays import Array

from .record import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart on white and on black.
COLOURS = ("#1F86CC", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
INK = "#1c2127"
BLUE, ORANGE = np.array([0, 94, 160]), np.array([200, 70, 0])
MOST_LAYERS = 2 * len(COLOURS)


class Chart(NamedTuple):
    title: str
    lines: dict[str, list[float | None]]
    first_epoch: int = 1
    kept_epoch: int | None = None  # marked on accuracy, if validation picked it


def line_style(number: int) -> tuple[str, str]:
    """The colour and the dashes of a chart's line, in words that matplotlib and CSS share."""
    return COLOURS[number % len(COLOURS)], "solid" if number < len(COLOURS) else "dashed"


def charts_of(record: Record, layer_kinds: dict[str, str]) -> list[Chart]:
    """Loss, accuracy and the layers' gradient norms by epoch."""
    splits = ["train", "test", *["validation"] * bool(record.settings.validation)]
    loss, accuracy = (
        {split: [getattr(epoch, f"{split}_{what}") for epoch in record.epochs] for split in splits}
        for what in ("loss", "accuracy")
    )
    history = [record.initial_gradient_norms, *(epoch.gradient_norms for epoch in record.epochs)]
    layers = list(history[0])
    norms = {
        f"{layer}: {layer_kinds[layer]}" if layer in layer_kinds else layer: [
            norms.get(layer) for norms in history
        ]
        for layer in layers[:: math.ceil(len(layers) / MOST_LAYERS) or 1]
    }
    kept = record.kept_epoch if record.settings.validation else None
    return [
        Chart("Loss", loss),
        Chart("Accuracy", accuracy, kept_epoch=kept),
        Chart("Gradient norm of each layer", norms, first_epoch=0),
    ]


def side_by_side(charts: list[Chart], format: str) -> bytes:
    file = io.BytesIO()
    with _figure(12, 3.2) as figure:
        for axes, chart in zip(figure.subplots(1, len(charts)), charts, strict=True):
            _plot(axes, chart)
            below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2), "frameon": False}
            axes.legend(axes.lines[: len(chart.lines)], list(chart.lines), ncols=2, **below)
        figure.savefig(file, format=format, dpi=144, bbox_inches="tight")
    return file.getvalue()


def svg(chart: Chart) -> str:
    """One chart for a page, as narrow as a phone, in the page's ink and with no legend."""
    file = io.StringIO()
    with _figure(3.9, 3) as figure:
        _plot(figure.add_axes((0.15, 0.15, 0.82, 0.74)), chart)
        figure.savefig(file, format="svg", transparent=True)
    text = file.getvalue()
    return text[text.index("<svg") :].replace(INK, "currentColor")


@contextmanager
def _figure(width: float, height: float) -> Iterator["Figure"]:
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(
        {
            "svg.fonttype": "none",  # text stays text, and costs no outlines
            "svg.hashsalt": "autograd_mini",
            "text.parse_math": False,
            "text.usetex": False,
            "font.size": 10,
            "axes.titley": 1.02,  # a title that places itself has to measure every tick first
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.edgecolor": "#888888",
            "axes.labelcolor": INK,
            "text.color": INK,
            "xtick.color": INK,
            "ytick.color": INK,
        }
    ):
        yield Figure(figsize=(width, height))


def _plot(axes: "Axes", chart: Chart) -> None:
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    values = np.array(list(chart.lines.values()), float)
    epochs = np.arange(values.shape[-1]) + chart.first_epoch
    marker, width = "o" if len(epochs) <= 20 else "", 1.6 if len(epochs) <= 200 else 1
    for number, row in enumerate(values):
        colour, dashes = line_style(number)
        axes.plot(epochs, row, color=colour, ls=dashes, marker=marker, ms=3, lw=width)
    positive = values[np.isfinite(values) & (values > 0)]
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if chart.title == "Accuracy":
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    elif positive.size and positive.max() > 100 * positive.min():
        axes.set_yscale("log")
        axes.yaxis.set(major_locator=LogLocator(numticks=6), minor_locator=NullLocator())
        axes.yaxis.set_major_formatter("{x:g}")
    if chart.kept_epoch:
        axes.axvline(chart.kept_epoch, color="#888888", linestyle=":")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.set_title(chart.title, loc="left", fontweight="bold")
    axes.set_xlabel("epoch")
    axes.xaxis.set_label_coords(0.5, -0.12)
    axes.yaxis.set_label_coords(0, 0)
    axes.grid(axis="y", color="#888888", alpha=0.25)


def png(pixels: Array) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)).save(
        file, "PNG", compress_level=1
    )
    return file.getvalue()


def weight_tiles(tiles: Array, columns: int) -> Array:
    """One picture of (count, height, width) weights, from blue through white at 0 to orange.

    Each tile has its own full contrast.
    """
    peaks = np.abs(tiles).max(axis=(1, 2), keepdims=True)
    values = (tiles / np.where(peaks > 0, peaks, 1))[..., None]
    coloured = 255 + np.abs(values) * (np.where(values < 0, BLUE, ORANGE) - 255)
    padding = ((0, -len(tiles) % columns), (0, 1), (0, 1), (0, 0))
    padded = np.pad(coloured, padding, constant_values=255)
    _, height, width, _ = padded.shape
    rows = padded.reshape(-1, columns, height, width, 3).swapaxes(1, 2)
    return rows.reshape(-1, columns * width, 3)
