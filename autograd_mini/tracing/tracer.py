"""What stands for a NumPy array while a call is recorded.

A tracer holds the real array, and gives every answer from that. Beside it runs a shadow, a tensor
to which the same is done, so that a recorder hears it. Where the shadow cannot follow, the
recorder is told, and the real result goes on alone.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.hooks import observers, setting
from autograd_mini.core.operators import REGISTRY
from autograd_mini.core.tensor import Tensor
from autograd_mini.core.trees import leaves, map_tree, with_leaves

FORM = {"shape", "dtype", "ndim", "size", "itemsize", "nbytes", "device", "__array_priority__"}


class Follower(Protocol):
    tracers: Any  # the living ones, by id

    def follows(self, tracer: ScalarTracer) -> bool:
        """Whether this tracer's shadow counts, here and now."""

    def attempt(self, compute: Callable[[], Any]) -> Any:
        """The result of work on shadows, or `LOST`."""

    def lose(self, shadows: list[Tensor], how: str) -> None:
        """Their numbers go on without them."""

    def join(self, tracer: ScalarTracer) -> Tensor:
        """The tensor that an eager call would make of the array."""


LOST: Any = object()


def is_tracer(item: object) -> bool:
    return issubclass(type(item), ScalarTracer)


def real_of(item: Any) -> Any:
    return item.real_value if is_tracer(item) else item


def tracer_for(real: Any, shadow: Tensor, follower: Follower) -> ScalarTracer:
    kind = ScalarTracer if isinstance(real, np.generic) else Tracer
    tracer = object.__new__(kind if isinstance(real, np.ndarray | np.generic) else ForeignTracer)
    for name, value in (("real_value", real), ("shadow", shadow), ("follower", follower)):
        object.__setattr__(tracer, name, value)
    follower.tracers[id(tracer)] = tracer
    return tracer


def follow(how: str, function: Any, /, *args: Any, **options: Any) -> Any:
    """Call a function on the shadows, and then on the real arrays."""
    given = leaves((args, options))
    tracers = [x for x in given if is_tracer(x) and x.follower.follows(x)]
    reals, real_options = map_tree(real_of, (args, options))
    if not tracers:
        return function(*reals, **real_options)
    follower = tracers[0].follower
    shadows = [tracer.shadow for tracer in tracers] + [x for x in given if isinstance(x, Tensor)]

    def shadow_of(item: Any) -> Any:
        if is_tracer(item) and item.follower.follows(item):
            return item.shadow
        item = real_of(item)
        return item.copy("K") if type(item) is np.ndarray else item  # or a write would come twice

    mine, my_options = map_tree(shadow_of, (args, options))
    foreign = any(type(tracer) is ForeignTracer for tracer in tracers)
    shadow = LOST if foreign else follower.attempt(lambda: function(*mine, **my_options))
    if shadow is LOST:
        follower.lose(shadows, how)
    try:
        with setting(observers, ()):
            real = function(*reals, **real_options)
    except Exception:
        follower.lose(shadows, f"an error in {how}")
        raise
    if shadow is LOST:
        return real
    results, twins = leaves(real), leaves(shadow)
    if len(results) != len(twins) or not all(map(agree, results, twins)):
        follower.lose(shadows, how)
        return real
    known = {id(tracer.real_value): tracer for tracer in tracers}
    followed = (
        known.get(id(x), tracer_for(x, twin, follower)) if isinstance(twin, Tensor) else x
        for x, twin in zip(results, twins, strict=True)
    )
    return with_leaves(real, list(followed))


def agree(real: Any, shadow: Any) -> bool:
    if not isinstance(shadow, Tensor):
        return type(real) is type(shadow) and not isinstance(real, np.ndarray)
    is_plain = type(real) is np.ndarray or isinstance(real, np.generic)
    return is_plain and (real.shape, real.dtype) == (shadow.shape, shadow.dtype)


def leave(how: str, function: Any, /, *args: Any, **options: Any) -> Any:
    """Call a function that no shadow can follow."""
    for item in leaves((args, options)):
        if is_tracer(item) and item.follower.follows(item):
            item.follower.lose([item.shadow], how)
    reals, real_options = map_tree(real_of, (args, options))
    return function(*reals, **real_options)


def dispatch(how: str, function: Any, known: bool, args: Any, options: dict[str, Any]) -> Any:
    """One of NumPy's functions, which with a tensor among its arguments gives a tensor."""
    given = leaves((args, options))
    if not known or any(type(x) is ForeignTracer for x in given):
        return leave(how, function, *args, **options)
    if not any(isinstance(item, Tensor) for item in given):
        return follow(how, function, *args, **options)
    if any(map(is_tracer, leaves(options.get("out")))) or function in WRITERS:
        return leave("writing a tensor into an array", function, *args, **options)
    args, options = map_tree(lambda x: x.__tensor__() if is_tracer(x) else x, (args, options))
    return function(*args, **options)


WRITERS = (np.copyto, np.put, np.putmask, np.place, np.put_along_axis, np.fill_diagonal)


class ScalarTracer:
    __slots__ = ("__weakref__", "follower", "real_value", "shadow")

    real_value: Any
    shadow: Tensor
    follower: Follower

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # what isinstance, match and singledispatch ask
        return type(self.real_value)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.real_value, name)
        if name in FORM:
            return value
        if callable(value):
            return partial(follow, f".{name}()", partial(call_method, name), self)
        return follow(f".{name}", operator.attrgetter(name), self)

    def __setattr__(self, name: str, value: Any) -> None:
        leave(f"setting .{name}", setattr, self, name, value)

    def __tensor__(self) -> Tensor:
        return self.follower.join(self) if self.follower.follows(self) else Tensor(self.real_value)

    def __array_ufunc__(self, ufunc: Any, how: str, *inputs: Any, **options: Any) -> Any:
        known = how != "at" or not any(isinstance(item, Tensor) for item in inputs)
        return dispatch(f"np.{ufunc.__name__}", getattr(ufunc, how), known, inputs, options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return leave("conversion to a plain array", np.array, self, dtype, copy=copy)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return dispatch(f"np.{function.__name__}", function, function in REGISTRY, args, options)

    def __getitem__(self, key: Any) -> Any:
        return follow("indexing", operator.getitem, self, key)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __copy__(self) -> Any:
        return follow(
            "copy", lambda x: x.copy("K") if isinstance(x, Tensor) else copy.copy(x), self
        )

    def __deepcopy__(self, memo: Any) -> Any:
        return self.__copy__()

    __iter__: Any = None  # or Python would iterate through __getitem__


class Tracer(ScalarTracer):
    __slots__ = ()

    def __len__(self) -> int:
        return len(self.real_value)

    def __iter__(self) -> Iterator[Any]:
        iter(self.real_value)  # which raises for no axes
        return (self[row] for row in range(len(self)))

    def __setitem__(self, key: Any, value: Any) -> None:
        follow("item assignment", operator.setitem, self, key, value)


class ForeignTracer(Tracer):
    """For another library's array, such as a DataFrame. Only its conversion is followed."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.real_value, name)
        if name in ("shape", "ndim", "size") or not self.follower.follows(self):
            return value
        if name not in ("values", "to_numpy"):
            return leave(f".{name}", getattr, self, name)
        array = tracer_for(np.asarray(self.real_value), self.shadow, self.follower)
        return array if name == "values" else partial(to_numpy, self, array)

    def __iter__(self) -> Iterator[Any]:
        return leave("iteration", iter, self)  # type: ignore[no-any-return]


def to_numpy(foreign: Any, array: Any, dtype: Any = None, **options: Any) -> Any:
    if options:
        return leave(".to_numpy()", call_method, "to_numpy", foreign, dtype, **options)
    return array if dtype is None else array.astype(dtype, copy=False)


def call_method(name: str, owner: Any, /, *args: Any, **options: Any) -> Any:
    return getattr(owner, name)(*args, **options)


def operation(name: str, reflected: bool = False) -> Callable[..., Any]:
    function = getattr(operator, f"__{name}__")

    def operate(self: ScalarTracer, *others: Value) -> Any:
        operands = (*others, self) if reflected else (self, *others)
        if not (others and isinstance(others[0], Tensor)):
            return follow(name, function, *operands)
        if name[0] == "i" and isinstance(self.real_value, np.ndarray):
            return leave("writing a tensor into an array", function, *operands)
        return dispatch(
            name, getattr(operator, f"__{name.removeprefix('i')}__"), True, operands, {}
        )

    return operate


def conversion(how: str, function: Any) -> Callable[..., Any]:
    return lambda *args, **options: leave(how, function, *args, **options)


ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
for name in ARITHMETIC.split():
    setattr(ScalarTracer, f"__{name}__", operation(name))
    setattr(ScalarTracer, f"__r{name}__", operation(name, reflected=True))
    setattr(Tracer, f"__i{name}__", operation(f"i{name}"))
for name in ("neg", "pos", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne"):
    setattr(ScalarTracer, f"__{name}__", operation(name))
for name, (how, function) in {
    "bool": ("a condition", bool),
    "index": ("use as a Python index", operator.index),
    "contains": ("`in`", operator.contains),
    "reduce_ex": ("pickling", partial(call_method, "__reduce_ex__")),
    "trunc": ("trunc()", partial(call_method, "__trunc__")),
    **{f.__name__: (f"{f.__name__}()", f) for f in (int, float, complex, bytes, round, hash)},
    **{f.__name__: ("printing", f) for f in (repr, str, format)},
}.items():
    setattr(ScalarTracer, f"__{name}__", conversion(how, function))
Tracer.__hash__ = None  # type: ignore[assignment]
