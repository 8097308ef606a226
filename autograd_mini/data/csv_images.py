"""From a CSV file to images and labels: which column is what."""

import math
import re
from collections import Counter

import numpy as np

from autograd_mini.disk import PathLike

from .arrays import REGRESSION, Array, Contents, Place, Reading, as_images, as_labels, is_square
from .csv_numbers import Converters, Grid
from .csv_text import (
    LABEL_OPTION,
    MISSING,
    LabelColumn,
    chosen_column,
    is_number,
    text_lines,
    tidy,
    word_key,
)
from .files import DataError, fault
from .wording import listed, quoted

_LABEL_NAMES = {"label", "labels", "class", "target", "y", "digit", "category"}
_INDEX_NAMES = {"", "unnamed", "index", "id", "imageid"}
_FOR_TABLES = "run `autograd-mini train table_mlp --data FILE`"


def read_csv(path: PathLike, *, label_column: LabelColumn = None) -> tuple[Array, Array | None]:
    """The images in a CSV file, one a row, and their labels if it has any.

    `label_column` is "first", "last", "none", a name in the header or a number counted from 1.
    It is needed only where the file leaves doubt. Class names are numbered in sorted order.
    """
    contents = read_csv_contents(path, Reading(label_column))
    return contents.images, contents.labels


def read_csv_contents(path: PathLike, reading: Reading) -> Contents:
    """Like `read_csv`, with the class names. Knowing the images' shape removes some doubt."""
    with text_lines(path) as text:
        grid = Grid(path, text, reading.verbatim)
        pixels, label, undecided = _assign_columns(grid, reading)
        words: dict[str, int] = {}
        kept = pixels if label is None else [*pixels, label]
        converters: Converters = dict.fromkeys(set(range(grid.width)) - set(kept), lambda _: 0)
        if label is not None and _holds_words(grid, label):
            converters[label] = lambda word: words.setdefault(tidy(word), len(words))
        blocks = [block.take(kept, axis=1) for block in grid.read(converters)]

    def place(row: int) -> str:
        return f"line {grid.line_numbers[row]}"

    def gathered(columns: slice | list[int]) -> Array:
        return np.concatenate([block[:, columns] for block in blocks])

    if label is None and not undecided:
        return Contents(as_images(gathered(slice(None)), path, place), place=place)
    is_first = undecided and _label_comes_first(gathered([0, 1, -2, -1]), path)
    labels = as_labels(gathered([0 if is_first else -1]), len(grid.line_numbers), path, place)
    images = as_images(gathered(slice(1, None) if is_first else slice(-1)), path, place)
    if not words:
        return Contents(images, labels, place=place)
    _check_class_names(words, labels, path, place)
    return Contents(images, place=place).with_names(list(words), labels, sorted(words))


def _assign_columns(grid: Grid, reading: Reading) -> tuple[list[int], int | None, bool]:
    """The pixel columns, the label column, and whether an end of the pixels is the label."""
    pixels, others = _split_by_name(grid)
    pixel_count = math.prod(reading.shape) if reading.shape else -1
    if len(pixels) == pixel_count and not others:
        return pixels, None, False
    if not reading.verbatim and len(pixels) - pixel_count not in (0, 1) and _is_table(grid, pixels):
        remedies = f"To classify its rows, {_FOR_TABLES}; to predict a number, {REGRESSION}"
        cause = "is a table, not images (whose columns may be named pixel1, pixel2, ...)"
        raise fault(grid.path, f"{cause}. {remedies}")
    if reading.label_column is not None:
        names = grid.header or [""] * grid.width
        label = chosen_column(grid.path, reading.label_column, names, sorted(pixels + others))
        return [column for column in pixels if column != label], label, False

    if grid.header and others:
        named = [column for column in others if _stem(grid.header[column]) in _LABEL_NAMES]
        if len(named) == 1:
            return pixels, named[0], False
        doubt = listed(quoted(grid.header[column]) for column in named or others)
        raise fault(grid.path, f"header: the label could be {doubt} or absent; {LABEL_OPTION}")

    for end in pixels[:1] + pixels[-1:]:
        if len(grid.first_rows) > 1 and _holds_words(grid, end):
            return [column for column in pixels if column != end], end, False
    if len(pixels) - 1 == pixel_count or is_square(len(pixels) - 1):
        return pixels, None, True
    if is_square(len(pixels)) or (grid.header and not is_number(grid.header[pixels[0]])):
        return pixels, None, False
    cause = f"{len(pixels)} columns make no square image (for a table, {_FOR_TABLES})"
    raise _in_doubt(grid.path, cause)


def _is_table(grid: Grid, columns: list[int]) -> bool:
    """Whether the columns are too few for an image, or are named or valued unlike pixels."""
    count, rows = len(columns), grid.first_rows
    stems = {_stem(grid.header[column]) for column in columns} if grid.header else set()
    if len(rows) < 2 or (len(stems) == 1 and re.search("pix|px", min(stems))):
        return False

    def is_pixel(cell: str) -> bool:
        return is_number(cell) and (float(cell) in range(256) or 0 <= float(cell) <= 1)

    inner = [row[column] for row in rows for column in columns[1:-1][:: count // 30 + 1]]
    are_measured = sum(map(is_pixel, inner)) < 0.9 * len(inner)
    if count < 25:
        return are_measured or bool(stems) or len(rows) > 4
    if count < 100:
        return are_measured or len(stems) > 2
    return are_measured and not (is_square(count) or is_square(count - 1))


def _stem(name: str) -> str:
    """A column's name without case, digits and punctuation: 'Pixel_12' gives 'pixel'."""
    return re.sub(r"[\W\d_]", "", name.casefold())


def _split_by_name(grid: Grid) -> tuple[list[int], list[int]]:
    """The pixel columns in order, and the other columns. Row numbers are in neither."""
    header, rows = grid.header, grid.first_rows
    columns = list(range(grid.width))
    for end in (-1, 0):  # a margin, or a separator that ends every line
        while columns and not any(row[columns[end]] for row in [*rows, header or rows[0]]):
            columns.pop(end)
    if len(columns) < 2:
        raise fault(grid.path, "has no rows of pixels: expected one image a row")
    if not header:
        counts = [row[columns[0]] for row in rows] == list(map(str, range(len(rows))))
        has_index = counts and len(rows) > 1 and is_square(len(columns) - 2)
        return columns[has_index:], []

    stems = {c: _stem(header[c]) for c in columns}
    usual, count = Counter(stems.values()).most_common(1)[0]
    index_names = _INDEX_NAMES - {usual}
    columns = [c for c in columns if header[c] and stems[c] not in index_names]
    if len(columns) < 2:
        raise fault(grid.path, "header: names no pixel columns")
    if count * 2 <= len(columns):  # the names follow no pattern
        others = [c for c in columns if stems[c] in _LABEL_NAMES]
        return [c for c in columns if c not in others], others
    # By the numbers in their names, since some tools put pixel10 before pixel2.
    pixels = sorted(
        (c for c in columns if stems[c] == usual),
        key=lambda c: [float(digits) for digits in re.findall(r"\d+", header[c])],
    )
    return pixels, [c for c in columns if stems[c] != usual]


def _holds_words(grid: Grid, column: int) -> bool:
    return not any(is_number(row[column]) for row in grid.first_rows)


def _check_class_names(words: dict[str, int], labels: Array, path: PathLike, place: Place) -> None:
    spellings: dict[str, str] = {}
    for word, code in words.items():
        first = spellings.setdefault(word_key(word), word)
        if word.casefold() in {*MISSING, "-"}:
            cause = "names no class; if the file has no labels, give --label-column none"
        elif is_number(word) or not word.isprintable():
            cause = "is not a class name, as the other labels are"
        elif first != word:
            cause = f"is nearly {quoted(first)}; spell them alike, or clearly apart"
        else:
            continue
        raise fault(path, f"{place(int((labels == code).argmax()))}: label {quoted(word)} {cause}")


def _label_comes_first(values: Array, path: PathLike) -> bool:
    """Labels are small whole numbers, often not 0, and unlike the corner pixel beside them."""

    def label_like(column: Array) -> bool:
        return bool(np.isin(column, np.arange(100)).all() and (column > 0).mean() > 0.25)

    first, second, before_last, last = (label_like(values[:, c]) for c in (0, 1, -2, -1))
    if first == last or (second if first else before_last):
        raise _in_doubt(path, "the label could be the first column or the last")
    return first


def _in_doubt(path: PathLike, cause: str) -> DataError:
    return fault(path, f"no header names a label column, and {cause}; {LABEL_OPTION}")
