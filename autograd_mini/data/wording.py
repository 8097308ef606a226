"""Counts and lists in sentences, and users' text made safe to show."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: str) -> str:
    return repr(text[:40])


def listed(items: Iterable[str], most: int = 5) -> str:
    items = list(items)
    return ", ".join(items[:most]) + f" and {len(items) - most:,} more" * (len(items) > most)


def sides(shape: Iterable[int]) -> str:
    return " x ".join(map(str, shape))


def printable(text: str) -> str:
    """One line, with no terminal escapes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
