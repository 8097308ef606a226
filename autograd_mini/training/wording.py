"""Sentences that the command and the report share, and users' text made safe to show."""

from .record import Record


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def path_taken(record: Record) -> str:
    ranks = f" on each of {record.ranks} ranks" * (record.ranks > 1)
    path = "compiled" if record.compiled else "eager"
    return f"{path}, {counted(record.threads, 'thread')}{ranks}"


def overlap_note(overlap: int | None, total: int) -> str:
    if overlap is None:
        return "The training data is not at hand, so images that it shares are not counted."
    return f"{overlap:,} of the {total:,} test images also occur in the training data."


def printable(text: str) -> str:
    """One line, with no terminal escapes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe stops that."""
    text = printable(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
