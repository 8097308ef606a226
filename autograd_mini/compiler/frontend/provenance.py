"""Whose code a file, a class or a module is."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
import types
from typing import Any

from autograd_mini import core, ops, tracing, transforms
from autograd_mini.core.sites import LIBRARY_FOLDERS, PACKAGE_FOLDER
from autograd_mini.ops.neural import random

COMPILER_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


def folder_of(module: Any) -> str:
    return os.path.dirname(str(module.__file__)) + os.sep


ENGINE = (*map(folder_of, (core, ops, tracing, transforms)), COMPILER_FOLDER)
STANDARD_LIBRARY = (folder_of(os), "<frozen ")
INSTALLED = tuple({sysconfig.get_path(name) for name in ("purelib", "platlib")})


@functools.cache
def is_engine(filename: str) -> bool:
    """The engine reads only its arguments and tensors, and a recorder hears all of that."""
    return filename.startswith(ENGINE) and filename != random.__file__


def is_ours(filename: str) -> bool:
    return filename.startswith(PACKAGE_FOLDER)


def is_standard(filename: str) -> bool:
    """Whether it is Python's, NumPy's or ours."""
    in_python = filename.startswith(STANDARD_LIBRARY) and not filename.startswith(INSTALLED)
    return in_python or filename.startswith(LIBRARY_FOLDERS)


def is_users(filename: str) -> bool:
    return not (is_standard(filename) or filename.startswith(INSTALLED))


def file_of(kind: type) -> str:
    module = sys.modules.get(str(kind.__module__))
    return str(vars(module).get("__file__")) if module else ""


def descends_from_ours(kind: type) -> bool:
    return any(is_ours(file_of(base)) for base in kind.__mro__)


def is_fixed(owner: Any) -> bool:
    """Whether it is a class or a module that only a patch to a library could change."""
    if isinstance(owner, type):
        named = getattr(sys.modules.get(str(owner.__module__)), owner.__name__, None)
        return is_standard(file_of(owner)) and named is owner
    if not isinstance(owner, types.ModuleType):
        return False
    return owner.__name__ == "math" or str(vars(owner).get("__file__")).startswith(LIBRARY_FOLDERS)


def is_in_c(kind: type) -> bool:
    getters = {k for k, value in vars(kind).items() if type(value) is types.GetSetDescriptorType}
    return bool(kind.__flags__ & (1 << 8) or getters - {"__dict__", "__weakref__"})  # 8: immutable
