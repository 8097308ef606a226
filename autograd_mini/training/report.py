"""report.html: one page about a run, which needs no other file."""

import base64
import math
from collections.abc import Iterable
from html import escape
from pathlib import Path

import numpy as np

from autograd_mini import nn
from autograd_mini.core.arrays import Array
from autograd_mini.disk import write_atomically

from . import charts
from .folder import REPORT
from .metrics import Evaluation
from .run import Run
from .sources import as_inputs, input_shape
from .wording import overlap_note, path_taken

MOST_MISTAKES, MOST_TILES, MOST_CLASSES_IN_TABLE = 16, 128, 40


def write_report(run: Run, answers: Evaluation, folder: Path) -> None:
    name, style = escape(run.record.model), Path(__file__).with_suffix(".css").read_text("utf-8")
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{name}</title><style>{style}</style>",
        f"<h1>{name}</h1><p>{escape(run.model.summary)}</p>",
        _headline(run),
        _curves(run),
        _confusion(answers, run.record.data.class_names),
        _mistakes(answers, run.record.data.class_names),
        _first_layer(run),
        _recipe(run),
        _section(
            "Graph",
            "The loss on some test images, and the gradients that flow back from it.",
            f'<div class="figure">{run.draw(answers.split).svg()}</div>',
        ),
        "</html>",
    ]
    write_atomically(folder / REPORT, "\n".join(parts).encode(errors="replace"))


def _section(title: str, caption: str, content: str) -> str:
    return f"<h2>{title}</h2><p>{caption}</p>{content}"


def _image(pixels: Array, text: str, width: int) -> str:
    content = base64.b64encode(charts.png(pixels)).decode()
    return f'<img src="data:image/png;base64,{content}" alt="{escape(text)}" width="{width}">'


def _row(cells: Iterable[str]) -> str:
    return f"<tr>{''.join(cells)}</tr>"


def _headline(run: Run) -> str:
    record, kept = run.record, run.record.kept
    figures = {
        "test accuracy": f"{kept.test_accuracy:.2%}",
        "train accuracy": f"{kept.train_accuracy:.2%}",
        "epochs": f"{len(record.epochs):,}",
        "parameters": f"{sum(parameter.size for parameter in run.network.parameters()):,}",
        "of training": f"{sum(epoch.seconds for epoch in record.epochs):,.1f} s",
    }
    notes = [*record.data.notes, overlap_note(record.data.overlap, record.data.test_images)]
    if kept.validation_accuracy is not None:
        best = f"{kept.validation_accuracy:.2%}"
        notes.insert(0, f"This is epoch {kept.epoch}, with the best validation accuracy: {best}.")
    cards = "".join(f"<div><b>{value}</b>{label}</div>" for label, value in figures.items())
    return f'<div class="headline">{cards}</div><p>{escape(" ".join(notes))}</p>'


def _curves(run: Run) -> str:
    svg = run.curves("svg").decode()
    return _section(
        "Learning curves",
        "Train figures are means over an epoch's batches, and the rest are taken at its end. "
        "Gradients are for 64 fixed training images.",
        f'<div class="figure">{svg[svg.index("<svg") :]}</div>',
    )


def _confusion(answers: Evaluation, class_names: list[str]) -> str:
    names, by_class = [escape(name) for name in class_names], answers.by_class()
    counts = answers.confusion()
    # Mistakes are few, so they get a scale of their own.
    wrong = counts - np.diag(counts.diagonal())
    strength = 0.8 * np.sqrt(wrong / max(wrong.max(), 1))
    np.fill_diagonal(strength, -counts.diagonal() / np.maximum(counts.sum(axis=1), 1))
    picture, columns = "", range(len(names))
    if len(names) > MOST_CLASSES_IN_TABLE:
        step = math.ceil(len(names) / 1000)
        picture = _image(charts.shades(strength[::step, ::step]), "confusion matrix", 600)
        columns = range(0)

    def cell(true: int, predicted: int) -> str:
        value = strength[true, predicted]
        colour = bytes(charts.shades(value).astype(np.uint8)).hex()
        dark = ' class="dark"' if value < -0.65 else ""
        return f'<td{dark} style="background:#{colour}">{counts[true, predicted] or ""}</td>'

    def share(right: int, total: int) -> str:
        text = f"{right / total:.1%}" if total else ""
        bar = f'<span class="bar"><i style="width:{text}"></i></span>' if total else "no images"
        return f'<td class="share">{bar}{text}</td>'

    head = ["<th></th>", *(f"<th>{names[c]}</th>" for c in columns), '<th class="share">Accuracy']
    body = "".join(
        _row([f"<th>{name}</th>", *(cell(row, c) for c in columns), share(*by_class[row])])
        for row, name in enumerate(names)
    )
    table = f'<table class="confusion"><thead>{_row(head)}</thead><tbody>{body}</tbody></table>'
    return _section(
        "Confusion matrix",
        "Test images, with the true class in rows and the predicted class in columns.",
        f'{picture}<div class="wide">{table}</div>',
    )


def _mistakes(answers: Evaluation, names: list[str]) -> str:
    wrong, figures = answers.mistakes(), []
    for row in wrong[:MOST_MISTAKES]:
        planes = as_inputs(answers.split.images[row : row + 1]).numpy()[0] * 255
        pixels = planes.transpose(1, 2, 0) if len(planes) == 3 else planes.mean(axis=0)
        chances, true = answers.probabilities[row], names[answers.split.labels[row]]
        figures.append(
            f"<figure>{_image(pixels.round(), f'test image {row + 1}', 120)}<figcaption>"
            f"<b>{escape(names[chances.argmax()])}</b> {chances.max():.0%}<br>"
            f"label: {escape(true)}</figcaption></figure>"
        )
    return _section(
        "Most confident mistakes",
        f"{len(wrong):,} of the {len(answers.split):,} test images were misjudged. "
        "The network's answer is in bold, with its probability.",
        f'<div class="mistakes">{"".join(figures)}</div>',
    )


def _first_layer(run: Run) -> str:
    matrices = [pair for pair in run.network.named_parameters() if pair[1].ndim > 1]
    if not matrices:
        return ""
    name, weight = matrices[0][0], matrices[0][1].numpy()
    shape = input_shape(run.record.data.image_shape)
    if weight[0].size == math.prod(shape):
        tiles, unit = weight.reshape(-1, *shape).mean(axis=1), "unit"
    elif weight.ndim == 4:
        tiles, unit = weight.mean(axis=1), "filter"
    else:
        tiles, unit = weight.reshape(len(weight), 1, -1), "row"
    tiles = tiles[:MOST_TILES]
    columns = min(len(tiles), 20 if len(tiles) % 20 == 0 else 16)
    return _section(
        "First layer's weights",
        f"{len(tiles)} of the {len(weight)} {unit}s of <code>{escape(name)}</code>, each at its "
        "own full contrast. Orange is positive, and blue negative.",
        _image(charts.weight_tiles(tiles, columns), name, 68 * columns),
    )


def _recipe(run: Run) -> str:
    record, settings, recipe = run.record, run.record.settings, run.model.recipe
    optimizer = recipe.optimizer([nn.Parameter(0.0)])
    public = {key: value for key, value in vars(optimizer).items() if not key.startswith("_")}
    options = [f"{key}={value}" for key, value in public.items() if key != "parameters" and value]
    schedule = recipe.schedule(optimizer, 100) if recipe.schedule else None
    rate = settings.lr or (max(map(schedule.rate, range(100))) if schedule else optimizer.lr)
    shape = " × ".join(map(str, record.data.image_shape))
    facts = {
        "Data": f"{record.data.train_images:,} + {record.data.test_images:,} images of {shape}",
        "Validation": settings.validation and f"{settings.validation:.0%} of the training images",
        "Optimizer": f"{type(optimizer).__name__}({', '.join(options)})",
        "Learning rate": f"{rate:g}" + " at its peak" * bool(schedule),
        "Schedule": schedule and type(schedule).__name__,
        "Augmentation": recipe.augment and repr(recipe.augment),
        "Batch size": settings.batch_size,
        "Epochs": f"{len(record.epochs)} of {settings.epochs}",
        "Seed": str(settings.seed),
        "Ran": path_taken(record),
    }
    rows = "".join(
        _row([f"<th>{label}</th><td>{escape(str(fact))}</td>"])
        for label, fact in facts.items()
        if fact
    )
    content = (
        f'<div class="columns"><table>{rows}</table><pre>{escape(repr(run.network))}</pre></div>'
    )
    if run.model.source:
        source = escape(run.model.source.decode(errors="replace"))
        content += f"<details><summary>The model's file</summary><pre>{source}</pre></details>"
    return f"<h2>Recipe</h2>{content}"
