"""The tensor: a handle on a value and on the node that made it."""

from __future__ import annotations

import operator
import sys
import warnings
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd_mini.core.arrays import NUMBERS, Array, Value, read_only
from autograd_mini.core.foreign import NO_ARRAY, is_sparse_product, outermost_call, replacement
from autograd_mini.core.graph import Leaf, Source, is_live
from autograd_mini.core.hooks import Change, grad_enabled, inside_transform, observers
from autograd_mini.core.operators import PLAIN, REGISTRY, Operators


class SCALAR:
    """Marks a tensor that stands for a NumPy scalar, which has no views and never changes."""

    in_place = False


class Tensor(Operators):
    """An array that records how it was computed, so that gradients can flow back through it.

    It holds a copy of `data`, with the dtype that NumPy would give it.
    """

    __slots__ = ("_alias", "_grad", "_leaf", "_name", "_node", "_requires_grad")

    _node: Source | None  # None for a weight or a constant
    _leaf: weakref.ref[Leaf] | None  # what stands for that weight or constant in graphs
    _alias: Any  # a View, a base's Family, SCALAR or None
    _grad: Tensor | None
    _name: str | None
    _requires_grad: bool

    def __init__(
        self,
        data: ArrayLike,
        requires_grad: bool = False,
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        self._node = self._leaf = self._alias = self._grad = source = None
        if type(data) is not np.ndarray and hasattr(type(data), "__tensor__"):
            data = data.__tensor__()  # type: ignore[union-attr]
        if isinstance(data, Tensor):
            if not requires_grad:
                refuse_to_leave_graph(data, "Tensor(tensor)")
            source = data.detach().astype(dtype or data.dtype, copy=False)
        elif (
            type(data) is not np.ndarray and isinstance(data, np.ndarray) and hasattr(data, "mask")
        ):
            raise TypeError("a tensor cannot hold a masked array's mask; use .filled(value)")
        self._array = np.array(data, dtype=dtype) if source is None else source._array
        if self._array.dtype.kind not in "fciub":
            given = f"{type(data).__name__} of dtype {self._array.dtype}"
            raise TypeError(f"a tensor holds numbers or booleans, not a {given}")
        self._name, self._requires_grad = name, False
        if requires_grad:
            self.requires_grad = True
        for observer in observers.get():
            observer.created(self, source)

    @property
    def requires_grad(self) -> bool:
        """Whether gradients flow to this tensor. Set it on a leaf to freeze or thaw it."""
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if wanted and self._array.dtype.kind not in "fc":
            raise TypeError(
                f"only floating-point tensors can require gradients, not {self.dtype}; "
                "write 1.0 for 1, or pass dtype=float"
            )
        if self._node is not None:
            if not wanted:
                raise RuntimeError("only a leaf can be frozen; use .detach() on a computed tensor")
            self.retain_grad()
        elif wanted and not self._requires_grad:
            views.sever(self)
            if source_of(self).weight is None:  # type: ignore[union-attr]
                self._leaf = None
        self._requires_grad = bool(wanted)

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients that `backward` has sent to this leaf."""
        for observer in observers.get():
            observer.touching_grad(self, writing=False)
        if self._node is not None and self._node.retained is None and self._grad is None:
            advice = "a computed tensor has no .grad unless .retain_grad() comes before backward"
            warnings.warn(advice, stacklevel=2)
        return self._grad

    @grad.setter
    def grad(self, value: ArrayLike | None) -> None:
        if value is not None:
            if type(value) is not Tensor or value._array.dtype != self._array.dtype:
                value = as_tensor(value).astype(self._array.dtype, copy=False)
            if value._array.shape != self._array.shape:
                raise ValueError(f"a gradient of shape {value.shape} does not fit {self.shape}")
        for observer in observers.get():
            observer.touching_grad(self, writing=True)
        self._grad = value

    def retain_grad(self) -> None:
        """Have `backward` fill `.grad` of this computed tensor, as it does a leaf's."""
        if not self._requires_grad:
            raise RuntimeError("this tensor is in no graph, so no gradient will reach it")
        if self._node is not None:
            self._node.retained = weakref.ref(self)

    @property
    def name(self) -> str | None:
        """The label in reports and pictures."""
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        self._name = name
        if source := self._node or (self._leaf and self._leaf()):
            source.name = name

    def backward(
        self, grad: ArrayLike | None = None, retain_graph: bool = False, create_graph: bool = False
    ) -> None:
        """Add this tensor's gradient to `.grad` of every leaf that requires one.

        `grad` weights the elements of a tensor that is no scalar. `retain_graph` allows another
        pass, and `create_graph` makes the gradients differentiable in their turn.
        """
        backward.accumulate(self, grad, not (retain_graph or create_graph), create_graph)

    def detach(self) -> Tensor:
        """The same numbers as a value of its own, cut off from the graph."""
        is_part = type(self._alias) is views.View and self._alias.in_place
        detached = wrap(self._array.copy("K") if is_part else self._array)
        if self._alias is SCALAR:
            detached._alias = SCALAR
        elif self._requires_grad and self._node is None:
            advice = "index the weight itself under `with am.no_grad():`, or write into a .copy()"
            views.protect(detached, f"this would not change the weight; {advice}", whole=False)
        for observer in observers.get():
            observer.created(detached, self)
        return detached

    def assign(self, value: ArrayLike) -> None:
        """Give a leaf new numbers. Its shape and dtype stay, and so do values taken earlier."""
        if self._node is not None:
            raise RuntimeError("only a leaf can be assigned to; write `tensor[...] = value`")
        if type(self._alias) is views.Family and self._alias.refusal and self._alias.refuses_whole:
            raise RuntimeError(self._alias.refusal)
        value = fitted(as_tensor(value).detach(), self)
        views.sever(self)
        rebind(self, value, "assign")

    # Leaving the graph

    def numpy(self) -> Array:
        """A copy of the numbers."""
        return escape(self, ".numpy()").copy()

    def item(self) -> Any:
        """The only element, as a Python number."""
        return escape(self, ".item()").item()

    def tolist(self) -> Any:
        """The numbers as nested lists."""
        return escape(self, ".tolist()").tolist()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if is_sparse_product(caller := sys._getframe(1)):
            return NO_ARRAY
        if has_gradient_to_lose(self):
            refuse_to_leave_graph(self, *conversion_by(outermost_call(caller)))
        array = np.array(escape(self, "conversion to a NumPy array"), dtype=dtype)
        # Code that was written for arrays may count on a write reaching the original.
        return read_only(array) if inside_transform.get() and not copy else array

    def __getstate__(self) -> Any:
        """For `pickle` and `copy`, which take a leaf whole and a computed tensor as a constant."""
        if self._node is not None:
            refuse_to_leave_graph(self, "pickling or copying with the `copy` module")
        return getattr(self, "__dict__", None), {
            "_array": escape(self, "pickling or copying"),
            "_grad": None if self._grad is None else self._grad.detach(),
            "_name": self._name,
            "_requires_grad": self._requires_grad and self._node is None,
        }

    def __setstate__(self, state: tuple[dict[str, Any] | None, dict[str, Any]]) -> None:
        self._node = self._leaf = self._alias = None
        for name, value in ((state[0] or {}) | state[1]).items():
            setattr(self, name, value)

    def __float__(self) -> float:
        refuse_to_leave_graph(self, "float(), a function from `math`, or `array[i] = tensor`", FILL)
        return float(escape(self, "float()").item())

    def __complex__(self) -> complex:
        refuse_to_leave_graph(self, "complex(), or a function from `cmath`", FILL)
        return complex(escape(self, "complex()").item())

    def __int__(self) -> int:
        return int(escape(self, "int()").item())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __index__(self) -> int:
        return operator.index(escape(self, "use as a Python index"))

    def __bool__(self) -> bool:
        return bool(escape(self, "a condition on a tensor"))

    def __format__(self, spec: str) -> str:
        return format(escape(self, "formatting"), spec) if spec else repr(self)

    def __repr__(self) -> str:
        parts = [np.array2string(escape(self, "printing"), separator=", ", prefix="Tensor(")]
        if self.dtype not in (np.float64, np.complex128, np.int64, np.bool_):
            parts.append(f"dtype={self.dtype}")
        if self._name is not None:
            parts.append(f"name={self._name!r}")
        if self._requires_grad:
            op = getattr(self._node, "op", None)
            parts.append(f"op={op.name}" if op else "requires_grad=True")
        return f"Tensor({', '.join(parts)})"


FILL = (
    "To fill an array with tensors, make it with np.zeros_like(x) or np.zeros(shape, like=x), "
    "or join them with am.array or np.stack"
)
OWN_OP = "Give the function a derivative with am.Op"
PLAIN.add(Tensor)


def conversion_by(function: str | None) -> tuple[str, str]:
    """What to call a conversion to an array, and its remedy."""
    if function is None:
        return "conversion to a NumPy array (np.asarray, np.array)", FILL
    ours = replacement(function)
    remedy = f"Use {ours}" if ours else f"{FILL}. Or, {OWN_OP[0].lower()}{OWN_OP[1:]}"
    return f"{function} turns what it gets into NumPy arrays, which", remedy


def has_gradient_to_lose(tensor: Tensor) -> bool:
    return tensor._requires_grad and grad_enabled.get() and is_live(source_of(tensor))


def refuse_to_leave_graph(tensor: Tensor, how: str, remedy: str = OWN_OP) -> None:
    if has_gradient_to_lose(tensor):
        raise TypeError(
            f"{how} would lose this tensor's gradient. {remedy}. If no gradient is wanted, use "
            ".detach(), .numpy() or .item()"
        )


# What the other packages may know of a tensor

array_of: Callable[[Tensor], Array] = operator.attrgetter("_array")  # unheard by observers
grad_of: Callable[[Tensor], Tensor | None] = operator.attrgetter("_grad")  # the same
node_of: Callable[[Tensor], Source | None] = operator.attrgetter("_node")
alias_of: Callable[[Tensor], Any] = operator.attrgetter("_alias")


def wrap(array: Array, node: Source | None = None, alias: Any = None) -> Tensor:
    """A tensor around an array that nobody else will change, without the copy."""
    tensor = object.__new__(Tensor)
    tensor._array, tensor._node, tensor._alias = array, node, alias
    tensor._grad = tensor._name = tensor._leaf = None
    tensor._requires_grad = node is not None
    return tensor


def adopt(array: Array) -> Tensor:
    """A new constant around an array that nobody else holds."""
    tensor = wrap(array)
    for observer in observers.get():
        observer.created(tensor, None)
    return tensor


def variable_of(tensor: Tensor) -> Tensor:
    """The same value as the start of a new graph. Unlike a weight, it may be written to."""
    variable = tensor.detach()
    variable._node = Leaf(None, tensor._name, is_variable=True)
    variable._name, variable._requires_grad = tensor._name, True
    variable.retain_grad()
    return variable


def as_tensor(data: ArrayLike) -> Tensor:
    if isinstance(data, Tensor):
        return data
    return REGISTRY[np.asarray](data) if lists_tensors(data) else Tensor(data)


as_value: Callable[[Any], Value] = as_tensor  # for NumPy's functions, whose types know no tensor


def lists_tensors(data: Any) -> bool:
    """Whether it is a list or tuple with a tensor somewhere inside."""
    if type(data) not in (list, tuple) or NUMBERS.issuperset(map(type, data)):
        return False
    is_tensor = (isinstance(x, Tensor) or hasattr(type(x), "__tensor__") for x in data)
    return any(is_tensor) or any(map(lists_tensors, data))


def source_of(tensor: Tensor) -> Source:
    """What stands for the tensor's present value in a graph."""
    source = tensor._node or (tensor._leaf() if tensor._leaf else None)
    if source is None:
        source = Leaf(tensor if tensor._requires_grad else None, tensor._name)
        tensor._leaf = weakref.ref(source)
    return source


def escape(tensor: Tensor, how: str) -> Array:
    for observer in observers.get():
        observer.escaped(tensor, how)
    return tensor._array


def fitted(value: Tensor, model: Tensor) -> Tensor:
    """`value` with the model's shape, dtype and memory order."""
    have, want = value._array, model._array
    if (have.shape, have.strides, have.dtype) == (want.shape, want.strides, want.dtype):
        return value
    if not np.can_cast(have.dtype, want.dtype, "same_kind"):
        raise TypeError(f"cannot write {have.dtype} into a tensor of {want.dtype}; cast it first")
    whole: Value = np.empty_like(model)
    whole[...] = value
    return as_tensor(whole)


def rebind(tensor: Tensor, value: Tensor, how: Change) -> None:
    """Point a tensor at another value. Every change of a tensor comes down to this."""
    for observer in observers.get():
        observer.changing(tensor, value, how)
    old, new = tensor._node, value._node
    if old is not None or new is not None:
        tensor._node, tensor._requires_grad = new, new is not None
        if new is not None:
            new.name = tensor._name
            if old is not None and old.retained:
                old.retained, new.retained = None, old.retained
    tensor._array, tensor._leaf = value._array, None


class Snapshot(NamedTuple):
    """A tensor's whole state, to be put back unheard."""

    tensor: Tensor
    state: tuple[Any, ...]

    @classmethod
    def of(cls, tensor: Tensor) -> Snapshot:
        return cls(tensor, operator.attrgetter(*STATE)(tensor))

    def restore(self) -> None:
        for name, value in zip(STATE, self.state, strict=True):
            setattr(self.tensor, name, value)

    def with_array(self, array: Array) -> Snapshot:
        """The same place in the graph, with other numbers and no views."""
        return Snapshot(self.tensor, (array, None, *self.state[2:]))


STATE = ("_array", "_alias", "_node", "_leaf", "_requires_grad")

from autograd_mini.core import backward, views  # noqa: E402  # they build on Tensor
