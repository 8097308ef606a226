"""Notes which Python functions a call runs, and which names those functions read."""

from __future__ import annotations

import contextlib
import dis
import functools
import gc
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

from autograd_mini.core.graph import LIBRARY_FOLDERS, describe_site

# Layers and optimizers read attributes that users set. The rest of the library reads only its
# arguments.
STATEFUL = ("autograd_mini.nn", "autograd_mini.optim", "autograd_mini.training")
NEUTRAL_FILES = (*LIBRARY_FOLDERS, contextlib.__file__, "<frozen abc>", "<frozen importlib")
LOOKUPS_BY_VALUE = {"getattr", "hasattr", "vars", "__dict__", "__getattribute__"}
EFFECTS = (print, input, open, eval, exec, globals)


class Names(NamedTuple):
    globals: frozenset[str]
    attributes: frozenset[str]
    imports: frozenset[str]


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    instructions = list(dis.get_instructions(code))

    def named(*operations: str) -> frozenset[str]:
        return frozenset(step.argval for step in instructions if step.opname in operations)

    found = named("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL")
    strings = {constant for constant in code.co_consts if isinstance(constant, str)}
    attributes = named("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "STORE_ATTR", "IMPORT_FROM")
    return Names(found, attributes | strings | {code.co_name}, named("IMPORT_NAME"))


def is_library(code: CodeType) -> bool:
    return code.co_filename.startswith(NEUTRAL_FILES)


def module_name(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def works_for_user(frame: FrameType) -> bool:
    """Whether this is the user's code, or the standard library's on the user's behalf."""
    while not is_library(frame.f_code):
        package = module_name(frame).partition(".")[0]
        if package not in sys.stdlib_module_names or not frame.f_back:
            return package != "autograd_mini" and not package.startswith("namedtuple_")
        frame = frame.f_back
    return False


class Watch:
    def __init__(self) -> None:
        self.ran: set[CodeType] = set()
        self.read_state: set[CodeType] = set()  # those of them that may read what users set
        self.user_globals: dict[tuple[CodeType, int], dict[str, Any]] = {}
        self.attributes: set[str] = set()
        # Objects whose attributes were listed, or looked up by a computed name.
        self.listed: dict[int, Any] = {}
        self.lists_anything = False
        self.effect: str | None = None
        self._importing = 0

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        previous, collecting = sys.getprofile(), gc.isenabled()
        gc.disable()  # its callbacks and finalizers are no part of the call
        sys.setprofile(self._hear)
        try:
            yield
        finally:
            if previous is None or callable(previous):
                sys.setprofile(previous)
            else:  # cProfile's profiler can only put itself back
                previous.enable()
            if collecting:
                gc.enable()

    def _hear(self, frame: FrameType, event: str, called: Any) -> None:
        code = frame.f_code
        if code.co_name == "_find_and_load":  # a first import happens once, whatever it does
            self._importing += {"call": 1, "return": -1}.get(event, 0)
        if self._importing:
            return
        if event == "c_call" and called in EFFECTS and works_for_user(frame):
            site = describe_site((code, frame.f_lasti))
            self.effect = self.effect or f"{called.__name__}() is called at {site}"
        if event != "call":
            return
        self.ran.add(code)
        library = not works_for_user(frame)
        if library and not module_name(frame).startswith(STATEFUL):
            return
        self.read_state.add(code)
        names = names_in(code)
        self.attributes |= names.attributes
        if not library:
            self.user_globals[code, id(frame.f_globals)] = frame.f_globals
        if not LOOKUPS_BY_VALUE.isdisjoint(code.co_names):
            if library:
                self.listed.update((id(item), item) for item in frame.f_locals.values())
            else:
                self.lists_anything = True
