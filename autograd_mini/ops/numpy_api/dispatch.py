"""Between a call of NumPy's function and its tensor version: spellings, `out=`, and refusals."""

import contextlib
import inspect
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from autograd_mini import habits
from autograd_mini.core.arrays import Value, read_only
from autograd_mini.core.operators import REGISTRY
from autograd_mini.core.tensor import (
    FILL,
    Tensor,
    array_of,
    as_tensor,
    escape,
    has_gradient_to_lose,
    lists_tensors,
    refuse_to_leave_graph,
)
from autograd_mini.core.trees import leaves, map_tree
from autograd_mini.core.views import unlink
from autograd_mini.ops.numpy_api.refusals import remedy

F = TypeVar("F", bound=Callable[..., Any])


TAKE_SEQUENCES: set[Any] = set()


class NotCovered(Exception):
    """Raised by a tensor version for arguments that it leaves to NumPy."""


def implements(
    *functions: Any, as_is: bool = False, order: str = "K", sequences: bool = False
) -> Callable[[F], F]:
    """Make a function the tensor version of NumPy's.

    Its result is made a value of its own in that memory `order`, and a scalar if it has no axes.
    With `as_is` it stays what it is, such as a view. A list that holds tensors arrives as one
    tensor, unless the function takes `sequences` of arrays.
    """
    TAKE_SEQUENCES.update(functions if sequences else ())

    def register(version: F) -> F:
        for function in functions:
            REGISTRY[function] = entry(function, version, None if as_is else order)
        return version

    return register


def entry(function: Any, version: Callable[..., Any], order: str | None) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Value:
        try:
            result = version(*args, **options)
        except NotCovered as case:
            return call_outside_graph(f"{full_name(function)} with {case}", function, args, options)
        except TypeError:
            if not mismatch(version, args, options):
                raise
        else:
            return result if order is None else on_its_own(result, args, order)
        plain_args, plain_options = plainly_spelled(function, args, options)
        out = plain_options.pop("out", None)
        if reason := mismatch(version, plain_args, plain_options):
            name = f"{full_name(function)} with these arguments ({reason})"
            return call_outside_graph(name, function, args, options)
        result = call(*plain_args, **plain_options)
        return result if out is None else store(result, out, exact=True)

    return call


def mismatch(version: Any, args: Any, options: dict[str, Any]) -> str | None:
    try:
        inspect.signature(version).bind(*args, **options)
    except TypeError as error:
        return str(error)
    return None


def plainly_spelled(function: Any, args: Any, options: Any) -> tuple[list[Any], dict[str, Any]]:
    """A call with what is required by position, the rest by keyword, and no defaults."""
    try:
        signature = inspect.signature(function)
        given = signature.bind(*args, **options).arguments
    except ValueError:  # before NumPy 2.4, functions in C have no signature
        return list(args), dict(options)
    except TypeError as error:
        raise TypeError(f"{full_name(function)} {error}{habits.for_arguments(options)}") from None
    positional, named = list[Any](), dict[str, Any]()
    for name, value in given.items():
        parameter = signature.parameters[name]
        default = parameter.default
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional += value
        elif parameter.kind is parameter.VAR_KEYWORD:
            named |= value
        elif default is parameter.empty or parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(value)
        elif not (type(value) is type(default) and value == default):
            named[name] = value
    return positional, named


def alias(function: Any, version: Callable[..., Any]) -> None:
    """For a function that is another's under a second name, or nearly."""
    implements(function, as_is=True)(version)


def on_its_own(result: Value, args: tuple[Any, ...], order: Any) -> Value:
    if not isinstance(result, Tensor):
        return map_tree(
            lambda x: on_its_own(x, args, order) if isinstance(x, Tensor) else x, result
        )
    for item in args:
        if result is item:
            result = result.copy("K")
    if order == "C" and not array_of(result).flags.c_contiguous:
        result = result.copy()
    unlink(result, scalar=not result.ndim)
    return result


def require_cast(result: Value, out: Value, casting: Any) -> None:
    if not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(
            f"cannot write {result.dtype} into {out.dtype} with casting={casting!r}; convert the "
            "target with .astype(), or write `a = a + b` for `a += b`"
        )


def store(result: Value, out: Value, casting: Any = "same_kind", exact: bool = False) -> Value:
    """What `out=` does."""
    require_cast(result, out, casting)
    if result.shape != out.shape and (
        exact or np.broadcast_shapes(result.shape, out.shape) != out.shape
    ):
        raise ValueError(
            f"cannot write a result of shape {result.shape} into shape {out.shape}; write "
            "`a = a + b` for `a += b`"
        )
    if isinstance(out, Tensor):
        REGISTRY[operator.setitem](out, ..., result, is_new=True)
    else:
        out[...] = for_array(result)
    return out


def for_array(value: Value) -> Value:
    """A value that is about to be written into a plain array."""
    if isinstance(value, Tensor):
        refuse_to_leave_graph(value, "writing into an array (out=, `array += tensor`)", FILL)
    return plain(value)


def plain(item: Any) -> Any:
    """A tensor's numbers as a read-only array; anything else as it is."""
    if not isinstance(item, Tensor):
        return item
    return read_only(escape(item, "a function that has no tensor version"))


def full_name(function: Any) -> str:
    return f"{function.__module__}.{function.__name__}"


def call_outside_graph(name: str, function: Any, args: Any, options: dict[str, Any]) -> Any:
    """Run a function that has no derivative here, provided that no gradient is lost by it."""
    tracked = [x for x in leaves((args, options)) if isinstance(x, Tensor) and x.requires_grad]
    args, options = map_tree(plain, (args, options))
    if not any(map(has_gradient_to_lose, tracked)):
        return function(*args, **options)
    with contextlib.suppress(ValueError, TypeError):  # as for a write, which would lose it
        result = function(*map_tree(read_only, args), **map_tree(read_only, options))
        if all(np.asarray(item).dtype.kind in "iubU" for item in leaves(result)):
            return result
    for tensor in tracked:
        refuse_to_leave_graph(tensor, f"{name} is not supported on tensors, and", remedy(function))


def call_function(function: Any, args: Any, options: dict[str, Any]) -> Any:
    """Where every function arrives that NumPy dispatches."""
    if function in REGISTRY:
        if any(map(lists_tensors, args)) and function not in TAKE_SEQUENCES:
            args = [as_tensor(item) if lists_tensors(item) else item for item in args]
        return REGISTRY[function](*args, **options)
    result = call_outside_graph(full_name(function), function, args, options)
    came_by_like = not any(isinstance(item, Tensor) for item in leaves((args, options)))
    return Tensor(result) if came_by_like and type(result) is np.ndarray else result


REGISTRY[None] = call_function
