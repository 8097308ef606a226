"""From a CSV table to images and labels: which column is what."""

import io
import re
import unicodedata
from collections import Counter

import numpy as np

from .arrays import Array, Contents, Place, as_images, as_labels, is_square
from .csv_table import Converters, Table, is_number
from .files import DataError, FilePath, fault, opened

LabelColumn = str | int | None

_LABEL_NAMES = {"label", "labels", "class", "target", "y", "digit", "category"}
_INDEX_NAMES = {"", "unnamed", "index", "id", "imageid"}
_MISSING = {"", "?", "-", "na", "n/a", "#n/a", "null"}
_OPTION = "say which with --label-column (first, last, none, a name or a number)"


def read_csv(path: FilePath, *, label_column: LabelColumn = None) -> tuple[Array, Array | None]:
    """The images in a CSV file, one a row, and their labels if it has any.

    `label_column` is "first", "last", "none", a name in the header or a number counted from 1.
    It is needed only where the file leaves doubt. Class names are numbered in sorted order.
    """
    contents = read_csv_contents(path, label_column)
    return contents.images, contents.labels


def read_csv_contents(
    path: FilePath, label_column: LabelColumn, pixel_count: int | None = None
) -> Contents:
    """Like `read_csv`, with the class names. Knowing the `pixel_count` removes some doubt."""
    with opened(path) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        table = Table(path, text)
        pixels, label, undecided = _assign_columns(table, label_column, pixel_count)
        words: dict[str, int] = {}
        kept = pixels if label is None else [*pixels, label]
        converters: Converters = dict.fromkeys(set(range(table.width)) - set(kept), lambda _: 0)
        if label is not None and _holds_words(table, label):
            converters[label] = lambda word: words.setdefault(_tidy(word), len(words))
        values = np.concatenate([block.take(kept, axis=1) for block in table.read(converters)])

    def place(row: int) -> str:
        return f"line {table.line_numbers[row]}"

    if label is None and not undecided:
        return Contents(as_images(values, path, place), place=place)
    if undecided and _label_comes_first(values, path):
        labels, values = values[:, 0], values[:, 1:]
    else:
        labels, values = values[:, -1], values[:, :-1]
    labels = as_labels(labels, len(values), path, place)
    images = np.ascontiguousarray(as_images(values, path, place))
    if not words:
        return Contents(images, labels, place=place)
    _check_class_names(words, labels, path, place)
    names = tuple(sorted(words))
    rank = {name: number for number, name in enumerate(names)}
    labels = np.array([rank[word] for word in words], np.int64)[labels]
    return Contents(images, labels, names, place)


def _assign_columns(
    table: Table, choice: LabelColumn, pixel_count: int | None
) -> tuple[list[int], int | None, bool]:
    """The pixel columns, the label column, and whether an end of the pixels is the label."""
    pixels, others = _split_by_name(table)
    if len(pixels) == pixel_count and not others:
        return pixels, None, False
    if choice is not None:
        label = _chosen_column(table, str(choice), sorted(pixels + others))
        return [column for column in pixels if column != label], label, False

    if table.header and others:
        named = [column for column in others if _stem(table.header[column]) in _LABEL_NAMES]
        if len(named) == 1:
            return pixels, named[0], False
        listed = ", ".join(repr(table.header[column][:40]) for column in (named or others)[:5])
        raise fault(table.path, f"header: the label could be {listed} or absent; {_OPTION}")

    for end in pixels[:1] + pixels[-1:]:
        if len(table.first_rows) > 1 and _holds_words(table, end):
            return [column for column in pixels if column != end], end, False
    if len(pixels) - 1 == pixel_count or is_square(len(pixels) - 1):
        return pixels, None, True
    if is_square(len(pixels)) or (table.header and not is_number(table.header[pixels[0]])):
        return pixels, None, False
    raise _in_doubt(table.path, f"{len(pixels)} columns make no square image")


def _stem(name: str) -> str:
    """A column's name without case, digits and punctuation: 'Pixel_12' gives 'pixel'."""
    return re.sub(r"[\W\d_]", "", name.casefold())


def _split_by_name(table: Table) -> tuple[list[int], list[int]]:
    """The pixel columns in order, and the other columns. Row numbers are in neither."""
    header, rows = table.header, table.first_rows
    columns = list(range(table.width))
    for end in (-1, 0):  # a margin, or a separator that ends every line
        while columns and not any(row[columns[end]] for row in [*rows, header or rows[0]]):
            columns.pop(end)
    if len(columns) < 2:
        raise fault(table.path, "has no rows of pixels: expected one image a row")
    if not header:
        counts = [row[columns[0]] for row in rows] == list(map(str, range(len(rows))))
        has_index = counts and len(rows) > 1 and is_square(len(columns) - 2)
        return columns[has_index:], []

    stems = {c: _stem(header[c]) for c in columns}
    usual, count = Counter(stems.values()).most_common(1)[0]
    index_names = _INDEX_NAMES - {usual}
    columns = [c for c in columns if header[c] and stems[c] not in index_names]
    if len(columns) < 2:
        raise fault(table.path, "header: names no pixel columns")
    if count * 2 <= len(columns):  # the names follow no pattern
        others = [c for c in columns if stems[c] in _LABEL_NAMES]
        return [c for c in columns if c not in others], others
    # By the numbers in their names, since some tools put pixel10 before pixel2.
    pixels = sorted(
        (c for c in columns if stems[c] == usual),
        key=lambda c: [float(digits) for digits in re.findall(r"\d+", header[c])],
    )
    return pixels, [c for c in columns if stems[c] != usual]


def _chosen_column(table: Table, choice: str, columns: list[int]) -> int | None:
    choice = choice.strip().casefold()
    known: dict[str, int | None] = {n.casefold(): c for c, n in enumerate(table.header or [])}
    known |= {str(column + 1): column for column in range(table.width)}
    known |= {"first": columns[0], "last": columns[-1], "none": None}
    if choice not in known:
        raise fault(table.path, f"has no column {choice!r} among its {table.width}; {_OPTION}")
    return known[choice]


def _holds_words(table: Table, column: int) -> bool:
    return not any(is_number(row[column]) for row in table.first_rows)


def _tidy(word: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", word).split())


def _check_class_names(words: dict[str, int], labels: Array, path: FilePath, place: Place) -> None:
    spellings: dict[str, str] = {}
    for word, code in words.items():
        # Single letters may well be classes in both cases, as EMNIST's are.
        first = spellings.setdefault(word.casefold().rstrip(".") if word[1:] else word, word)
        if word.casefold() in _MISSING:
            cause = "names no class; if the file has no labels, give --label-column none"
        elif is_number(word) or not word.isprintable():
            cause = "is not a class name, as the other labels are"
        elif first != word:
            cause = f"is nearly {first[:40]!r}; spell them alike, or clearly apart"
        else:
            continue
        raise fault(path, f"{place(int((labels == code).argmax()))}: label {word[:40]!r} {cause}")


def _label_comes_first(values: Array, path: FilePath) -> bool:
    """Labels are small whole numbers, often not 0, and unlike the corner pixel beside them."""

    def label_like(column: Array) -> bool:
        return bool(np.isin(column, np.arange(100)).all() and (column > 0).mean() > 0.25)

    first, second, before_last, last = (label_like(values[:, c]) for c in (0, 1, -2, -1))
    if first == last or (second if first else before_last):
        raise _in_doubt(path, "the label could be the first column or the last")
    return first


def _in_doubt(path: FilePath, cause: str) -> DataError:
    return fault(path, f"no header names a label column, and {cause}; {_OPTION}")
