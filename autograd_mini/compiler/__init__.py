"""`compile`. It joins four rooms, of which each knows only those before it.

frontend  turns calls of a Python function into a program, with guards
passes    turn a program into loops and products, shared among threads and ordered in stages
cpu       turns those into machine code
runtime   lays out memory, points it at each call's arguments, and runs the stages
"""

import importlib.util
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any, ParamSpec, TypeVar

import numpy as np

from autograd_mini.compiler.frontend.function import Compiled, CompileWarning
from autograd_mini.compiler.runtime.pool import get_num_threads, set_num_threads
from autograd_mini.compiler.runtime.replay import Executable

__all__ = [
    "CompileWarning",
    "Compiled",
    "compile",
    "for_each",
    "get_num_threads",
    "set_num_threads",
]

P = ParamSpec("P")
R = TypeVar("R")


def is_available() -> bool:
    return importlib.util.find_spec("llvmlite") is not None


def compile(function: Callable[P, R]) -> Compiled[P, R]:
    """Make a function of tensors and arrays fast. It returns and updates what it did before."""
    if not is_available():
        raise ImportError("am.compile needs llvmlite: install the `fast` extra, or llvmlite itself")
    return Compiled(function, Executable)


def for_each(function: Callable[..., R], *sequences: Iterable[Any]) -> list[R]:
    """`list(map(function, *sequences))`, but quicker if the function is compiled."""
    if not sequences:
        raise TypeError("for_each needs at least one sequence of arguments")
    calls: Iterable[tuple[Any, ...]] = zip(*sequences, strict=True)
    # Another kind of iterable may change anything as it goes.
    if all(type(each) in (np.ndarray, list, tuple) for each in sequences):
        calls = list(calls)
        if isinstance(function, Compiled):
            return function.call_each(calls)
        if isinstance(function, MethodType) and isinstance(function.__func__, Compiled):
            return function.__func__.call_each([(function.__self__, *args) for args in calls])
    return [function(*args) for args in calls]
