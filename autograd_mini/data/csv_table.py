"""From CSV text to a table of numbers: separators, titles, the header and faulty rows."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from statistics import mode

import numpy as np

from .arrays import Array
from .files import FilePath, check_size, fault

Line = tuple[int, str]  # its number in the file, and its text
Converters = dict[int | str, Callable[[str], float]]

MAX_LINE = 2**24
_HEAD_LINES = 30
_BLOCK_CHARACTERS = 2**20
_SEPARATORS = "\t;|,"  # the comma comes last, because it may be a decimal comma
_HAS_CONTENT = re.compile(r'[^\s,;|"]')
_DECIMAL_COMMA = re.compile(r",(?=\d)")


def is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return cell.isascii() and "_" not in cell  # Python's float takes more than NumPy's


class Table:
    """A CSV file whose top has been looked at. `read` then parses all of it."""

    def __init__(self, path: FilePath, text: io.TextIOBase) -> None:
        self.path = path
        self.line_numbers: list[int] = []  # of the rows read
        lines = self._lines_with_content(text)
        head = list(islice(lines, _HEAD_LINES))
        self.separator = _separator([line for _, line in head])

        rows = [self._cells(line) for line in head]
        width = max(map(len, rows), default=0)
        while rows and _is_title(rows[0], width):
            del rows[0], head[0]
        self.header: list[str] | None = None
        if rows and _is_header(rows[0]):
            self.header = rows.pop(0)
            del head[0]
        if not rows:
            raise fault(path, "has no rows of numbers")
        self.width = len(self.header) if self.header else mode(map(len, rows))
        for (number, _), cells in zip(head, rows, strict=True):
            self._check_width(number, cells)
        self.first_rows = rows
        self._lines = chain(head, lines)

    def read(self, converters: Converters) -> Iterator[Array]:
        """The rows in blocks, as uint8 where that holds them and else as float32."""
        size = 0
        for block in _in_blocks(self._lines):
            values = self._parse(block, converters)
            check_size(self.path, size := size + values.nbytes, f"line {block[-1][0]}: reaches")
            self.line_numbers += [number for number, _ in block]
            yield values

    def _lines_with_content(self, text: io.TextIOBase) -> Iterator[Line]:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise fault(
                    self.path, f"line {number}: is above the limit of {MAX_LINE:,} characters"
                )
            if "\0" in line:
                raise fault(self.path, f"line {number}: holds binary data, not UTF-8 text")
            if _HAS_CONTENT.search(line):
                yield number, line

    def _plain(self, line: str) -> str:
        """The line with decimal points, and with single spaces where those separate."""
        if self.separator == " ":
            line = " ".join(line.split())
        if self.separator != "," and "," in line:
            line = _DECIMAL_COMMA.sub(".", line)
        return line

    def _cells(self, line: Line) -> list[str]:
        try:
            cells = next(csv.reader([self._plain(line[1])], delimiter=self.separator))
        except csv.Error as error:
            raise fault(self.path, f"line {line[0]}: {error}") from None
        return [cell.strip() for cell in cells]

    def _check_width(self, number: int, cells: list[str]) -> None:
        if len(cells) != self.width:
            others = "the header has" if self.header else "other rows have"
            hint = "; is the file cut off?" if len(cells) < self.width else ""
            cause = f"has {len(cells)} values, but {others} {self.width}{hint}"
            raise fault(self.path, f"line {number}: {cause}")

    def _parse(self, block: list[Line], converters: Converters) -> Array:
        lines = [self._plain(line) for _, line in block]
        for dtype in (np.uint8, np.float32):
            try:
                # Before NumPy 2.3, reading "0.5" as an integer only warns, and gives 0.
                with warnings.catch_warnings(action="error", category=DeprecationWarning):
                    values: Array = np.loadtxt(
                        lines,
                        dtype,
                        comments=None,
                        delimiter=self.separator,
                        converters=converters,
                        quotechar='"',
                        ndmin=2,
                    )
            except ValueError:
                continue
            if values.shape == (len(lines), self.width):
                return values
        for line in block:
            self._check_row(line, converters)
        raise fault(self.path, f"lines {block[0][0]} to {block[-1][0]}: are not rows of numbers")

    def _check_row(self, line: Line, converters: Converters) -> None:
        number, cells = line[0], self._cells(line)
        if line[1].count('"') % 2:
            raise fault(self.path, f"line {number}: a quotation mark is not closed")
        self._check_width(number, cells)
        for column, cell in enumerate(cells):
            if column not in converters and not is_number(cell):
                cause = f"{cell[:40]!r} is not a number" if cell else "the value is missing"
                raise fault(self.path, f"line {number}, column {column + 1}: {cause}")


def _separator(lines: list[str]) -> str:
    fullest = max(lines, key=lambda line: sum(map(line.count, "0123456789")), default="")
    counts = {mark: fullest.count(mark) for mark in _SEPARATORS}
    most = max(counts.values())
    return next(mark for mark, count in counts.items() if count * 3 >= most) if most else " "


def _is_title(cells: list[str], width: int) -> bool:
    """Words in a few cells. Mostly numbers would be a damaged row, which must not be skipped."""
    filled = [cell for cell in cells if cell]
    numbers = sum(map(is_number, filled))
    return len(filled) * 2 <= width and numbers * 2 <= len(filled) and numbers < 4


def _is_header(cells: list[str]) -> bool:
    numbers = [cell for cell in cells if is_number(cell)]
    if len(numbers) * 2 < sum(map(bool, cells)):
        return True
    # pandas names the columns of a bare array 0, 1, 2, ...
    counting = (list(map(str, range(start, start + len(numbers)))) for start in (0, 1))
    return len(numbers) >= 16 and numbers in counting


def _in_blocks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    block: list[Line] = []
    size = 0
    for line in lines:
        block.append(line)
        size += len(line[1])
        if size >= _BLOCK_CHARACTERS:
            yield block
            block, size = [], 0
    if block:
        yield block
