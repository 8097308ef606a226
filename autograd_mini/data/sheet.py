"""A CSV file as named columns of cells, each of which can be read as numbers or as words."""

import csv
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from statistics import mode

import numpy as np

from autograd_mini.disk import PathLike

from .arrays import Array, numbered
from .csv_text import (
    HEAD_LINES,
    MISSING,
    counts_up,
    find_separator,
    is_title,
    text_lines,
    tidy,
    width_fault,
    word_key,
)
from .files import DataError, check_size, fault
from .numerals import decimal_mark, is_word, number
from .wording import quoted

Row = tuple[int, list[str]]  # the line on which it starts, and its cells

_TEXT = np.dtypes.StringDType()
_BLOCK_CELLS = 2**17
_UNIT = re.compile(r"-?[\d.,]*\d(\s?[°\w](?<!\d)\D*)")
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")


class Sheet:
    """`names` are the header's, or "column 1", ... without one. `lines` has each row's line."""

    def __init__(self, path: PathLike, expected_names: tuple[str, ...] = ()) -> None:
        self.path = path
        self.notes: list[str] = []
        with text_lines(path) as lines:
            head = list(itertools.islice(lines, HEAD_LINES))
            self.separator = find_separator(head)
            cells, self.lines = self._grid(self._rows(itertools.chain(head, lines)))
        self.cells = cells[:, (cells != "").any(axis=0)]
        first = [tidy(cell) for cell in self.cells[0]]
        known = {name.casefold() for name in expected_names} & {cell.casefold() for cell in first}
        self.has_header = any(map(is_word, known)) or self._is_header(first)
        self.names = [f"column {column + 1}" for column in range(len(first))]
        if self.has_header:
            self.names = _distinct(first)
            self.keep((self.cells != self.cells[0]).any(axis=1))  # joined files repeat it
        if len(self.cells) > 1 and self._is_summary(self.cells[-1].tolist()):
            self._skip(self.lines[-1])
            self.keep(slice(-1))
        if not len(self.cells):
            raise fault(path, "has no rows below its header")

    def keep(self, rows: Array | slice) -> None:
        self.cells, self.lines = self.cells[rows], self.lines[rows]

    def fault(self, row: int, column: int, cause: str) -> DataError:
        place = f"line {self.lines[row]}, column {quoted(self.names[column])}"
        return fault(self.path, f"{place}: {quoted(self.cells[row, column])} {cause}")

    def words(self, column: int) -> tuple[list[str], Array]:
        """The column's different cells, and which of them each row has."""
        words, codes = numbered(self.cells[:, column].tolist())
        return [tidy(word) for word in words], codes

    def numbers(self, column: int) -> tuple[Array, Array]:
        """The column as float64 with NaN for what is no number, and which rows hold words."""
        cells = _without_unit(self.cells[:, column])
        marked = self._marked(cells)
        mark = decimal_mark(cells[marked[:50]]) or (self._usual_mark if len(marked) else ".")
        for row in marked[:1] if mark is None else ():
            doubtful = {",": "", ";": ".,"}.get(self.separator, ",")
            if any(sign in cells[row] for sign in doubtful) and not is_word(cells[row]):
                cause = "could have decimals or thousands; save it with no thousands separator"
                raise self.fault(row, column, f"{cause}, and not with just three decimals")
        if mark != "," and (np.strings.find(cells, "_") < 0).all():
            try:  # the usual case, at NumPy's speed
                values = np.where(cells == "", "nan", cells).astype(np.float64)
                return values, np.zeros(len(cells), bool)
            except ValueError:
                pass
        words, codes = numbered(cells.tolist())
        parsed = [number(word, mark or ".") for word in words]
        return np.array(parsed, np.float64)[codes], np.array([v is None for v in parsed])[codes]

    @functools.cached_property
    def _usual_mark(self) -> str | None:
        return decimal_mark(cell for c in self.cells.T for cell in c[self._marked(c)[:50]])

    @staticmethod
    def _marked(cells: Array) -> Array:
        return np.flatnonzero(np.maximum(*(np.strings.find(cells, mark) for mark in ".,")) >= 0)

    def _rows(self, lines: Iterator[str]) -> Iterator[Row]:
        padded = (re.sub(r'" +(?=[\t;|,\n])', '"', line).strip(" \n") + "\n" for line in lines)
        reader = csv.reader(padded, delimiter=self.separator, skipinitialspace=True, strict=True)
        start = 1
        try:
            for cells in reader:
                if any(cell.strip("\t\xa0 -") for cell in cells):  # nor is a rule of dashes a row
                    yield start, cells
                start = reader.line_num + 1
        except csv.Error as error:
            raise fault(self.path, f"line {start}: check its quotation marks ({error})") from None

    def _grid(self, rows: Iterator[Row]) -> tuple[Array, Array]:
        head = list(itertools.islice(rows, HEAD_LINES))
        widths = [len(cells) for _, cells in head]
        width = mode([width for width in widths if width > 1] or [1])
        head = list(itertools.dropwhile(lambda row: is_title(row[1], width), head))
        if not head:
            raise fault(self.path, "has no rows")
        width = min(width, len(head[0][1]))
        even = self._of_width(itertools.chain(head, rows), width)
        blocks, lines = [], []
        while block := list(itertools.islice(even, _BLOCK_CELLS // width + 1)):
            blocks.append(np.strings.strip(np.array([cells for _, cells in block], _TEXT)))
            lines += [line for line, _ in block]
            check_size(self.path, len(lines) * width * _TEXT.itemsize, f"line {lines[-1]}: reaches")
        return np.concatenate(blocks), np.array(lines)

    def _of_width(self, rows: Iterator[Row], width: int) -> Iterator[Row]:
        for line, cells in rows:
            if len(cells) >= width and not any(map(str.strip, cells[width:])):
                yield line, cells[:width]
            elif len(cells) == 1 and is_word(cells[0]) and all(len(r[1]) == 1 for r in rows):
                self._skip(line)
            else:
                raise width_fault(self.path, line, len(cells), width, "other rows have")

    def _skip(self, line: int) -> None:
        self.notes.append(f"The table in {self.path} ends before line {line}, which is no data.")

    def _is_summary(self, row: list[str]) -> bool:
        first = next(column for column, cell in enumerate(row) if cell)
        return bool(_SUMMARY.fullmatch(row[first])) and row[first] not in self.cells[:-1, first]

    def _is_header(self, first: list[str]) -> bool:
        """Whether the first row is unlike the columns below it."""
        above_numbers, above_categories, has_fractions = [], [], False
        for column, name in enumerate(first):
            cells = self.cells[1:, column]
            sample = [cell for cell in cells[:: len(cells) // 100 + 1].tolist() if cell]
            if 2 * sum(map(is_word, sample)) < len(sample):
                above_numbers.append(is_word(name))
                has_fractions |= any("." in cell or "," in cell for cell in sample)
            elif 0 < 2 * len(set(sample)) <= len(sample):
                keys = {word_key(tidy(cell)) for cell in set(cells.tolist())}
                above_categories.append(word_key(name) not in keys)
        return (
            2 * sum(above_numbers) >= max(len(above_numbers), 1)
            or (any(above_categories) and all(above_categories))
            or any(counts_up(n, 3 if has_fractions else 8) for n in (first, first[1:], first[:-1]))
            or (len(self.cells) == 1 and all(map(is_word, first)))
        )


def _without_unit(cells: Array) -> Array:
    """5.1 for "5.1 cm", if every value has that unit."""
    if unit := _UNIT.fullmatch(cells[(cells != "").argmax()]):
        others = set(cells[~np.strings.endswith(cells, unit[1])].tolist())
        if all(cell.casefold() in MISSING for cell in others):
            return np.strings.replace(cells, unit[1], "")
    return cells


def _distinct(names: list[str]) -> list[str]:
    """A repeated name gets .1, .2, ... as pandas gives it."""
    seen: Counter[str] = Counter()
    for column, name in enumerate(names):
        names[column] += f".{seen[name.casefold()]}" if seen[name.casefold()] else ""
        seen[name.casefold()] += 1
    return names
