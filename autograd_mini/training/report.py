"""report.html: one page about a run, which needs no other file."""

import math
from html import escape
from pathlib import Path

import numpy as np

from autograd_mini import nn
from autograd_mini.data.columns import Column
from autograd_mini.data.wording import counted, listed

from . import charts
from .inputs import as_inputs, encoded, input_shape
from .markup import bar_cell, cell, image, section, table
from .metrics import Evaluation, importances
from .record import DataInfo
from .run import Run
from .wording import data_summary, overlap_note, path_taken

MOST_MISTAKES, MOST_TILES, MOST_CLASSES, MOST_COLUMNS = 16, 128, 100, 40


def report(run: Run, answers: Evaluation) -> bytes:
    name, style = escape(run.record.model), Path(__file__).with_suffix(".css").read_text("utf-8")
    info = run.record.data
    if info.schema:
        particulars = _columns_and_mistakes(run, answers, info.schema.columns)
    else:
        particulars = _mistaken_images(answers, info) + _first_layer(run)
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{name}</title><style>{style}</style>",
        f"<h1>{name}</h1><p>{escape(run.model.summary)}</p>",
        _headline(run),
        _curves(run),
        _confusion(answers, info),
        particulars,
        _recipe(run),
        section(
            "Graph",
            f"The loss on some test {info.noun}s, and the gradients that flow back from it.",
            f'<div class="graph">{run.draw(answers.split).svg()}</div>',
        ),
        "</html>",
    ]
    return "\n".join(parts).encode(errors="replace")


def _headline(run: Run) -> str:
    record, info, kept = run.record, run.record.data, run.record.kept
    figures = [
        f"{kept.test_accuracy:.2%} test accuracy",
        f"{kept.train_accuracy:.2%} train accuracy",
        counted(len(record.epochs), "epoch"),
        counted(sum(parameter.size for parameter in run.network.parameters()), "parameter"),
        f"{sum(epoch.seconds for epoch in record.epochs):,.1f}\xa0s of training",
    ]
    notes = [*info.notes, overlap_note(info.overlap, info.test_images, info.noun)]
    if kept.validation_accuracy is not None:
        best = f"{kept.validation_accuracy:.2%}"
        notes.insert(0, f"This is epoch {kept.epoch}, with the best validation accuracy: {best}.")
    cards = "".join("<div><b>{}</b>{}</div>".format(*figure.split(" ", 1)) for figure in figures)
    items = "".join(f"<li>{escape(note)}</li>" for note in notes)
    return f'<div class="headline">{cards}</div><ul>{items}</ul>'


def _curves(run: Run) -> str:
    figures = []
    for chart in run.charts():
        # The browser sets the legend: below the curves, wrapped, and with a font for any script.
        legend = "".join(
            f'<span><i style="border-top:2px {" ".join(charts.line_style(number))}"></i>'
            f"{escape(name)}</span>"
            for number, name in enumerate(chart.lines)
        )
        figures.append(f"<figure>{charts.svg(chart)}<figcaption>{legend}</figcaption></figure>")
    return section(
        "Learning curves",
        "Train figures are means over an epoch's batches, and the rest are taken at its end. "
        f"Gradients are for a fixed batch of training {run.record.data.noun}s.",
        f'<div class="charts">{"".join(figures)}</div>',
    )


def _confusion(answers: Evaluation, info: DataInfo) -> str:
    right, total = np.array(answers.by_class()).T
    shown = np.sort(np.argsort(right - total, stable=True)[:MOST_CLASSES])
    counts, names = answers.confusion(shown), [info.class_names[number] for number in shown]
    # Mistakes are few, so they get a scale of their own.
    wrong = counts - np.diag(counts.diagonal())
    strength = np.sqrt(wrong / max(wrong.max(), 1))
    np.fill_diagonal(strength, counts.diagonal() / np.maximum(total[shown], 1))

    def cells(row: int) -> list[str]:
        tints = ["#1f86cc" if row == column else "#e66400" for column in range(len(shown))]
        share = right[shown[row]] / max(total[shown[row]], 1)
        return [
            f'<td style="background:{tint}{round(170 * part):02x}">{count}</td>'
            if count
            else "<td></td>"
            for tint, part, count in zip(tints, strength[row], counts[row], strict=True)
        ] + [bar_cell(share, f"{share:.1%}") if total[shown[row]] else cell(f"no {info.noun}s")]

    is_dense = len(names) > 25
    is_upright = is_dense or sum(map(len, names)) > max(4 * len(names), 30)
    caption = f"Test {info.noun}s, by true class on the left and by predicted class on top."
    if len(shown) < len(total):
        caption += f" Of {len(total):,} classes, these {len(shown)} have the most mistakes."
    rows = [(escape(name), cells(row)) for row, name in enumerate(names)]
    style = "confusion" + " dense" * is_dense + " upright" * is_upright
    return section("Confusion matrix", caption, table(style, ["", *names, "Accuracy"], rows))


def _mistakes(answers: Evaluation, info: DataInfo, content: str) -> str:
    count, total = len(answers.mistakes()), counted(len(answers.split), f"test {info.noun}")
    caption = f"The network misjudged {count:,} of the {total}."
    if not count:
        return section("Mistakes", caption, "")
    caption += " Its answer is in bold, with its probability."
    return section("Most confident mistakes", caption, content)


def _answer(answers: Evaluation, info: DataInfo, row: int) -> str:
    names, chances = info.class_names, answers.probabilities[row]
    label = escape(names[answers.split.labels[row]])
    return f"<b>{escape(names[chances.argmax()])}</b> ({chances.max():.0%})<br>label: {label}"


def _mistaken_images(answers: Evaluation, info: DataInfo) -> str:
    figures, images = [], encoded(info, answers.split.images)
    for row in answers.mistakes()[:MOST_MISTAKES]:
        planes = as_inputs(images[row : row + 1]).numpy()[0] * 255
        pixels = planes.transpose(1, 2, 0) if len(planes) == 3 else planes.mean(axis=0)
        picture, answer = image(pixels, f"test image {row + 1}", 120), _answer(answers, info, row)
        figures.append(f"<figure>{picture}<figcaption>{answer}</figcaption></figure>")
    return _mistakes(answers, info, f'<div class="mistakes">{"".join(figures)}</div>')


def _columns_and_mistakes(run: Run, answers: Evaluation, columns: list[Column]) -> str:
    info, split = run.record.data, answers.split
    rises = importances(run.model.recipe, run.network, info, split, columns)
    order, most = np.argsort(-rises, stable=True)[:MOST_COLUMNS], max(rises.max(), 1e-9)
    values = split.images.reshape(len(split), -1)

    def encoding(column: Column) -> str:
        if column.categories:
            return f"one-hot: {listed(column.categories)}"
        return f"standardized: mean {column.mean:.4g}, deviation {column.std:.4g}"

    def value(column: Column, number: float) -> str:
        if math.isnan(number):
            return ""
        return column.categories[int(number)] if column.categories else f"{number:.10g}"

    described = [
        (
            escape(columns[c].name),
            [bar_cell(max(rises[c], 0) / most, f"{rises[c]:z.3f}"), cell(encoding(columns[c]))],
        )
        for c in order
    ]
    mistakes = [
        (_answer(answers, info, row), [cell(value(columns[c], values[row, c])) for c in order])
        for row in answers.mistakes()[:MOST_MISTAKES]
    ]
    caption = "A column's importance is how far the test loss rises when its values are shuffled."
    if len(order) < len(columns):
        caption += f" These are the first {len(order)} of {len(columns):,}."
    names = ["", *(columns[c].name for c in order)]
    return section(
        "Columns", caption, table("rows", ["Column", "Importance", "Encoding"], described)
    ) + _mistakes(answers, info, table("rows", names, mistakes))


def _first_layer(run: Run) -> str:
    matrices = [pair for pair in run.network.named_parameters() if pair[1].ndim > 1]
    if not matrices:
        return ""
    name, weight = matrices[0][0], matrices[0][1].numpy()
    shape = input_shape(run.record.data)
    if weight[0].size == math.prod(shape):
        tiles, unit = weight.reshape(-1, *shape).mean(axis=1), "unit"
    elif weight.ndim == 4:
        tiles, unit = weight.mean(axis=1), "filter"
    else:
        tiles, unit = weight.reshape(len(weight), 1, -1), "row"
    tiles = tiles[:MOST_TILES]
    columns = min(len(tiles), 20 if len(tiles) % 20 == 0 else 16)
    return section(
        "First layer's weights",
        f"{len(tiles)} of the {counted(len(weight), unit)} of <code>{escape(name)}</code>, each at "
        "its own full contrast. Orange is positive, and blue negative.",
        image(charts.weight_tiles(tiles, columns), name, 68 * columns),
    )


def _recipe(run: Run) -> str:
    record, settings, recipe = run.record, run.record.settings, run.model.recipe
    optimizer = recipe.optimizer([nn.Parameter(0.0)])
    public = {key: value for key, value in vars(optimizer).items() if not key.startswith("_")}
    options = [f"{key}={value}" for key, value in public.items() if key != "parameters" and value]
    schedule = recipe.schedule(optimizer, 100) if recipe.schedule else None
    rate = settings.lr or (max(map(schedule.rate, range(100))) if schedule else optimizer.lr)
    held = settings.validation and f"{100 * settings.validation:g}%"
    facts = {
        "Data": data_summary(record.data),
        "Validation": held and f"{held} of the training {record.data.noun}s",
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
        f"<tr><th>{label}</th>{cell(str(fact))}</tr>" for label, fact in facts.items() if fact
    )
    content = (
        f'<div class="columns"><table>{rows}</table><pre>{escape(repr(run.network))}</pre></div>'
    )
    if run.model.source:
        source = escape(run.model.source.decode(errors="replace"))
        content += f"<details><summary>The model's file</summary><pre>{source}</pre></details>"
    return f"<h2>Recipe</h2>{content}"
