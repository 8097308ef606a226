"""From CSV text to a grid of numbers, in little time and memory: the header and faulty rows."""

import csv
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from statistics import mode

import numpy as np

from autograd_mini.disk import PathLike

from .arrays import Array
from .csv_text import HEAD_LINES, counts_up, find_separator, is_number, is_title, width_fault
from .files import check_size, fault
from .wording import quoted

Line = tuple[int, str]  # its number in the file, and its text
Converters = dict[int | str, Callable[[str], float]]

_BLOCK_CHARACTERS = 2**20
_HAS_CONTENT = re.compile(r'[^\s,;|"]')
_DECIMAL_COMMA = re.compile(r",(?=\d)")


class Grid:
    """A CSV file whose top has been looked at. `read` then parses all of it."""

    def __init__(self, path: PathLike, text: Iterator[str], verbatim: bool) -> None:
        self.path = path
        self.line_numbers: list[int] = []  # of the rows read
        lines = (line for line in enumerate(text, 1) if _HAS_CONTENT.search(line[1]))
        head = list(islice(lines, HEAD_LINES))
        self.separator = find_separator([line for _, line in head])

        rows = [self._cells(line) for line in head]
        width = max(map(len, rows), default=0)
        while rows and is_title(rows[0], width):
            del rows[0], head[0]
        self.header = _header(rows[0], verbatim) if rows else None
        if self.header:
            del rows[0], head[0]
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
            raise width_fault(self.path, number, len(cells), self.width, others)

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
                cause = f"{quoted(cell)} is not a number" if cell else "the value is missing"
                raise fault(self.path, f"line {number}, column {column + 1}: {cause}")


def _header(cells: list[str], verbatim: bool) -> list[str] | None:
    if 2 * sum(map(is_number, cells)) < sum(map(bool, cells)) or counts_up(cells, 16):
        return cells
    # Labels that pandas joins to either end of such a count are named 0 too.
    numbers = [column for column, cell in enumerate(cells) if is_number(cell)]
    for end in [] if verbatim else numbers[-1:] + numbers[:1]:
        if counts_up(renamed := [*cells[:end], "label", *cells[end + 1 :]], 16):
            return renamed
    return None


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
