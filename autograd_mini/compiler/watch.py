"""Notes which Python functions a call runs, and which names those functions read."""

from __future__ import annotations

import contextlib
import dis
import functools
import gc
import io
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType, ModuleType
from typing import Any

from autograd_mini.core.dispatch import leaves
from autograd_mini.core.graph import LIBRARY_FOLDERS, describe_site

# Layers and optimizers read attributes that users set. The rest of the library reads only its
# arguments.
STATEFUL = ("autograd_mini.nn", "autograd_mini.optim", "autograd_mini.training")
NEUTRAL_FILES = (*LIBRARY_FOLDERS, contextlib.__file__, "<frozen abc>", "<frozen importlib")
LOOKUPS_BY_VALUE = {"getattr", "hasattr", "vars", "__dict__", "__getattribute__"}
EFFECTS = (print, input, open, eval, exec, globals)


@dataclass
class Names:
    globals: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    methods: set[str] = field(default_factory=set)  # attributes that are only called

    def include(self, name: str, value: Any) -> bool:
        is_method = name in self.methods and (callable(value) or hasattr(type(value), "__get__"))
        return is_method or name in self.attributes


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    names = Names(methods={code.co_name})
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL"):
            names.globals.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            names.imports.add(step.argval)
        elif step.opname == "LOAD_METHOD" or (
            step.opname == "LOAD_ATTR" and "NULL" in step.argrepr
        ):
            names.methods.add(step.argval)
        elif step.opcode in dis.hasname:
            names.attributes.add(step.argval)
    for constant in leaves(code.co_consts):  # as in getattr(config, "scale"), or a `match`
        names.attributes.update(constant.split(".") if isinstance(constant, str) else ())
    return names


def is_effect(called: Any) -> bool:
    """Whether a C function does something that a replay would leave out."""
    owner = getattr(called, "__self__", None)
    in_os = owner is sys.modules[os.name] and called is not os.fspath
    return called in EFFECTS or in_os or isinstance(owner, io.IOBase)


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
    def __init__(self, around_type_test: Callable[[bool], None]) -> None:
        self.ran: set[CodeType] = set()
        self.read_state: set[CodeType] = set()  # those of them that may read what users set
        self.user_globals: dict[tuple[CodeType, int], dict[str, Any]] = {}
        self.names, self.library_names = Names(), Names()
        # Objects whose attributes were listed, or looked up by a computed name.
        self.listed: dict[int, Any] = {}
        self.lists_anything = False
        self.effect: str | None = None
        self._importing = 0
        self.around_type_test = around_type_test

    def may_have_read(self, owner: Any, name: str, value: Any) -> bool:
        ours = any(str(base.__module__).startswith(STATEFUL) for base in type(owner).__mro__)
        inherited = ours or isinstance(owner, type)
        return self.names.include(name, value) or (
            inherited and self.library_names.include(name, value)
        )

    def has_listed(self, owner: Any) -> bool:
        standard = isinstance(owner, ModuleType) and owner.__name__ in sys.stdlib_module_names
        return id(owner) in self.listed or (self.lists_anything and not standard)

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
        if event == "call":
            self._note_call(frame)
        elif called is isinstance:
            if works_for_user(frame):
                self.around_type_test(event == "c_call")
        elif event == "c_call" and is_effect(called):
            in_numpy = called is open and module_name(frame).startswith("numpy")
            if not self.effect and (in_numpy or works_for_user(frame)):
                self.effect = (
                    f"{called.__name__}() is called at {describe_site((code, frame.f_lasti))}"
                )

    def _note_call(self, frame: FrameType) -> None:
        code, module, users = frame.f_code, module_name(frame), works_for_user(frame)
        self.ran.add(code)
        if not (users or module.startswith(STATEFUL)):
            return
        self.read_state.add(code)
        names = self.names if users else self.library_names
        names.attributes |= names_in(code).attributes
        names.methods |= names_in(code).methods
        if users:
            self.user_globals[code, id(frame.f_globals)] = frame.f_globals
        if not LOOKUPS_BY_VALUE.isdisjoint(code.co_names):
            self.listed.update((id(item), item) for item in frame.f_locals.values())
            self.lists_anything |= users and module.partition(".")[0] not in sys.stdlib_module_names
