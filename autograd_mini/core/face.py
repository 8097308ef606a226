"""A tensor's operators and array methods. Each only looks its NumPy function up in the registry."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd_mini.core.dispatch import REGISTRY, unsupported_call
from autograd_mini.core.graph import Array

if TYPE_CHECKING:
    from autograd_mini.core.tensor import Tensor


def method(function: Any) -> Callable[..., Any]:
    """A method that calls the tensor version of `function`."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return REGISTRY[function](*args, **kwargs)
        except TypeError:
            if name := unsupported_call(function, args, kwargs):
                raise TypeError(f"{name} is not supported on tensors") from None
            raise

    call.__doc__ = f"The same as `np.{function.__name__}`."
    return call


def binary(function: Any) -> Callable[..., Any]:
    """An operator. Its function is a single op, so it can go straight to `apply`."""
    return lambda self, other: REGISTRY[function].apply((self, other), {})  # type: ignore[attr-defined]


def reflected(function: Any) -> Callable[..., Any]:
    """An operator for a tensor on the right-hand side."""
    return lambda self, other: REGISTRY[function].apply((other, self), {})  # type: ignore[attr-defined]


def in_place(function: Any) -> Callable[[Any, Any], Tensor]:
    """`+=` and its kin: assignment to a leaf, and otherwise a new tensor."""

    def update(self: Any, other: Any) -> Tensor:
        result: Tensor = REGISTRY[function](self, other)
        if self._node is None and (self._requires_grad or not result._requires_grad):
            return self._updated(result)  # type: ignore[no-any-return]
        return result

    return update


def equality(function: Any) -> Callable[[Any, Any], Any]:
    """`==` and `!=`, which leave it to Python to compare a tensor with None or a string."""
    numeric = (int, float, list, tuple, np.ndarray, np.generic)
    return lambda self, other: (
        REGISTRY[function](self, other)
        if isinstance(other, (ArrayFace, *numeric))
        else NotImplemented
    )


class ArrayFace:
    __slots__ = ("__weakref__", "_array")

    _array: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._array.dtype

    @property
    def ndim(self) -> int:
        return self._array.ndim

    @property
    def size(self) -> int:
        return self._array.size

    @property
    def T(self) -> Tensor:
        return REGISTRY[np.transpose](self)  # type: ignore[no-any-return]

    @property
    def mT(self) -> Tensor:
        return self.swapaxes(-1, -2)

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def reshape(self, *shape: Any) -> Tensor:
        return REGISTRY[np.reshape](self, shape[0] if len(shape) == 1 else shape)  # type: ignore[no-any-return]

    def transpose(self, *axes: Any) -> Tensor:
        return REGISTRY[np.transpose](self, axes[0] if len(axes) == 1 else axes or None)  # type: ignore[no-any-return]

    Method = Callable[..., "Tensor"]
    __hash__ = object.__hash__
    __getitem__: Method = method(operator.getitem)
    __neg__: Method = method(np.negative)
    __pos__: Method = method(np.positive)
    __abs__: Method = method(np.absolute)
    __invert__: Method = method(np.invert)
    __add__: Method = binary(np.add)
    __sub__: Method = binary(np.subtract)
    __mul__: Method = binary(np.multiply)
    __truediv__: Method = binary(np.divide)
    __floordiv__: Method = binary(np.floor_divide)
    __mod__: Method = binary(np.remainder)
    __pow__: Method = binary(np.power)
    __matmul__: Method = binary(np.matmul)
    __and__: Method = binary(np.bitwise_and)
    __or__: Method = binary(np.bitwise_or)
    __xor__: Method = binary(np.bitwise_xor)
    __rshift__: Method = binary(np.right_shift)
    __lt__: Method = binary(np.less)
    __le__: Method = binary(np.less_equal)
    __gt__: Method = binary(np.greater)
    __ge__: Method = binary(np.greater_equal)
    __eq__: Method = equality(np.equal)  # type: ignore[assignment]
    __ne__: Method = equality(np.not_equal)  # type: ignore[assignment]
    __radd__: Method = reflected(np.add)
    __rsub__: Method = reflected(np.subtract)
    __rmul__: Method = reflected(np.multiply)
    __rtruediv__: Method = reflected(np.divide)
    __rfloordiv__: Method = reflected(np.floor_divide)
    __rmod__: Method = reflected(np.remainder)
    __rxor__: Method = reflected(np.bitwise_xor)
    __rpow__: Method = reflected(np.power)
    __rmatmul__: Method = reflected(np.matmul)
    __rand__: Method = reflected(np.bitwise_and)
    __ror__: Method = reflected(np.bitwise_or)
    __iadd__ = in_place(np.add)
    __isub__ = in_place(np.subtract)
    __imul__ = in_place(np.multiply)
    __itruediv__ = in_place(np.divide)
    __ipow__ = in_place(np.power)
    sum: Method = method(np.sum)
    mean: Method = method(np.mean)
    var: Method = method(np.var)
    std: Method = method(np.std)
    prod: Method = method(np.prod)
    max: Method = method(np.max)
    min: Method = method(np.min)
    any: Method = method(np.any)
    all: Method = method(np.all)
    argmax: Method = method(np.argmax)
    argmin: Method = method(np.argmin)
    cumsum: Method = method(np.cumsum)
    cumprod: Method = method(np.cumprod)
    argsort: Method = method(np.argsort)
    nonzero: Method = method(np.nonzero)
    round: Method = method(np.round)
    take: Method = method(np.take)
    repeat: Method = method(np.repeat)
    clip: Method = method(np.clip)
    dot: Method = method(np.dot)
    trace: Method = method(np.trace)
    diagonal: Method = method(np.diagonal)
    astype: Method = method(np.astype)
    copy: Method = method(np.copy)
    ravel: Method = method(np.ravel)
    flatten: Method = method(np.ravel)
    squeeze: Method = method(np.squeeze)
    swapaxes: Method = method(np.swapaxes)
