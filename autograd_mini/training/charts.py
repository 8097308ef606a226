"""A run's curves, drawn with matplotlib, and its pictures, made with Pillow."""

import io
import math
from typing import TYPE_CHECKING

import numpy as np

from autograd_mini.core.arrays import Array

from .record import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444")
BLUE, ORANGE = np.array([0, 94, 160]), np.array([200, 70, 0])
MOST_LAYERS = 12
Lines = dict[str, list[float | None]]


def curves(record: Record, layer_names: dict[str, str], format: str) -> bytes:
    """Loss, accuracy and the layers' gradient norms by epoch, side by side."""
    import matplotlib
    from matplotlib.figure import Figure

    splits = ["train", "test", *["validation"] * bool(record.settings.validation)]
    loss, accuracy = (
        {split: [getattr(epoch, f"{split}_{what}") for epoch in record.epochs] for split in splits}
        for what in ("loss", "accuracy")
    )
    history = [record.initial_gradient_norms, *(epoch.gradient_norms for epoch in record.epochs)]
    layers = list(history[0])
    layers = layers[:: math.ceil(len(layers) / MOST_LAYERS) or 1]
    norms: Lines = {layer_names[layer]: [norms.get(layer) for norms in history] for layer in layers}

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
            "grid.color": "#e6e6e6",
            "legend.edgecolor": "none",
        }
    ):
        figure = Figure(figsize=(12, 3.5))
        left, middle, right = (figure.add_axes((0.05 + i / 3, 0.14, 0.27, 0.76)) for i in range(3))
        _plot(left, "Loss", loss, first=1)
        _plot(middle, "Accuracy", accuracy, first=1, rising=True)
        middle.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        _plot(right, "Gradient norm of each layer", norms, first=0)
        if record.settings.validation:
            middle.axvline(record.kept_epoch, color="#888888", linestyle=":")
        file = io.BytesIO()
        figure.savefig(file, format=format, dpi=144)
    return file.getvalue()


def _plot(axes: "Axes", title: str, lines: Lines, first: int, rising: bool = False) -> None:
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    values = np.array(list(lines.values()), float)
    epochs = np.arange(values.shape[-1]) + first
    handles = [
        axes.plot(
            epochs,
            row,
            color=COLOURS[number % len(COLOURS)],
            linestyle="-" if number < len(COLOURS) else "--",
            marker="o" if len(epochs) <= 20 else "",
            markersize=3,
            linewidth=1.6 if len(epochs) <= 200 else 1,
        )[0]
        for number, row in enumerate(values)
    ]
    positive = values[np.isfinite(values) & (values > 0)]
    if not rising and positive.size and positive.max() > 100 * positive.min():
        axes.set_yscale("log")
        axes.yaxis.set(major_locator=LogLocator(numticks=6), minor_locator=NullLocator())
        axes.yaxis.set_major_formatter("{x:g}")
    else:
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.set_title(title, loc="left", fontweight="bold")
    axes.set_xlabel("epoch")
    axes.xaxis.set_label_coords(0.5, -0.11)
    axes.yaxis.set_label_coords(0, 0)
    axes.grid(axis="y")
    many = len(lines) > 3
    if many:  # room above the lines, for the legend
        axes.margins(y=0.3)
    axes.legend(
        handles,
        list(lines),
        loc="lower right" if rising else "upper right",
        ncols=1 + many,
        fontsize=8 if many else 10,
    )


def png(pixels: Array) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(file, "PNG", compress_level=1)
    return file.getvalue()


def shades(values: Array) -> Array:
    """Colours for values from -1 to 1: blue, through white at 0, to orange."""
    values = values[..., None]
    return np.asarray(255 + np.abs(values) * (np.where(values < 0, BLUE, ORANGE) - 255))


def weight_tiles(tiles: Array, columns: int) -> Array:
    """One picture of (count, height, width) weights, each tile at its own full contrast."""
    peaks = np.abs(tiles).max(axis=(1, 2), keepdims=True)
    coloured = shades(tiles / np.where(peaks > 0, peaks, 1))
    padding = ((0, -len(tiles) % columns), (0, 1), (0, 1), (0, 0))
    padded = np.pad(coloured, padding, constant_values=255)
    _, height, width, _ = padded.shape
    rows = padded.reshape(-1, columns, height, width, 3).swapaxes(1, 2)
    return rows.reshape(-1, columns * width, 3)
