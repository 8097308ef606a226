"""The record of one op's call, and the little that is kept of it after backward."""

from __future__ import annotations

import functools
import inspect
import math
import os
import sys
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from autograd_mini.core.context import Scope
    from autograd_mini.core.op import Op

Array = NDArray[Any]
Site = tuple[CodeType, int]  # a function's code and an instruction in it

NUMBERS = frozenset((float, int, bool))  # Python's, which NumPy promotes weakly
KEPT_WHOLE = 256  # elements; backward keeps only a `Summary` of anything larger
CORNERS = [  # by the number of axes
    (*[0] * (ndim - 2), slice(8) if ndim > 1 else None, slice(16)) for ndim in range(65)
]
PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
LIBRARY_FOLDERS = (PACKAGE_FOLDER, os.path.dirname(np.__file__) + os.sep)

# Not `training`: where the command runs a model, its loop is the nearest thing to a user's line.
NEVER_A_SITE = (
    *(
        PACKAGE_FOLDER + name
        for name in ("core", "nn", "ops", "optim", "check", "compiler", "testing")
    ),
    *LIBRARY_FOLDERS[1:],
)


vdot = inspect.unwrap(np.vdot)  # without NumPy's dispatch, which takes longer than a small sum


class Node:
    """How a tensor was made. Backward releases the arrays and leaves the rest for drawing."""

    __slots__ = (
        "grad", "inputs", "name", "op", "out", "params", "scope", "serial", "site", "values",
    )  # fmt: skip

    op: Op
    params: dict[str, Any]
    # Tensors and Python numbers. Once released: a Node for each computed input, and a Summary
    # for each large constant.
    inputs: tuple[Any, ...]
    values: list[Any] | None  # the inputs' arrays as the op saw them; None once released
    out: Any  # an array; once released, its `keepsake`, or None if no drawing needs it
    grad: Array | Summary | None  # what `backward` last sent here
    serial: int  # grows with time, so it orders any graph
    name: str | None
    scope: Scope | None
    site: Site


class Summary(NamedTuple):
    """Enough of a large array to draw it."""

    shape: tuple[int, ...]
    norm: float
    corner: Array  # the first rows and columns of its first matrix
    name: str | None = None


def keepsake(array: Any, name: str | None = None) -> Array | Summary:
    """What may outlive backward: a small array, or a large one's summary."""
    if array.size <= KEPT_WHOLE:
        return array if array.base is None else array.copy()  # type: ignore[no-any-return]
    return tuple.__new__(
        Summary, (array.shape, norm(array), array[CORNERS[array.ndim]].copy(), name)
    )


def norm(array: Array) -> float:
    """The Euclidean norm, also where the squares leave the range of the array's dtype."""
    flat = array.ravel("K")
    if flat.dtype.kind == "f" and 1e-30 < (squares := float(vdot(flat, flat))) < math.inf:
        return math.sqrt(squares)
    largest = float(np.abs(flat).max(initial=0))
    if not 0 < largest < math.inf:
        return largest
    return largest * float(np.linalg.norm(flat.astype(np.float64) / largest))


def read_only(value: Any) -> Any:
    """A view that cannot be written to, for code that might try."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


@functools.cache
def is_never_a_site(filename: str) -> bool:
    return filename.startswith(NEVER_A_SITE)


def user_site() -> Site:
    """The innermost call outside this package. Finding its line number can wait."""
    frame: FrameType = sys._getframe(3)  # the nearer ones are always ours
    while is_never_a_site(frame.f_code.co_filename) and (outer := frame.f_back):
        frame = outer
    return frame.f_code, frame.f_lasti


def describe_site(site: Site) -> str:
    """`file:line: source`, as far as the source can be found."""
    import linecache

    code, instruction = site
    lines = (line for start, end, line in code.co_lines() if start <= instruction < end)
    number = next(lines, None) or code.co_firstlineno
    source = linecache.getline(code.co_filename, number).strip()
    return f"{code.co_filename}:{number}" + (f": {source}" if source else "")
