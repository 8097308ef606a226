"""What is kept of a table's columns, and how their values become a network's inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import Array


@dataclass
class Column:
    """Numbers, with their mean and spread in the training rows; or text, with its categories.

    In an array of rows, text is its category's number, and what is missing or unknown is NaN.
    """

    name: str
    categories: list[str] | None = None
    mean: float = 0.0
    std: float = 1.0

    @staticmethod
    def of_numbers(name: str, values: Array) -> "Column":
        known = values[~np.isnan(values)].astype(np.float64)
        if not len(known):
            return Column(name)
        return Column(name, None, float(known.mean()), float(known.std()) or 1.0)

    @property
    def width(self) -> int:
        return 1 if self.categories is None else len(self.categories)

    def encoded(self, values: Array) -> Array:
        """Standardized or one-hot, as (rows, width). What is missing gives zeros."""
        values = values[:, None]
        if self.categories is None:
            return np.where(np.isnan(values), 0, (values - self.mean) / self.std)
        return np.asarray(values == np.arange(self.width))


@dataclass
class Schema:
    """The columns that a network takes, and the one with the classes, of the file's `width`."""

    columns: list[Column]
    label: Column
    width: int


def encoded(columns: Sequence[Column], rows: Array) -> Array:
    """Float32 inputs for rows that have a value for each of the columns."""
    rows = rows.reshape(len(rows), -1)
    if np.isinf(rows).any():
        raise ValueError("a table holds an infinity; write NaN for a value that is missing")
    parts = [
        c.encoded(values).astype(np.float32) for c, values in zip(columns, rows.T, strict=True)
    ]
    return np.concatenate(parts, axis=1)
