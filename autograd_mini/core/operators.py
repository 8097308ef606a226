"""A tensor's operators, its array methods and NumPy's protocols. Each only looks its work up."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from autograd_mini import habits
from autograd_mini.core.arrays import NUMBERS, Array, Shape

if TYPE_CHECKING:
    from autograd_mini.core.tensor import Tensor

    Binary = Callable[[Any, ArrayLike], Tensor]

# A function of NumPy's or from `operator`, to what does its work on tensors. `ops/` fills it.
REGISTRY: dict[Any, Any] = {}
PLAIN: set[type] = {*NUMBERS, np.ndarray}  # operands that have no rules of their own


def method(function: Any) -> Callable[..., Tensor]:
    def call(*args: Any, **options: Any) -> Tensor:
        return REGISTRY[function](*args, **options)  # type: ignore[no-any-return]

    call.__doc__ = f"The same as `np.{function.__name__}`."
    return call


def binary(ufunc: np.ufunc) -> tuple[Binary, Binary, Binary]:
    """An operator, its reflection and its form with `=`. A ufunc is one op, so they skip a call."""
    return (
        lambda self, other: (
            REGISTRY[ufunc].apply((self, other), {})
            if type(other) in PLAIN
            else REGISTRY[operator.call](ufunc, self, other)
        ),
        lambda self, other: (
            REGISTRY[ufunc].apply((other, self), {})
            if type(other) in PLAIN
            else REGISTRY[operator.call](ufunc, other, self)
        ),
        lambda self, other: REGISTRY[operator.iadd](ufunc, self, other),
    )


def equality(ufunc: np.ufunc) -> Callable[[Any, object], Any]:
    """`==` and `!=`, which leave it to Python to compare a tensor with None or a string."""
    numeric = (int, float, complex, list, tuple, np.ndarray, np.generic)
    return lambda self, other: (
        REGISTRY[ufunc](self, other) if isinstance(other, (Operators, *numeric)) else NotImplemented
    )


class Operators:
    __slots__ = ("__weakref__", "_array")

    _array: Array
    __pandas_priority__ = 5000  # so that `series - tensor` is left to the tensor

    @property
    def shape(self) -> Shape:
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

    @property
    def real(self) -> Tensor:
        return REGISTRY[np.real](self)  # type: ignore[no-any-return]

    @property
    def imag(self) -> Tensor:
        return REGISTRY[np.imag](self)  # type: ignore[no-any-return]

    def __divmod__(self, other: ArrayLike) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def reshape(self, *shape: Any, **options: Any) -> Tensor:
        return REGISTRY[np.reshape](self, shape[0] if len(shape) == 1 else shape, **options)  # type: ignore[no-any-return]

    def transpose(self, *axes: Any) -> Tensor:
        if len(axes) == 2 and self.ndim > 2:
            raise ValueError(f"transpose takes every axis; to swap two, write x.swapaxes{axes}")
        return REGISTRY[np.transpose](self, axes[0] if len(axes) == 1 else axes or None)  # type: ignore[no-any-return]

    def copy(self, order: Literal["C", "F", "A", "K"] = "C") -> Tensor:
        return REGISTRY[np.copy](self, order)  # type: ignore[no-any-return]

    def flatten(self, order: Literal["C", "F"] = "C") -> Tensor:
        if isinstance(order, int):
            raise TypeError("flatten takes no axis; write x.reshape(len(x), -1)")
        return self.ravel(order).copy()

    def fill(self, value: ArrayLike) -> None:
        self[...] = value

    def sort(self, axis: int = -1, **options: Any) -> None:
        self[...] = REGISTRY[np.sort](self, axis, **options)

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *inputs: Any, **options: Any) -> Any:
        if how == "__call__" and not options and ufunc in REGISTRY:
            return REGISTRY[ufunc](*inputs)
        return REGISTRY[np.ufunc](ufunc, how, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return REGISTRY[None](function, args, options)

    __hash__ = object.__hash__
    __getitem__, __setitem__ = method(operator.getitem), method(operator.setitem)
    __neg__, __pos__ = method(np.negative), method(np.positive)
    __abs__, __invert__ = method(np.absolute), method(np.invert)
    __add__, __radd__, __iadd__ = binary(np.add)
    __sub__, __rsub__, __isub__ = binary(np.subtract)
    __mul__, __rmul__, __imul__ = binary(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = binary(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = binary(np.floor_divide)
    __mod__, __rmod__, __imod__ = binary(np.remainder)
    __pow__, __rpow__, __ipow__ = binary(np.power)
    __matmul__, __rmatmul__, __imatmul__ = binary(np.matmul)
    __and__, __rand__, __iand__ = binary(np.bitwise_and)
    __or__, __ror__, __ior__ = binary(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = binary(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = binary(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = binary(np.right_shift)
    __lt__, __le__ = binary(np.less)[0], binary(np.less_equal)[0]
    __gt__, __ge__ = binary(np.greater)[0], binary(np.greater_equal)[0]
    __eq__, __ne__ = equality(np.equal), equality(np.not_equal)
    sum, mean, var, std = method(np.sum), method(np.mean), method(np.var), method(np.std)
    prod, max, min = method(np.prod), method(np.max), method(np.min)
    any, all, nonzero = method(np.any), method(np.all), method(np.nonzero)
    argmax, argmin, argsort = method(np.argmax), method(np.argmin), method(np.argsort)
    cumsum, cumprod, round = method(np.cumsum), method(np.cumprod), method(np.round)
    take, put, repeat = method(np.take), method(np.put), method(np.repeat)
    clip, astype, dot = method(np.clip), method(np.astype), method(np.dot)
    trace, diagonal = method(np.trace), method(np.diagonal)
    conj = conjugate = method(np.conjugate)
    ravel, squeeze, swapaxes = method(np.ravel), method(np.squeeze), method(np.swapaxes)


habits.teach(Operators, habits.OF_TENSORS)
