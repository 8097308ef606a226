"""What is known to keep no state and to have no effect. Anything else is followed, or refused."""

from __future__ import annotations

import collections
import datetime
import decimal
import functools
import re
import types
import weakref
from pathlib import PurePath
from typing import Any

import numpy as np

from autograd_mini.compiler.frontend.provenance import is_in_c
from autograd_mini.core import hooks, tensor

# Equal ones are as good as the same one.
VALUES = (int, float, complex, str, bytes, range, slice, np.number, np.bool_, np.dtype, PurePath)
UNCHANGING = (
    *VALUES[:-1], type(None), type(...), type(NotImplemented), np.ufunc, np.finfo, np.iinfo,
    datetime.timedelta, decimal.Decimal, re.Pattern, types.CodeType, types.GenericAlias,
    types.UnionType, types.MemberDescriptorType, types.GetSetDescriptorType,
    type(collections.namedtuple("Pair", "first").first),  # type: ignore[attr-defined]
)  # fmt: skip
# Types in C whose state is all in their items and attributes.
TRANSPARENT = (
    object, types.SimpleNamespace, dict, collections.OrderedDict, collections.defaultdict, list,
    collections.deque, set, frozenset, tuple, np.ndarray, types.MappingProxyType, types.ModuleType,
    type, int, float, str, property,
)  # fmt: skip
# Types in C that only hold, for good, what the garbage collector sees in them.
WRAPPERS: tuple[type, ...] = (
    functools.partial, property, staticmethod, classmethod, types.MethodType,
    type({}.keys()), type({}.values()), type({}.items()),
)  # fmt: skip

DESCRIPTORS = (
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.ClassMethodDescriptorType,
)

# Modules whose functions and types in C only compute, and the exceptions among them.
PURE_MODULES = {
    "builtins", "math", "cmath", "operator", "_operator", "itertools", "functools", "_functools",
    "collections", "_collections", "_abc", "_bisect", "_heapq", "types", "typing", "_typing",
}  # fmt: skip
IMPURE = {
    "print", "input", "open", "eval", "exec", "compile", "globals", "breakpoint", "__import__",
    "memoryview", "bytearray", "attrgetter", "methodcaller", "getattr", "hasattr", "setattr",
    "delattr", "vars", "dir",
}  # fmt: skip
# Attributes of harmless things that lead to files, to raw memory or to everything.
WAYS_OUT = {
    "tofile", "dump", "ctypes", "__globals__", "__closure__", "__builtins__", "__subclasses__",
    "tb_frame", "gi_frame",
}  # fmt: skip
# Of NumPy, besides its ufuncs and the functions that dispatch on their arguments.
NUMPY_MAKERS = """array asarray asanyarray ascontiguousarray asfortranarray zeros ones empty full
arange eye identity tri indices fromiter fromfunction tril_indices triu_indices diag_indices ndarray
dtype finfo iinfo errstate ndindex ndenumerate broadcast broadcast_shapes isscalar iterable
issubdtype promote_types s_ index_exp r_ c_ ogrid mgrid"""
NUMPY_PURE = {id(getattr(np, name)) for name in NUMPY_MAKERS.split()}
NUMPY_PURE |= {
    id(np.lib.array_utils.normalize_axis_index),
    id(np.lib.array_utils.normalize_axis_tuple),
}
# The modes are guarded anyway, and the scope only labels nodes.
KNOWN = NUMPY_PURE | {id(hooks.grad_enabled), id(hooks.observers), id(hooks.current_scope)}
KNOWN |= {
    id(weakref.ref),
    id(tensor.node_of),
    id(tensor.array_of),
}  # with which we look at graphs and strides
NUMPY_WRITERS = (np.save, np.savez, np.savez_compressed, np.savetxt)


def is_harmless(item: Any) -> bool:
    kind = type(item)
    if id(item) in KNOWN or kind is object or kind in UNCHANGING:
        return True
    if kind is type(np.sum):
        return item not in NUMPY_WRITERS
    if kind is classmethod:  # as `__class_getitem__` is, in every collection
        return is_harmless(item.__func__)
    if issubclass(kind, UNCHANGING):
        return is_in_c(kind)
    if issubclass(kind, type) and is_in_c(item):
        if issubclass(item, np.generic | np.dtype | BaseException):
            return item is not np.datetime64  # which reads the clock for "now"
        return item.__module__ in PURE_MODULES and item.__name__ not in IMPURE
    if kind is types.BuiltinFunctionType and isinstance(item.__self__, types.ModuleType):
        return item.__self__.__name__ in PURE_MODULES and item.__name__ not in IMPURE
    if kind in DESCRIPTORS:
        owner = item.__objclass__
        return owner is not np.ndarray and (owner.__module__ == "typing" or is_harmless(owner))
    return kind.__module__ == "typing" or kind.__name__ == "_lru_list_elem"  # see _pin_cache
