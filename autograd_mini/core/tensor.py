"""The tensor: an array that never changes in place, and the node that made it."""

from __future__ import annotations

import operator
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd_mini.core.backward import backpropagate
from autograd_mini.core.context import current_observer, grad_enabled, setting
from autograd_mini.core.dispatch import (
    REGISTRY,
    leaves,
    map_nested,
    unsupported_call,
)
from autograd_mini.core.face import ArrayFace
from autograd_mini.core.graph import Array, Node, read_only


class Tensor(ArrayFace):
    """An array that records how it was computed, so that gradients can flow back through it.

    It holds a copy of `data`, with the dtype that NumPy would give it.
    """

    __slots__ = ("_grad", "_name", "_node", "_requires_grad", "_taken_from")

    _grad: Tensor | None
    _name: str | None
    _node: Node | None
    _requires_grad: bool
    _taken_from: weakref.ref[Tensor]  # set only where NumPy or PyTorch would share memory

    def __init__(
        self,
        data: Any,
        requires_grad: bool = False,
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        source = None
        if isinstance(data, Tensor):
            if not requires_grad:
                data._refuse_to_leave_graph("Tensor(tensor)")
            source = data.detach().astype(dtype or data.dtype, copy=False)
        elif isinstance(data, np.ndarray) and hasattr(data, "mask"):
            raise TypeError("a tensor cannot hold a masked array's mask; use .filled(value)")
        self._array = np.array(data, dtype=dtype) if source is None else source._array
        if source is not None and ArrayStandIn in (type(data), type(self)):  # it may be written to
            self._array = self._array.copy("K")
        if self._array.dtype.kind not in "fiub":
            given = f"{type(data).__name__} of dtype {self._array.dtype}"
            raise TypeError(f"a tensor holds real numbers or booleans, not a {given}")
        self._grad = self._node = None
        self._name = name
        self.requires_grad = requires_grad
        if observer := current_observer.get():
            observer.created(self, source)

    @property
    def requires_grad(self) -> bool:
        """Whether gradients flow to this tensor. Set it on a leaf to freeze or thaw it."""
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if wanted and self._array.dtype.kind != "f":
            raise TypeError(
                f"only floating-point tensors can require gradients, not {self.dtype}; "
                "write 1.0 for 1, or pass dtype=float"
            )
        if self._node is not None and not wanted:
            raise RuntimeError("only a leaf can be frozen; use .detach() on a computed tensor")
        self._requires_grad = bool(wanted)

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients that `backward` has sent to this leaf."""
        if observer := current_observer.get():
            observer.touching_grad(self, writing=False)
        return self._grad

    @grad.setter
    def grad(self, value: Any) -> None:
        if value is not None:
            if type(value) is not Tensor or value._array.dtype != self._array.dtype:
                value = as_tensor(value).astype(self._array.dtype, copy=False)
            if value._array.shape != self._array.shape:
                raise ValueError(f"a gradient of shape {value.shape} does not fit {self.shape}")
        if observer := current_observer.get():
            observer.touching_grad(self, writing=True)
        self._grad = value

    @property
    def name(self) -> str | None:
        """The label in drawings and reports."""
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        self._name = name
        if self._node is not None:
            self._node.name = name

    def backward(
        self, grad: Any = None, retain_graph: bool = False, create_graph: bool = False
    ) -> None:
        """Add this tensor's gradient to `.grad` of every leaf that requires one.

        `grad` weights the elements of a tensor that is no scalar. `retain_graph` allows another
        pass, and `create_graph` makes the gradients differentiable in their turn.
        """
        if not self._requires_grad:
            raise RuntimeError(
                "this tensor has no graph: no input has requires_grad=True, or it was made "
                "under no_grad()"
            )
        if grad is None and self.size != 1:
            raise ValueError(f"backward on shape {self.shape} needs `grad`; or take .sum() first")
        seed = as_tensor(np.ones(self.shape, self.dtype) if grad is None else grad)
        seed = seed if grad is None else seed.astype(self.dtype, copy=False)
        if seed.shape != self.shape:
            raise ValueError(f"backward got a grad of shape {seed.shape} for shape {self.shape}")
        release = not (retain_graph or create_graph)
        found = backpropagate(self, seed, create_graph=create_graph, release=release)
        with setting(grad_enabled, create_graph):
            for leaf, gradient in found.values():
                gradient = own_tensor(gradient, keep_graph=create_graph)
                leaf.grad = gradient if leaf.grad is None else leaf.grad + gradient

    def detach(self) -> Tensor:
        """The same numbers, cut off from the graph."""
        detached = wrap(self._array)
        detached._note_source(self)
        if observer := current_observer.get():
            observer.created(detached, self)
        return detached

    def assign(self, value: Any) -> None:
        """Give a leaf new numbers. Its shape and dtype stay, and so do values taken earlier."""
        if self._node is not None:
            raise RuntimeError("only a leaf can be assigned to; use np.where to replace elements")
        value = as_tensor(value)
        if observer := current_observer.get():
            observer.assigning(self, value)
        fresh = np.empty_like(self._array)
        np.copyto(fresh, value._array)
        self._array = fresh

    def _note_source(self, source: Tensor) -> None:
        self._taken_from = getattr(source, "_taken_from", None) or weakref.ref(source)

    def __setitem__(self, key: Any, value: Any) -> None:
        if hasattr(self, "_taken_from") and self._taken_from() is not None:
            raise RuntimeError(
                "this would not change the tensor that the view was taken from; index that one "
                "once, as in t[0, 1] = ..., or write into a .copy()"
            )
        self._write(key, value)

    def _updated(self, value: Tensor) -> Tensor:
        self._write(..., value)
        return self

    def _write(self, key: Any, value: Any) -> None:
        if grad_enabled.get() and (self._requires_grad or getattr(value, "_requires_grad", False)):
            raise RuntimeError(
                "a tensor in a graph cannot change in place; update weights under "
                "`with am.no_grad():`, or build a new tensor with np.where"
            )
        if key is not Ellipsis:
            edited = self._escape("assignment to part of a tensor").copy()
            edited[map_nested(plain, key)] = plain(value)
            value = edited
        self.assign(value)

    # Leaving the graph

    def numpy(self) -> Array:
        """A copy of the numbers."""
        return self._escape(".numpy()").copy()

    def item(self) -> Any:
        """The only element, as a Python number."""
        return self._escape(".item()").item()

    def tolist(self) -> Any:
        """The numbers as nested lists."""
        return self._escape(".tolist()").tolist()

    def _escape(self, how: str) -> Array:
        if observer := current_observer.get():
            observer.escaped(self, how)
        return self._array

    def _refuse_to_leave_graph(self, how: str) -> None:
        spent = self._node is not None and self._node.values is None
        if self._requires_grad and grad_enabled.get() and not spent:
            raise TypeError(
                f"{how} would lose this tensor's gradient. Use .detach(), .numpy() or .item() "
                "if that is meant, or give the function a derivative with am.Op"
            )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        self._refuse_to_leave_graph(
            "conversion to a NumPy array (np.asarray, np.array; np.stack joins a list of tensors)"
        )
        return np.array(self._escape("conversion to a NumPy array"), dtype=dtype)

    def __getstate__(self) -> Any:
        """For `pickle` and `copy`, which take a leaf whole and a computed tensor as a constant."""
        if self._node is not None:
            self._refuse_to_leave_graph("pickling or copying with the `copy` module")
        grad = None if self._grad is None else self._grad.detach()
        return getattr(self, "__dict__", None) or None, {
            "_array": self._escape("pickling or copying"),
            "_grad": grad,
            "_name": self._name,
            "_node": None,
            "_requires_grad": self._requires_grad and self._node is None,
        }

    def __float__(self) -> float:
        self._refuse_to_leave_graph("float(), or a function from `math`,")
        return float(self._escape("float()").item())

    def __int__(self) -> int:
        return int(self._escape("int()").item())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __index__(self) -> int:
        return operator.index(self._escape("use as a Python index"))

    def __bool__(self) -> bool:
        return bool(self._escape("a condition on a tensor"))

    def __format__(self, spec: str) -> str:
        return format(self._escape("formatting"), spec) if spec else repr(self)

    def __repr__(self) -> str:
        parts = [np.array2string(self._escape("printing"), separator=", ", prefix="Tensor(")]
        if self.dtype not in (np.float64, np.int64, np.bool_):
            parts.append(f"dtype={self.dtype}")
        if self._name is not None:
            parts.append(f"name={self._name!r}")
        if self._requires_grad:
            parts.append(f"op={self._node.op.name}" if self._node else "requires_grad=True")
        return f"Tensor({', '.join(parts)})"

    # NumPy's protocols

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *inputs: Any, **options: Any) -> Any:
        if how == "__call__" and not options and ufunc in REGISTRY:
            return REGISTRY[ufunc](*inputs)
        name = ufunc.__name__ + ("" if how == "__call__" else f".{how}")
        if how == "__call__" and ufunc in REGISTRY and list(options) == ["dtype"]:
            dtype = options["dtype"]
            return ufunc(*(as_tensor(x).astype(dtype, copy=False) if dtype else x for x in inputs))
        if (ufunc, how) in REGISTRY and set(options) <= {"axis", "keepdims"}:  # np.add.reduce
            return REGISTRY[ufunc, how](*inputs, **options)
        if how == "at" and isinstance(inputs[0], Tensor):
            raise TypeError(f"np.{name} cannot write into a tensor")
        name += "".join(f" with {option}=" for option in options)
        name += " (as in `array += tensor`)" * ("out" in options)
        return call_outside_graph(name, getattr(ufunc, how), inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        name: str | None = f"{function.__module__}.{function.__name__}"
        if function in REGISTRY:
            try:
                return REGISTRY[function](*args, **options)
            except TypeError:
                if not (name := unsupported_call(function, args, options)):
                    raise
        return call_outside_graph(str(name), function, args, options)


class ArrayStandIn(Tensor):
    """What `compile` passes in place of a NumPy array, so that it can follow the array's uses."""

    __slots__ = ()

    def __setitem__(self, key: Any, value: Any) -> None:
        """Write as NumPy does, through to every view. No program can stand for that."""
        if isinstance(value, Tensor):
            value._refuse_to_leave_graph("writing into an array")
        array = self._escape("changing an array in place")
        array[map_nested(plain, key)] = plain(value)

    def flatten(self) -> Tensor:
        return self.ravel().copy()

    def _updated(self, value: Tensor) -> Tensor:
        if not self.ndim:  # NumPy's scalars never change
            return value
        self[...] = value
        return self


def wrap(array: Array) -> Tensor:
    """A tensor around an array that nobody will change, without the copy."""
    tensor = Tensor.__new__(Tensor)
    tensor._array = array
    tensor._grad = tensor._name = tensor._node = None
    tensor._requires_grad = False
    return tensor


def as_tensor(data: Any) -> Tensor:
    if isinstance(data, Tensor) and type(data) is not ArrayStandIn:
        return data
    return Tensor(data)


def own_tensor(gradient: Any, keep_graph: bool) -> Tensor:
    """A gradient from `backpropagate`, as a tensor that no other leaf shares."""
    if not isinstance(gradient, Tensor):
        return wrap(np.asarray(gradient))
    return gradient.copy() if keep_graph else gradient.detach()


def plain(item: Any) -> Any:
    """A tensor's numbers as a read-only array; anything else as it is."""
    if not isinstance(item, Tensor):
        return item
    return read_only(item._escape("a function that has no tensor version"))


def call_outside_graph(name: str, function: Any, args: Any, options: dict[str, Any]) -> Any:
    """Run a function that has no derivative here, provided that no gradient is lost by it."""
    for item in leaves((args, options)):
        if isinstance(item, Tensor):
            item._refuse_to_leave_graph(f"{name} is not supported on tensors, and")
    return function(*map_nested(plain, args), **map_nested(plain, options))
