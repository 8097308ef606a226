"""Recording is an ordinary eager call with a listener, so it never has to be undone."""

from __future__ import annotations

import functools
import itertools
import sys
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_mini.compiler.arguments import StandIns, swap_leaves
from autograd_mini.compiler.program import Instruction, Place, Program, Result, Var
from autograd_mini.core.backward import computed_tensors
from autograd_mini.core.context import Observer, current_observer, grad_enabled, no_grad, setting
from autograd_mini.core.dispatch import map_nested
from autograd_mini.core.graph import describe_site, user_site
from autograd_mini.core.op import Op, Rule
from autograd_mini.core.tensor import ArrayStandIn, Tensor
from autograd_mini.ops import reductions, shapes


def first_extreme(extreme: Callable[..., Any]) -> Callable[..., Any]:
    """Argmax or argmin as two reductions, which fuse."""

    def position(x: Any, axis: int | None, keepdims: bool) -> Any:
        axes = reductions.as_axes(axis, x.ndim)
        shape = [size if index in axes else 1 for index, size in enumerate(x.shape)]
        positions = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        winners = (x == extreme(x, axes, keepdims=True)) | (x != x)
        return np.where(winners, positions, x.size).min(axes, keepdims=keepdims)

    return position


EQUIVALENTS = {reductions.argmax: first_extreme(np.max), reductions.argmin: first_extreme(np.min)}


@functools.lru_cache(maxsize=1024)  # so that two recordings hold the same op
def sealed(name: str, rule: Rule) -> Rule:
    """A rule as one op, so that one written for arrays only can still run through NumPy."""
    op = Op(f"{name}'s rule", rule, None, variadic=True)
    op.builtin = False

    def apply_rule(*inputs: Any, **params: Any) -> Any:
        if grad_enabled.get():  # its own derivative is wanted
            return rule(*inputs, **params)
        return op(*inputs, **params)

    return apply_rule


def live_graph(tensor: Tensor) -> set[int]:
    """The ids of the tensors that a backward pass from a computed tensor could still reach."""
    try:
        return computed_tensors(tensor, None)[1] if tensor._node else set()
    except RuntimeError:
        return set()


class Recorder(Observer):
    hears_everything = True

    def __init__(self, arguments: dict[str, Any]) -> None:
        """`arguments` are the call's arrays and tensors, by the expressions that reach them."""
        self.program = Program()
        self.obstacle: str | None = None  # why the program cannot stand for the call
        self.holders: dict[int, str] = {}  # of tensors older than the call, by id
        self.indirect: dict[str, Tensor] = {}  # tensors that may be others on the next call
        self.had_grad: dict[str, bool] = {}
        self._vars: dict[int, Var] = {}
        self._numbers = itertools.count()
        self._watched: list[Any] = []
        self._grads_set: dict[str, Tensor] = {}
        self.stand_ins = StandIns()
        for holder, item in arguments.items():
            if isinstance(item, Tensor):
                self.holders.setdefault(id(item), holder)
                self.indirect[holder] = item
            elif (stand_in := self.stand_ins.for_argument(item)) is not None:
                self._read(Place(holder, "array"), stand_in)

    def run(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Call the function, complete the program, and return what an eager call would."""
        arguments = [args, kwargs]
        with self.stand_ins.in_place_of(arguments), setting(current_observer, self):
            result = function(*arguments[0], **arguments[1])
            for holder, tensor in self._grads_set.items():
                var = None if tensor._grad is None else self._leave(tensor._grad)
                self.program.writes[Place(holder, "grad")] = var
            self.program.result = map_nested(self._result, result)
        if self.stand_ins.containers_changed:
            self._refuse("it changes a list or a dict among its arguments", here=False)
        return swap_leaves(self.stand_ins.as_array, result)

    def _refuse(self, reason: str, *, here: bool = True) -> None:
        if self.obstacle is None:
            self.obstacle = f"{reason} at {describe_site(user_site())}" if here else reason

    def _define(self, tensor: Tensor, var: Var | None = None) -> Var:
        if tensor.dtype.kind == "f" and tensor.dtype.itemsize not in (4, 8):
            self._refuse(f"there are no kernels for the {tensor.dtype}")
        var = self._vars[id(tensor)] = var or Var(next(self._numbers), tensor.shape, tensor.dtype)
        # Its id may be used again. Keeping it alive would hold every activation until the end.
        self._watched.append(weakref.ref(tensor, functools.partial(self._vars.pop, id(tensor))))
        return var

    def _read(self, place: Place, tensor: Tensor) -> Var:
        if live_graph(tensor):
            self._refuse("a tensor with a graph from outside the function is used")
        self.program.strides[place] = tensor._array.strides
        var = self.program.reads[place] = self._define(tensor)
        return var

    def _holder(self, tensor: Tensor) -> str | None:
        """The expression for a tensor that is older than the call."""
        if id(tensor) not in self.holders and id(tensor) not in self._vars:
            name = self.holders[id(tensor)] = f"t{len(self.program.captured)}"
            self.program.captured[name] = tensor
        return self.holders.get(id(tensor))

    def _var(self, tensor: Tensor) -> Var:
        if id(tensor) in self._vars:
            return self._vars[id(tensor)]
        return self._read(Place(str(self._holder(tensor)), "data"), tensor)

    def _leave(self, tensor: Tensor) -> Var:
        is_variable = tensor._requires_grad and tensor._node is None
        if is_variable or not live_graph(tensor).isdisjoint(self.holders):
            self._refuse(
                "it hands out a tensor that backward could still go through; call backward "
                "inside it, or run it under am.no_grad()",
                here=False,
            )
        return self._var(tensor)

    def _result(self, item: Any) -> Any:
        if isinstance(item, Tensor):
            return Result(self._holder(item) or self._leave(item), type(item) is ArrayStandIn)
        if not isinstance(item, int | float | str | np.generic | None):
            self._refuse(f"it returns a {type(item).__name__} that no op made", here=False)
        return item

    def _expand(self, op: Op, inputs: tuple[Any, ...], params: dict[str, Any], out: Tensor) -> bool:
        """Run an op's forward on tensors, to hear the primitive ops that it is made of."""
        length, obstacle, self.obstacle = len(self.program.instructions), self.obstacle, None
        try:
            with no_grad(), np.errstate(all="ignore"):
                again = EQUIVALENTS.get(op, op.forward)(*inputs, **params)
        except Exception:  # it is written for arrays only
            again = None
        worked = self.obstacle is None and isinstance(again, Tensor)
        self.obstacle = obstacle
        worked = worked and (again.shape, again.dtype) == (out.shape, out.dtype)
        if worked and (op.builtin or np.allclose(again._array, out._array, 1e-4, 0, True)):
            self._define(out, self._var(again))
            return True
        del self.program.instructions[length:]
        return False

    # What the engine tells an observer

    def forward(self, op: Op, values: list[Any], params: dict[str, Any]) -> Any:
        if "raise" in np.geterr().values():
            self._refuse("kernels cannot raise the floating-point errors that np.errstate asks for")
        profiler = sys.getprofile()
        sys.setprofile(None)  # what a forward reads needs no guard, unless it is expanded
        try:
            with setting(current_observer, None):
                return op.forward(*values, **params)
        finally:
            sys.setprofile(profiler)

    def applied(self, op: Op, inputs: tuple[Any, ...], params: dict[str, Any], out: Tensor) -> None:
        operands = tuple(self._var(item) if isinstance(item, Tensor) else item for item in inputs)
        composite = op.kind == "composite" or op in EQUIVALENTS
        if not (composite and self._expand(op, inputs, params, out)):
            opaque = composite or op.kind == "opaque"
            self.program.instructions.append(
                Instruction(self._define(out), op, operands, params, opaque)
            )
        if out._node and not op.builtin and not op.variadic:
            rules = (rule and sealed(op.name, rule) for rule in op.rules)
            out._node.op = Op(op.name, op.forward, *rules)
        if all(type(item) is ArrayStandIn for item in inputs if isinstance(item, Tensor)):
            if op is shapes.copy:  # a tensor's copy may share memory, but an array is written to
                out._array = out._array.copy("K")
            self.stand_ins.add(out)

    def created(self, tensor: Tensor, source: Tensor | None) -> None:
        if type(tensor) is ArrayStandIn:
            self.stand_ins.add(tensor)
        if source is None:
            self.program.constants[self._define(tensor)] = tensor._array
        else:
            self._define(tensor, self._var(source))

    def assigning(self, tensor: Tensor, value: Tensor) -> None:
        self._var(tensor)
        holder = self._holder(tensor)
        if holder is None and any(tensor is item for item in self.indirect.values()):
            self._refuse("a gradient from an earlier call is changed in place")
        with no_grad():
            fitted: Any = value.astype(tensor.dtype)
            if fitted.shape != tensor.shape:
                fitted = np.broadcast_to(fitted, tensor.shape)
        var = self._define(tensor, self._var(fitted))
        if holder is not None:
            self.program.writes[Place(holder, "data")] = var

    def touching_grad(self, tensor: Tensor, *, writing: bool) -> None:
        holder = self._holder(tensor)
        if holder is None:
            return
        if writing:
            self._grads_set[holder] = tensor
        elif holder not in self._grads_set and holder not in self.had_grad:
            self.had_grad[holder] = (grad := tensor._grad) is not None
            if grad is not None:
                self.indirect[f"{holder}._grad"] = grad
                if id(grad) not in self._vars and id(grad) not in self.holders:
                    self._read(Place(holder, "grad"), grad)

    def escaped(self, tensor: Tensor, how: str) -> None:
        self._refuse(f"{how} takes a tensor's value into Python")
