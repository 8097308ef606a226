"""Numbers as people and spreadsheets write them: 1,234.5 and 1.234,5, ($12), 7% and 3-."""

import math
import re
from collections.abc import Iterable

from .csv_text import MISSING, tidy

_NO_NUMBER = re.compile(r"[-–—.]*|none|#[a-z/0]+[!?]")  # a dash, or a spreadsheet's error
_DRESS = str.maketrans({"−": "-", "–": "-", "’": "'"} | dict.fromkeys("$€£¥₹₩"))
_NUMBERS = {
    mark: re.compile(
        rf"(?P<sign>[-+(]?) ?(?=[{mark}]?\d)"
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{2,3}})*[{group} ']\d{{3}})"
        rf"(?:[{mark}](?P<fraction>\d*))?(?P<exponent>e[-+]?\d+)? ?(?P<percent>%?) ?(?P<end>[-)]?)"
    )
    for mark, group in (".,", ",.")
}


def number(cell: str, mark: str = ".") -> float | None:
    """The number in a cell with that decimal mark: NaN if it is missing, and None for a word."""
    text = tidy(cell).casefold()
    if text in MISSING or _NO_NUMBER.fullmatch(text):
        return math.nan
    if text.lstrip("+-") in ("inf", "infinity"):
        return math.inf
    parts = _NUMBERS[mark].fullmatch(text.translate(_DRESS).strip())
    if parts is None or (signs := parts["sign"] + parts["end"]) not in ("", "+", "-", "()"):
        return None
    whole = re.sub(r"\D", "", parts["whole"])
    value = float(f"{whole}.{parts['fraction'] or 0}{parts['exponent'] or ''}")
    return value / (100 if parts["percent"] else 1) * (-1 if signs in ("-", "()") else 1)


def is_word(cell: str) -> bool:
    return number(cell, ".") is None and number(cell, ",") is None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark under which more of the cells are numbers. 1.234 is one under both."""
    lead = sum((number(cell, ",") is None) - (number(cell, ".") is None) for cell in cells)
    return "." if lead > 0 else "," if lead < 0 else None
