"""From a CSV table to labelled rows: which column is the label, and what each of the others is."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from autograd_mini.disk import PathLike

from .arrays import REGRESSION, Array, Contents, in_natural_order
from .columns import Column, Schema
from .csv_text import MISSING, LabelColumn, chosen_column, is_number, word_key
from .dataset import Dataset, Split, held_out, held_out_note
from .files import fault, kind_of
from .folders import find_tables
from .sheet import Sheet
from .wording import counted, listed, quoted

HELD_OUT = 0.2  # more than of images, since tables are small
MOST_CATEGORIES = 100
_FEW = 20  # different values; numbers with more are measurements as a rule
_LABEL_NAMES = {"label", "labels", "class", "target", "y", "outcome"}
_ID_NAME = re.compile(r"(?i:|unnamed: \d+|index|(.*[\W_])?id)|.*[a-z]I[dD]")


def load_table(
    path: PathLike, test_path: PathLike | None = None, *, label_column: LabelColumn = None
) -> Dataset:
    """Training and test rows from a CSV file, or from a folder with a train and a test file.

    Without labelled test data a fifth of each class is held out. `notes` says what was chosen.
    """
    train_file, test_file, _ = find_tables(Path(path))
    if train_file is None:
        raise fault(path, f"holds test data ({test_file}) but no training data")
    sheet = _sheet(train_file)
    label = _label_column(sheet, label_column)
    classes, labels = _classes(sheet, label)
    notes = [f"The classes are in the column {quoted(classes.name)}; --label-column names another."]

    test_file = _test_file(Path(test_path)) if test_path else test_file
    tests = _sheet(test_file, tuple(sheet.names)) if test_file else None
    if test_path or (
        tests and classes.name.casefold() in _places(tests, classes, len(sheet.names))
    ):
        held = np.zeros(len(labels), bool)
    else:
        held = held_out(len(labels), HELD_OUT, classes=labels)
        notes.append(held_out_note(held, test_file, "rows"))
        tests = None

    columns, rows = _features(sheet, label, ~held, notes)
    schema, test = Schema(columns, classes, len(sheet.names)), Split(rows[held], labels[held])
    if tests:
        contents = _conform(tests, schema, labelled=True)
        test = Split(contents.images, np.asarray(contents.labels))
        notes += contents.notes
    if not len(test):
        raise fault(train_file, "has too few rows to hold out some; give --test-data")
    names = tuple(classes.categories or ())
    return Dataset(Split(rows[~held], labels[~held]), test, names, sheet.notes + notes, schema)


def read_rows(
    path: PathLike, schema: Schema, labelled: bool, label_column: LabelColumn
) -> Contents:
    """A table's rows for a trained model, with its columns found by their names."""
    names = tuple(column.name for column in schema.columns)
    sheet = _sheet(_test_file(Path(path)), names)
    if labelled and label_column is not None and sheet.has_header:
        name = sheet.names[_label_column(sheet, label_column)]
        schema = replace(schema, label=replace(schema.label, name=name))
    return _conform(sheet, schema, labelled)


def _test_file(path: Path) -> Path:
    found = find_tables(path)
    return found.test or found.train or path


def _sheet(file: Path, expected_names: tuple[str, ...] = ()) -> Sheet:
    if kind_of(file) != "csv":
        raise fault(file, "is no CSV table; for images, take a model such as fashion_cnn")
    return Sheet(file, expected_names)


def _label_column(sheet: Sheet, choice: LabelColumn) -> int:
    names = sheet.names
    columns = [column for column, name in enumerate(names) if not _ID_NAME.fullmatch(name)]
    if len(columns) < 2:
        raise fault(sheet.path, "needs a column with the classes, and others to learn from")
    if choice is not None:
        label = chosen_column(sheet.path, choice, names, columns)
        if label is None:
            raise fault(sheet.path, "needs a column with the classes, so it cannot be none")
        if str(choice) in names and (named := names.index(str(choice))) != label:
            cause = f"column {named + 1} is named {quoted(str(choice))}, so --label-column"
            raise fault(sheet.path, f"{cause} could mean two; say first or last, or rename it")
        return label

    likely = [column for column in columns if names[column].casefold() in _LABEL_NAMES]
    if not likely:
        ends = [columns[0], columns[-1]]
        likely = ends if _not_classes(sheet, ends[0]) is None else ends[1:]
    if len(likely) > 1:
        doubt = " or ".join(quoted(names[column]) for column in likely[:5])
        remark = f". If it is a number to predict, {REGRESSION}" * bool(
            _not_classes(sheet, likely[-1])
        )
        raise fault(
            sheet.path, f"the label could be {doubt}; say which with --label-column{remark}"
        )
    return likely[0]


def _not_classes(sheet: Sheet, column: int) -> str | None:
    """Why a column's values are no classes, if they are none."""
    _, codes = _categories(sheet, column)
    counts, (values, words) = np.bincount(codes[codes >= 0]), sheet.numbers(column)
    spread = f"has {counted(len(counts), 'different value')} in {counted(counts.sum(), 'row')}"
    has_fractions, mostly_single = (
        (np.modf(values)[0] > 0).any(),
        2 * len(counts) > counts.sum() > 8,
    )
    if len(counts) < 2:
        return f"{spread}, but training needs two classes"
    if 2 * words.sum() > len(words):
        return f"{spread}, which are no classes" if mostly_single else None
    if mostly_single or (len(counts) > _FEW and (has_fractions or counts.min() < 3)):
        return f"{spread}, so it is a measurement and no class. To predict a number, {REGRESSION}"
    return None


def _classes(sheet: Sheet, label: int) -> tuple[Column, Array]:
    if cause := _not_classes(sheet, label):
        remedy = "If the classes are in another column, name it with --label-column"
        raise fault(sheet.path, f"the column {quoted(sheet.names[label])} {cause}. {remedy}")
    names = in_natural_order(_categories(sheet, label)[0])
    classes = Column(sheet.names[label], names)
    labels = _labels(sheet, label, classes)
    if lone := [quoted(names[number]) for number in np.flatnonzero(np.bincount(labels) == 1)]:
        sheet.notes.append(f"Classes with one row, which may be misspelled: {listed(lone)}.")
    return classes, labels


def _labels(sheet: Sheet, column: int, classes: Column) -> Array:
    """Each row's class. Rows that have none are taken from the sheet."""
    if (missing := _categories(sheet, column)[1] < 0).any():
        rows, lines = counted(missing.sum(), "row"), listed(map(str, sheet.lines[missing]))
        sheet.notes.append(f"Left out of {sheet.path}: {rows} with no label (line {lines}).")
        sheet.keep(~missing)
    labels, unknown = _codes(sheet, column, classes)
    if unknown.any():
        raise sheet.fault(int(unknown.argmax()), column, "is not among the training data's classes")
    if not len(labels):
        raise fault(sheet.path, f"has no labels in its column {quoted(classes.name)}")
    return labels.astype(np.int64)


def _category(word: str) -> str:
    """1.0 and 1 are one category, as pandas writes the first where a value is missing."""
    return re.sub(r"[.,]0+$", "", word) if is_number(word.replace(",", ".")) else word


def _categories(sheet: Sheet, column: int) -> tuple[list[str], Array]:
    """The column's categories in their commonest spellings, and each row's; -1 if it has none."""
    words, codes = sheet.words(column)
    words, found = list(map(_category, words)), dict[str, tuple[int, str]]()
    for code in np.argsort(-np.bincount(codes), stable=True):
        if words[code].casefold() not in MISSING:
            found.setdefault(word_key(words[code]), (len(found), words[code]))
    numbers = [found.get(word_key(word), (-1, ""))[0] for word in words]
    return [word for _, word in found.values()], np.array(numbers, np.int64)[codes]


def _codes(sheet: Sheet, column: int, known: Column) -> tuple[Array, Array]:
    """Each row's place among the known categories or NaN, and which rows hold another word."""
    places = {word_key(word): place for place, word in enumerate(known.categories or ())}
    words, codes = _categories(sheet, column)
    values = np.array([*(places.get(word_key(word), np.nan) for word in words), np.nan])[codes]
    return values, np.isnan(values) & (codes >= 0)


def _features(
    sheet: Sheet, label: int, train: Array, notes: list[str]
) -> tuple[list[Column], Array]:
    columns, values, left_out = [], [], dict[str, list[str]]()
    for place, name in enumerate(sheet.names):
        match place != label and _feature(sheet, place, train):
            case str(reason):
                left_out.setdefault(reason, []).append(quoted(name))
            case (Column() as column, numbers):
                columns.append(column)
                values.append(numbers)
    notes += [f"Left out, {reason}: {listed(names)}." for reason, names in left_out.items()]
    if not columns:
        raise fault(sheet.path, f"has no column to learn from. {' '.join(notes[-len(left_out) :])}")
    if numeric := [quoted(column.name) for column in columns if not column.categories]:
        notes.append(f"Standardized by the training rows: {listed(numeric)}.")
    if text := [f"{quoted(c.name)} ({c.width} values)" for c in columns if c.categories]:
        notes.append(f"One-hot encoded: {listed(text)}.")
    rows = np.column_stack(values)
    notes += _filled(columns, rows, sheet.path)
    return columns, rows


def _feature(sheet: Sheet, place: int, train: Array) -> tuple[Column, Array] | str:
    """A column and its values, or else why it is of no use."""
    name, (values, words) = sheet.names[place], sheet.numbers(place)
    known = values[~np.isnan(values)]
    distinct = len(np.unique(known))
    if len(known) > words.sum() and not _has_text_among_numbers(sheet, place, words, distinct):
        values = _numbers(sheet, place, values, words)
        counts_rows = known.min() in (0, 1) and (np.diff(known) == 1).all()
        if counts_rows or (_ID_NAME.fullmatch(name) and 2 * distinct > len(known)):
            return "since they only number the rows"
        is_constant = len(np.unique(values[train & ~np.isnan(values)])) < 2
        return (
            "since they do not vary"
            if is_constant
            else (Column.of_numbers(name, values[train]), values)
        )

    categories, codes = _categories(sheet, place)
    counts = Counter(codes[train].tolist())
    if len(counts) < 2:
        return "since they do not vary"
    del counts[-1]
    if 2 * len(counts) > counts.total() > 8:
        return "since their text hardly repeats"
    column = Column(
        name, in_natural_order(categories[c] for c, _ in counts.most_common(MOST_CATEGORIES))
    )
    return column, _codes(sheet, place, column)[0]


def _has_text_among_numbers(sheet: Sheet, place: int, words: Array, distinct: int) -> bool:
    """Whether a column's words belong there, as in 1, 2, 3+ or in ticket codes."""
    counts = Counter(sheet.cells[words, place].tolist())
    are_categories = distinct <= _FEW and min(counts.values(), default=0) >= 3
    return are_categories or len(counts) > max(_FEW, len(words) // 10)


def _numbers(sheet: Sheet, place: int, values: Array, words: Array) -> Array:
    if (bad := words | (np.abs(values) > 1e100)).any():
        cause = "is not a number, as the column's values are" if words.any() else "is too large"
        raise sheet.fault(int(bad.argmax()), place, f"{cause}; mend it, or leave the cell empty")
    return values


def _filled(columns: list[Column], rows: Array, path: PathLike) -> list[str]:
    gaps = zip(columns, np.isnan(rows).sum(axis=0), strict=True)
    counts = [f"{count:,} in {quoted(column.name)}" for column, count in gaps if count]
    how = "filled with the training mean, or for text with no category"
    return [f"Missing or unknown values in {path}, {how}: {listed(counts)}."] * bool(counts)


def _places(sheet: Sheet, label: Column, width: int) -> dict[str, int]:
    """Where each name is. A file with no header has all the columns, or all but the label."""
    names = [name.casefold() for name in sheet.names]
    if not sheet.has_header:
        names = [f"column {column + 1}" for column in range(width)]
        if len(sheet.names) == width - 1 and label.name in names:
            names.remove(label.name)
        if len(sheet.names) != len(names):
            cause = f"has no header and {len(sheet.names)} columns"
            raise fault(sheet.path, f"{cause}, but the training data has {width}")
    return {name: place for place, name in enumerate(names)}


def _conform(sheet: Sheet, schema: Schema, labelled: bool) -> Contents:
    places = _places(sheet, schema.label, schema.width)
    wanted = schema.columns + [schema.label] * labelled
    if absent := [quoted(c.name) for c in wanted if c.name.casefold() not in places]:
        found = (
            f"its own are {listed(map(quoted, sheet.names))}"
            if sheet.has_header
            else "it has no header"
        )
        raise fault(sheet.path, f"lacks the training data's column {listed(absent)}; {found}")
    labels = None
    if labelled:
        labels = _labels(sheet, places[schema.label.name.casefold()], schema.label)
    values = []
    for column in schema.columns:
        place = places[column.name.casefold()]
        if column.categories:
            values.append(_codes(sheet, place, column)[0])
        else:
            values.append(_numbers(sheet, place, *sheet.numbers(place)))
    rows = np.column_stack(values)
    return Contents(rows, labels, notes=(*sheet.notes, *_filled(schema.columns, rows, sheet.path)))
