"""Sentences that the command and the report share, and users' text made safe for a spreadsheet."""

from autograd_mini.data.wording import counted, printable, sides

from .record import DataInfo, Record


def path_taken(record: Record) -> str:
    ranks = f" on each of {record.ranks} ranks" * (record.ranks > 1)
    path = "compiled" if record.compiled else "eager"
    return f"{path}, {counted(record.threads, 'thread')}{ranks}"


def data_summary(info: DataInfo) -> str:
    size = counted(len(info.schema.columns), "column") if info.schema else sides(info.image_shape)
    counts = f"{info.train_images:,} training and {counted(info.test_images, f'test {info.noun}')}"
    return f"{counts} of {size}, in {len(info.class_names):,} classes"


def overlap_note(overlap: int | None, total: int, noun: str) -> str:
    if overlap is None:
        return f"The training data is not at hand, so {noun}s that it shares are not counted."
    share = f"{overlap:,} of the {counted(total, f'test {noun}')}"
    return f"{share} also occur{'s' * (overlap == 1)} in the training data."


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe stops that."""
    text = printable(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
