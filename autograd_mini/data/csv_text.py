"""What every CSV file needs: its lines, its separator, its titles, and a column that is named."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from autograd_mini.disk import PathLike

from .files import fault, opened
from .wording import counted, quoted

LabelColumn = str | int | None

MAX_LINE = 2**24
HEAD_LINES = 30
LABEL_OPTION = "say which with --label-column (first, last, none, a name or a number)"
MISSING = {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NOT_ASCII = bytes(range(128, 256))
_SEPARATORS = "\t;|,"  # the comma comes last, because it may be a decimal comma
_QUOTED = re.compile(r'(?<![^\s,;|])"[^"]*"')


@contextmanager
def text_lines(path: PathLike) -> Iterator[Iterator[str]]:
    from charset_normalizer import from_bytes

    def checked(text: io.TextIOBase) -> Iterator[str]:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise fault(path, f"line {number}: is above the limit of {MAX_LINE:,} characters")
            if "\0" in line:
                raise fault(path, f"line {number}: holds a NUL byte, which is no text")
            yield line.removeprefix("\ufeff")

    with opened(path) as stream:
        start = stream.read(2**22).rstrip(_NOT_ASCII)  # so that no character is cut in two
        # A chunk of one byte turns off the guess by how the text looks, which can spoil UTF-8.
        match = from_bytes(start, steps=1, chunk_size=1, cp_isolation=_ENCODINGS).best()
        if match is None:
            raise UnicodeError
        stream.seek(0)
        with io.TextIOWrapper(stream, match.encoding) as text:
            yield checked(text)


def find_separator(head: Sequence[str]) -> str:
    """The mark that most lines hold equally often, or else a space."""
    lines = [line for line in _QUOTED.sub("x", "".join(head)).split("\n") if line.strip()]

    def agreeing(mark: str) -> int:
        return max(Counter(line.count(mark) for line in lines if mark in line).values(), default=0)

    best = max(_SEPARATORS, key=agreeing)
    return best if 3 * agreeing(best) >= len(lines) else " "


def is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return cell.isascii() and "_" not in cell  # Python's float takes more than NumPy's


def is_title(cells: Sequence[str], width: int) -> bool:
    """Words in a few cells. Mostly numbers would be a damaged row, which must not be skipped."""
    filled = [cell for cell in cells if cell.strip()]
    numbers = sum(map(is_number, filled))
    return len(filled) * 2 <= width and numbers * 2 <= len(filled) and numbers < 4


def counts_up(cells: Sequence[str], least: int) -> bool:
    """pandas names the columns of a bare array 0, 1, 2, ..."""
    numbers = [cell for cell in cells if is_number(cell)]
    counts = (list(map(str, range(start, start + len(numbers)))) for start in (0, 1))
    return len(numbers) >= least and numbers in counts


def width_fault(path: PathLike, line: int, count: int, width: int, others: str) -> ValueError:
    hint = "; is the file cut off?" if count < width else ""
    return fault(path, f"line {line}: has {counted(count, 'value')}, but {others} {width}{hint}")


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


def word_key(word: str) -> str:
    """What two spellings of a word share. Single letters may differ by case, as EMNIST's do."""
    return word.casefold().rstrip(".") if word[1:] else word


def chosen_column(
    path: PathLike, choice: str | int, names: Sequence[str], columns: Sequence[int]
) -> int | None:
    """The column that --label-column means. `first` and `last` are among `columns`."""
    choice = tidy(str(choice)).casefold()
    known: dict[str, int | None] = {tidy(name).casefold(): c for c, name in enumerate(names)}
    known |= {str(column + 1): column for column in range(len(names))}
    known |= {"first": columns[0], "last": columns[-1], "none": None}
    if choice not in known:
        raise fault(path, f"has no column {quoted(choice)} among its {len(names)}; {LABEL_OPTION}")
    return known[choice]
