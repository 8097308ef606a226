"""The registry in which a tensor's operators, and NumPy's protocols, find their ops."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

# A NumPy function, or `operator.getitem`, to what does its work on tensors. `ops/` fills it.
REGISTRY: dict[Any, Callable[..., Any]] = {}


def implements(*numpy_functions: Any) -> Callable[[F], F]:
    """Make a function the tensor version of the given NumPy functions."""

    def register(function: F) -> F:
        REGISTRY.update(dict.fromkeys(numpy_functions, function))
        return function

    return register


def unsupported_call(function: Any, args: Any, options: dict[str, Any]) -> str | None:
    """After a `TypeError`: the call's name, if the tensor version does not take its arguments."""
    try:
        inspect.signature(REGISTRY[function]).bind(*args, **options)
    except TypeError as error:
        return f"{function.__module__}.{function.__name__} with these arguments ({error})"
    return None


def is_nested(item: Any) -> bool:
    named_tuple = isinstance(item, tuple) and hasattr(type(item), "_fields")
    return named_tuple or type(item) in (tuple, list, dict)


def map_nested(function: Callable[[Any], Any], item: Any) -> Any:
    """Apply `function` to the leaves of nested tuples, lists and dicts."""
    if type(item) is dict:
        return {key: map_nested(function, value) for key, value in item.items()}
    if type(item) in (list, tuple):
        return type(item)(map_nested(function, value) for value in item)
    if is_nested(item):
        return type(item)(*(map_nested(function, value) for value in item))
    return function(item)


def leaves(item: Any) -> list[Any]:
    """The leaves of nested tuples, lists and dicts, in the order of `map_nested`."""
    found: list[Any] = []
    map_nested(found.append, item)
    return found
