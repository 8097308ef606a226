"""One row for each op, and for each function composed from ops."""

from tests.ops import neural_rows, numpy_rows, science_rows  # noqa: F401  # they fill the table
from tests.ops.rows import ROWS, all_ops, examples

__all__ = ["ROWS", "all_ops", "examples"]
