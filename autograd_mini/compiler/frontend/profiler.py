"""Notes which lines of Python a call runs, and which attributes it looks up by computed names."""

from __future__ import annotations

import builtins
import contextlib
import gc
import importlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from autograd_mini.compiler.frontend.provenance import is_engine, is_ours, is_standard
from autograd_mini.core.arrays import Value
from autograd_mini.core.hooks import Observer, observing
from autograd_mini.core.op import Op
from autograd_mini.core.sites import Site
from autograd_mini.core.tensor import Tensor
from autograd_mini.ops.custom import CustomOp

BY_NAME, LISTING = ("getattr", "hasattr", "setattr", "delattr"), ("vars", "dir")
ABC_CHECKS = {"__subclasscheck__", "__subclasshook__", "_check_methods"}
IMPORTING = vars(importlib)["_bootstrap"]._find_and_load.__code__  # noqa: SLF001


@dataclass
class Log:
    # None where it is not known which of a function's lines ran.
    lines: dict[CodeType, set[int] | None] = field(default_factory=dict)
    packages: dict[CodeType, str] = field(default_factory=dict)
    callers: dict[CodeType, CodeType | None] = field(default_factory=dict)  # the first of each
    looked_up: dict[CodeType, dict[str, Site]] = field(default_factory=dict)
    listed: dict[int, tuple[Any, bool]] = field(default_factory=dict)  # and whether only by us

    def covers(self, other: Log, codes: set[CodeType]) -> bool:
        """Whether the other call did nothing new in those functions."""
        for code in codes & other.lines.keys():
            mine, theirs = self.lines.get(code, set()), other.lines[code]
            if mine is not None and not (theirs is not None and theirs <= mine):
                return False
            if other.looked_up.get(code, {}).keys() - self.looked_up.get(code, {}).keys():
                return False
        return True


class Profiler(Observer):
    """It is an observer so that it can keep a log apart for each of the user's own ops."""

    def __init__(self) -> None:
        self.logs: dict[Op | None, Log] = {None: Log()}
        self.log = self.logs[None]
        self._ignored = Log()
        self.ops = self.elements = 0  # what the call costs
        self.complete = False  # whether it heard the call from start to end
        self._skipped: FrameType | None = None
        self._spies: list[tuple[dict[str, Any], str]] = []

    def needs(self, tensor: Tensor) -> bool:
        return False

    def computing(self, op: Op, inputs: tuple[Any, ...], forward: Any, *values: Value) -> Value:
        outer = self.log
        if isinstance(op, CustomOp) and outer is self.logs[None]:
            self.log = self.logs.setdefault(op, Log())
        elif not isinstance(op, CustomOp):  # ours only compute, even in SciPy
            self.log = self._ignored
        try:
            out = forward(*values)
        finally:
            self.log = outer
        self.ops += 1
        self.elements += getattr(out, "size", 1)
        return out

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """A debugger or a profiler may have one of Python's two hooks, and keeps it."""
        self._by_lines = sys.gettrace() is None
        get, put = (
            (sys.gettrace, sys.settrace) if self._by_lines else (sys.getprofile, sys.setprofile)
        )
        hook = self._hear
        with without_collecting(), observing(self):
            put(hook)
            try:
                yield
            finally:
                if get() is hook:  # unless a breakpoint() took it
                    put(None)
                    self.complete = True
                for variables, name in self._spies:
                    variables.pop(name, None)

    def _hear(self, frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        if is_engine(code.co_filename):
            return None
        if frame is self._skipped and event == "return":
            self._skipped = None
        if self._skipped or event != "call":
            return self._hear if frame is self._skipped else None
        module = str(frame.f_globals.get("__name__"))
        if code.co_filename == "<string>" and is_plumbing(module, frame.f_globals):
            return None
        if code.co_name in ABC_CHECKS and is_standard(code.co_filename):  # which C caches
            return None
        if module.startswith("scipy.") and is_our_forward(frame):
            self._skipped = frame
            return self._hear
        if code not in self.log.lines:
            self.log.lines[code] = set() if self._by_lines else None
            self.log.packages[code] = module.partition(".")[0]
            self.log.callers[code] = frame.f_back and frame.f_back.f_code
        if code is IMPORTING:  # a first import happens once, whatever it does
            self._skipped = frame
            return self._hear
        for name in SPIED.intersection(code.co_names):
            if name not in frame.f_globals:
                frame.f_globals[name] = self._spy(name)
                self._spies.append((frame.f_globals, name))
        if (lines := self.log.lines[code]) is None:
            return None

        def hear_line(frame: FrameType, event: str, _: Any) -> Any:
            lines.add(frame.f_lineno)
            return hear_line

        return hear_line

    def _spy(self, name: str) -> Callable[..., Any]:
        """Stands in for a builtin in one module, to see what it is asked."""
        builtin = getattr(builtins, name)

        def spy(*args: Any) -> Any:
            caller = sys._getframe(1)  # noqa: SLF001
            code = caller.f_code
            if not args:
                return dict(caller.f_locals) if builtin is vars else sorted(caller.f_locals)
            if name in LISTING:
                by_us = is_ours(code.co_filename) and self.log.listed.get(id(args[0]), (0, True))[1]
                self.log.listed[id(args[0])] = args[0], by_us
            elif len(args) > 1 and isinstance(args[1], str):
                self.log.looked_up.setdefault(code, {})[args[1]] = code, caller.f_lasti
            return builtin(*args)

        return spy


def is_our_forward(frame: Any) -> bool:
    """Whether one of our ops called it, on bare arrays."""
    callers = (frame.f_back, frame.f_back.f_back)
    return any(each and each.f_code is Op.__call__.__code__ for each in callers)


def is_plumbing(module: str, variables: dict[str, Any]) -> bool:
    """Whether generated code is a named tuple's, or that of one of the engine's dataclasses."""
    return module.startswith("namedtuple_") or is_engine(str(variables.get("__file__")))


SPIED = frozenset(BY_NAME + LISTING)


def can_watch() -> bool:
    """Not while both hooks are taken, nor at a debugger's prompt, where neither is called."""
    by_lines = sys.gettrace() is None
    if not by_lines and sys.getprofile() is not None:
        return False
    put, heard = sys.settrace if by_lines else sys.setprofile, list[Any]()
    put(lambda *event: heard.append(None))
    (lambda: None)()
    put(None)
    return bool(heard)


@contextlib.contextmanager
def without_collecting() -> Iterator[None]:
    """A collection walks the whole heap, and runs code that is no part of the work at hand."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
