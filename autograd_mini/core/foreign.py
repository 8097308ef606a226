"""Other libraries' arrays and functions, where they meet a tensor."""

import inspect
import pkgutil
import re
import sys
from types import FrameType
from typing import Any

import numpy as np

# SciPy leaves `matrix @ x` to `x` only if `np.asanyarray(x)` gives an object without axes.
NO_ARRAY = np.empty((), object)


def is_sparse(item: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and issubclass(type(item), sparse.sparray | sparse.spmatrix)


def is_sparse_product(frame: FrameType) -> bool:
    return frame.f_code.co_name == "_matmul_dispatch" and package_of(frame) == "scipy"


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def outermost_call(frame: FrameType) -> str | None:
    """The public name of the library's function through which a frame was reached."""
    name, at = None, frame
    while package_of(at) in ("numpy", "scipy", "pandas") and at.f_back:
        code, variables = at.f_code, at.f_locals
        # A decorator's wrapper has the function that it wraps among its variables.
        known = [*map(variables.get, code.co_freevars), at.f_globals.get(code.co_name)]
        function = next((f for f in known if inspect.isfunction(f)), None)
        parts = [at.f_globals["__name__"], code.co_name]
        if "self" in variables:
            kind = type(getattr(variables["self"], "dist", variables["self"]))
            parts[:1] = kind.__module__, re.sub("_(gen|frozen)$", "", kind.__name__)  # SciPy's way
        elif function:
            parts = [function.__module__, function.__name__]
        name, at = re.sub(r"\._\w+", "", ".".join(parts)), at.f_back
    return name


def replacement(name: str) -> str | None:
    """What this package has under the name of another's function."""
    try:
        pkgutil.resolve_name(ours := f"autograd_mini.{name}")
    except (ImportError, AttributeError, ValueError):
        return None
    return ours
