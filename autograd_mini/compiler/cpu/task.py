"""One call of a kernel, and a help for writing its source."""

from collections.abc import Iterable
from typing import NamedTuple

from autograd_mini.compiler.passes.strides import Buffer


class Task(NamedTuple):
    """The kernel gets the address of a table: these pointers, sizes and helpers, in this order."""

    source: str
    pointers: list[tuple[Buffer, int]]
    sizes: list[int]
    label: str
    helpers: tuple[str, ...] = ()  # the sources of kernels that it calls


def block(indent: int, lines: Iterable[str]) -> str:
    return ("\n" + "    " * indent).join(lines)
