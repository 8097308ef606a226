"""Listens to a call and writes its program, or finds the reason why none can stand for it."""

from __future__ import annotations

import math
import threading
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_mini.compiler.frontend.guards import ERROR_SETTING, errors_are_quiet
from autograd_mini.compiler.frontend.profiler import Profiler
from autograd_mini.compiler.frontend.program import Place, Program, Result, compacted
from autograd_mini.core.arrays import Array, Value, read_only
from autograd_mini.core.graph import Leaf, ancestors, is_live, next_serial
from autograd_mini.core.hooks import Change, no_grad, observers, setting
from autograd_mini.core.op import Op
from autograd_mini.core.sites import describe_site, user_site
from autograd_mini.core.tensor import SCALAR, Tensor, alias_of, array_of, grad_of, node_of, wrap
from autograd_mini.core.trees import leaves, map_tree
from autograd_mini.core.views import base_of, view_of
from autograd_mini.ops.custom import CustomOp
from autograd_mini.ops.primitives import reductions, shapes
from autograd_mini.tracing.program import Var
from autograd_mini.tracing.recorder import Recorder
from autograd_mini.tracing.tracer import LOST, ScalarTracer, is_tracer, real_of, tracer_for

IN_A_GRAPH = "call backward inside the function, or call it under am.no_grad()"
NOTHING: frozenset[int] = frozenset()
WORTH_SURVEYING = 2**13  # elements of a left operand, in which to count the zeros


def first_extreme(extreme: Callable[..., Any]) -> Callable[..., Any]:
    """Argmax or argmin as two reductions, which fuse."""

    def position(x: Value, axis: int | None, keepdims: bool) -> Value:
        axes = reductions.as_axes(axis, x.ndim)
        shape = [size if index in axes else 1 for index, size in enumerate(x.shape)]
        positions = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        winners = (x == extreme(x, axes, keepdims=True)) | (x != x)
        return np.where(winners, positions, x.size).min(axes, keepdims=keepdims)

    return position


EQUIVALENTS = {reductions.argmax: first_extreme(np.max), reductions.argmin: first_extreme(np.min)}


class Abandoned(Exception):
    """Ends an attempt on shadows."""


class CallRecorder(Recorder):
    def __init__(self, reached: dict[int, Tensor], sealed: set[Op], may_trace_arrays: bool) -> None:
        """`reached` are the tensors that are guarded. Ops that are `sealed` run as they are."""
        super().__init__()
        self.program = Program(instructions=self.instructions)
        self.reason: str | None = None  # why the program cannot stand for the call
        self.holders: dict[int, str] = {}  # of tensors older than the call, by id
        self.indirect: dict[str, Tensor] = {}  # tensors that may be others on the next call
        self.had_grad: dict[str, bool] = {}
        self.frozen: dict[int, tuple[Array, Array]] = {}  # captured arrays that Python has read
        self.layout_matters = False
        self.tracers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._reached, self._sealed, self._may_trace_arrays = reached, sealed, may_trace_arrays
        self._thread: int | None = threading.get_ident()
        self._start, self._attempting, self._paused = next_serial(), False, False
        self._grads_set: dict[str, Tensor] = {}
        self._arrays: dict[int, tuple[str, Tensor]] = {}  # the shadows of outside arrays, by id
        self._lost: dict[int, Tensor] = {}
        self._abandoned: tuple[str, str] | None = None
        self._quiet_setting = None
        self._inlined: Var | None = None
        # For a value that comes only from constants and captured arrays, the ids of those arrays.
        self._origins: dict[Var, frozenset[int]] = {}
        self._captured_arrays: dict[int, Array] = {}
        self._roots: dict[Var, Var] = {}  # what a view, or a later state, is of
        self._reshaped: set[Var] = set()

    def refuse(self, reason: str, remedy: str, here: bool = True) -> None:
        if self._attempting:
            raise Abandoned(reason, remedy)
        if self.reason is None:
            self.reason = f"{reason}{f' at {describe_site(user_site())}' if here else ''}; {remedy}"

    # What comes in

    def take_tensor(self, holder: str, tensor: Tensor) -> None:
        self.holders.setdefault(id(tensor), holder)
        self.indirect[holder] = tensor

    def take_array(self, holder: str | None, given: Any) -> ScalarTracer:
        """The tracer for an argument, or without a `holder` for a captured array."""
        array = np.asarray(given)
        shadow, is_captured = wrap(read_only(array)), holder is None
        holder = holder or self._capture(given)
        var = self._read(Place(holder if given is array else f"asarray({holder})", "array"), shadow)
        self._arrays[id(shadow)] = holder, shadow
        if is_captured:
            self._origins[var], self._captured_arrays[id(array)] = frozenset([id(array)]), array
        return tracer_for(given, shadow, self)

    def _capture(self, item: Any) -> str:
        name = f"t{len(self.program.captured)}"
        self.program.captured[name] = item
        return name

    def _holder(self, tensor: Tensor) -> str | None:
        """The expression for a tensor that is older than the call."""
        if id(tensor) not in self.holders and not self.known(tensor):
            if id(tensor) not in self._reached:
                self.refuse("a tensor is found in a way that cannot be checked", "pass it in")
            self.holders[id(tensor)] = self._capture(tensor)
        return self.holders.get(id(tensor))

    def outside(self, tensor: Tensor) -> Var:
        return self._read(Place(str(self._holder(tensor)), "data"), tensor)

    def _read(self, place: Place, tensor: Tensor) -> Var:
        if is_live(node_of(tensor)):
            self.refuse("a tensor with a graph from outside is used", "pass its .detach()")
        self.program.strides[place] = array_of(tensor).strides
        var = self.program.reads[place] = self.define(tensor)
        return var

    def define(self, tensor: Tensor, var: Var | None = None) -> Var:
        if var is None and tensor.dtype.kind == "f" and tensor.dtype.itemsize not in (4, 8):
            self.refuse(f"there are no kernels for the {tensor.dtype}", "use float32 or float64")
        return super().define(tensor, var)

    def _constant(self, tensor: Tensor) -> None:
        var, array = self.define(tensor), compacted(array_of(tensor))
        self.program.constants[var], self._origins[var] = array, NOTHING

    # What tracers ask

    def follows(self, tracer: ScalarTracer) -> bool:
        listening = self._thread == threading.get_ident() and not (self.reason or self._paused)
        return listening and id(base_of(tracer.shadow)) not in self._lost

    def attempt(self, compute: Callable[[], Any]) -> Any:
        before, self._attempting = self._attempting, True
        try:
            with setting(observers, (self,)), np.errstate(all="ignore"):
                return compute()
        except Exception as error:
            self._abandoned = error.args if type(error) is Abandoned else None
            return LOST
        finally:
            self._attempting = before

    def lose(self, shadows: list[Tensor], how: str) -> None:
        abandoned, self._abandoned = self._abandoned, None
        for shadow in shadows:
            with setting(observers, (self,)):
                self.escaped(shadow, how, abandoned)
            self._lost[id(base_of(shadow))] = base_of(shadow)

    def join(self, tracer: ScalarTracer) -> Tensor:
        tensor = wrap(np.array(tracer.real_value))
        if self not in observers.get():  # inside a user's op, where tensors are not heard
            self.lose([tracer.shadow], "Tensor()")
            return tensor
        with setting(observers, (self,)):
            self.define(tensor, self.operand(tracer.shadow.detach()))
        return tensor

    def as_array(self, tensor: Tensor) -> Value:
        if not self._may_trace_arrays:
            self.refuse("type() may be asked of an array", "use isinstance")
        shadow = tensor.detach().copy()
        return tracer_for(array_of(shadow).copy()[()], shadow, self)

    # What the engine tells an observer

    def computing(self, op: Op, inputs: tuple[Any, ...], forward: Any, *values: Value) -> Value:
        if ERROR_SETTING.get() is not self._quiet_setting and not errors_are_quiet():
            self.refuse("kernels cannot report floating-point errors", "use np.errstate outside")
        self._quiet_setting = ERROR_SETTING.get()
        try:
            if not isinstance(op, CustomOp):
                return super().computing(op, inputs, forward, *values)
            with setting(observers, ()):
                return self._run_users_forward(op, inputs, forward, values)
        except Exception:  # if it is caught, what follows depends on the values
            self.refuse(f"{op.name} raises an error", "keep that case out of the function")
            raise

    def _run_users_forward(self, op: Op, inputs: Any, forward: Any, values: Any) -> Value:
        """Once, and on tracers. If they get through, the op is the ops inside it."""
        self._inlined, before = None, (self._paused, self._attempting)
        length, reason = len(self.instructions), self.reason
        if op.kind == "opaque" or op in self._sealed or reason or self._paused:
            self._paused = True
        else:
            with setting(observers, (self,)):
                values = [
                    tracer_for(read_only(value), x.detach(), self) if isinstance(x, Tensor) else x
                    for x, value in zip(inputs, values, strict=True)
                ]
        try:
            self._attempting = False
            out = forward(*values)
            if is_tracer(out) and self.follows(out):
                self._inlined = self.known(out.shadow)
            return real_of(out)
        finally:
            self._paused, self._attempting = before
            if self._inlined is None:
                self.reason = reason
                del self.instructions[length:]

    def applied(self, op: Op, inputs: tuple[Any, ...], params: dict[str, Any], out: Tensor) -> None:
        for observer in observers.get():
            if not isinstance(observer, Recorder | Profiler):
                self.refuse("ops are checked one by one", "move the check outside the function")
        operands = tuple(map(self.operand, inputs))
        inlined, self._inlined = self._inlined, None
        if isinstance(op, CustomOp):
            self.define(out, inlined) if inlined else self.emit(op, operands, params, out)
        elif not self._is_constant(op, operands, out) and not self._expand(op, inputs, params, out):
            self.emit(op, operands, params, out)
            self._note_origins(op, operands, params, self.instructions[-1].out)
            if (
                op.kind == "matmul"
                and not params.get("batch")
                and inputs[0].size >= WORTH_SURVEYING
            ):
                density = np.count_nonzero(array_of(inputs[0]) != 0) / inputs[0].size
                self.program.densities[self.instructions[-1].out] = density
        self.remember(out, operands)

    def _is_constant(self, op: Op, operands: tuple[Any, ...], out: Tensor) -> bool:
        """What comes from constants is one, unless it would take more memory than they do."""
        given = [x for x in operands if type(x) is Var]
        if op.kind == "view" or not all(x in self.program.constants for x in given):
            return False
        if op.kind == "update" or out.size > max(64, *(math.prod(x.shape) for x in given)):
            return False
        self._constant(out)
        return True

    def _note_origins(self, op: Op, operands: tuple[Any, ...], params: Any, out: Var) -> None:
        given = [x for x in operands if type(x) is Var]
        if all(x in self._origins for x in given):
            self._origins[out] = NOTHING.union(*(self._origins[x] for x in given))
        if op.kind == "view" and not (op is shapes.copy and params["order"] == "K"):
            self._roots[out] = self._roots.get(given[0], given[0])
            if op is shapes.reshape:
                self._reshaped.add(self._roots[out])

    def _expand(self, op: Op, inputs: tuple[Any, ...], params: dict[str, Any], out: Tensor) -> bool:
        """Run a composite op's forward on tensors, to hear the primitive ops inside it."""
        if op.kind not in ("composite", "activation") and op not in EQUIVALENTS:
            return False
        length, forward = len(self.instructions), EQUIVALENTS.get(op, op.forward)
        with no_grad():
            again = self.attempt(lambda: forward(*inputs, **params))
        if isinstance(again, Tensor) and (again.shape, again.dtype) == (out.shape, out.dtype):
            self.define(out, self.operand(again))
            return True
        del self.instructions[length:]
        self._abandoned = None
        return False

    def recalled_as(self, twin: Tensor, tensor: Tensor) -> None:
        self.define(twin, self.operand(tensor))

    def created(self, tensor: Tensor, source: Tensor | None) -> None:
        if source is None:
            self._constant(tensor)
        else:
            self.define(tensor, self.operand(source))

    def changing(self, tensor: Tensor, value: Tensor, how: Change) -> None:
        if id(tensor) in self._arrays:
            self.refuse("an array from outside is changed in place", "write into its .copy()")
        old, holder = self.operand(tensor), self._holder(tensor)
        if holder and (how == "refresh" or view_of(tensor)):
            self.refuse("a view from outside is written to", "take the view inside the function")
        if holder is None and any(tensor is item for item in self.indirect.values()):
            self.refuse("an earlier call's gradient is changed in place", "assign to .grad")
        var = self.define(tensor, self.operand(value))
        if how == "write":  # which reshapes are views, and so see it, depends on memory orders
            root = self._roots[var] = self._roots.get(old, old)
            self.layout_matters |= root in self._reshaped
        if holder is not None and how != "refresh":
            self.program.writes[Place(holder, "data")] = var
            self.program.changes.setdefault(holder, set()).add(how)

    def touching_grad(self, tensor: Tensor, *, writing: bool) -> None:
        holder = self._holder(tensor)
        if holder is None:
            return
        if writing:
            self._grads_set[holder] = tensor
        elif holder not in self._grads_set and holder not in self.had_grad:
            self.had_grad[holder] = (grad := grad_of(tensor)) is not None
            if grad is not None:
                self.indirect[f"grad_of({holder})"] = grad
                if not self.known(grad) and id(grad) not in self.holders:
                    self._read(Place(holder, "grad"), grad)

    def escaped(self, tensor: Tensor, how: str, cause: Any = None) -> None:
        origins = self._origins.get(self.operand(tensor))
        if origins is None:
            remedy = "use np.where for a choice, np.take for an index, and return what is wanted"
            self.refuse(*cause or (f"{how} takes a value into Python", remedy))
        for key in origins or ():
            if key not in self.frozen:
                self.frozen[key] = self._captured_arrays[key], self._captured_arrays[key].copy("K")

    # What goes out

    def finish(self, result: Any) -> None:
        for holder, tensor in self._grads_set.items():
            grad = grad_of(tensor)
            self.program.writes[Place(holder, "grad")] = None if grad is None else self._leave(grad)
        for holder in self.program.changes:
            tensor = (self.program.captured | self.indirect)[holder]
            if node_of(tensor) is not None:
                self.refuse("a tensor from outside joins a graph", "write a .detach()", here=False)
        tensors = (x.shadow if is_tracer(x) else x for x in leaves(result))
        uses = Counter(id(base_of(x)) for x in tensors if isinstance(x, Tensor))
        self.program.result = map_tree(lambda item: self._result(item, uses), result)

    def stop(self) -> None:
        self._thread = None

    def _leave(self, tensor: Tensor) -> Var:
        node = node_of(tensor)
        found = ancestors(node, since=self._start) if is_live(node) and node else []
        weights = (x.weight for x in found if type(x) is Leaf and x.requires_grad)
        if (tensor.requires_grad and node is None) or any(w is not None for w in weights):
            self.refuse("backward could still go through its result", IN_A_GRAPH, here=False)
        return self.operand(tensor)  # type: ignore[no-any-return]

    def _result(self, item: Any, uses: Counter[int]) -> Any:
        is_tensor = isinstance(item, Tensor)
        if not is_tensor and not (is_tracer(item) and self.follows(item)):
            if not isinstance(
                item := real_of(item), int | float | complex | str | np.generic | None
            ):
                remedy = "return tensors, arrays and numbers, in tuples, lists and dicts"
                self.refuse(f"it returns a {type(item).__name__} that no op made", remedy, False)
            return item
        tensor = item if is_tensor else item.shadow
        base, steps = base_of(tensor), []
        holder = (
            self._arrays[id(base)][0]
            if id(base) in self._arrays
            else self._holder(base)
            if base is tensor
            else self.holders.get(id(base))
        )
        if id(tensor) in self.holders or (
            is_tensor and base is not tensor and not self.known(tensor)
        ):
            return Result(str(self._holder(tensor)), True)
        if not is_tensor and base is not tensor and type(item.real_value) is not np.ndarray:
            base, holder = tensor, None
        var = None if holder and base is tensor else self._leave(tensor)
        if base is not tensor and (holder or uses[id(base)] > 1):  # it has to stay a view
            view, self.layout_matters = view_of(tensor), True
            while view:
                steps.append((view.take, view.writable))
                if any(isinstance(x, Tensor) for x in leaves(getattr(view.take, "keywords", 0))):
                    self.refuse("it returns a view that a value chose", "return a .copy()", False)
                view = view.parent
            var = None if holder else self._leave(base)
        else:
            base = tensor
        is_scalar = alias_of(tensor) is SCALAR if is_tensor else isinstance(item, np.generic)
        strides = array_of(base).strides
        return Result(
            var or str(holder), is_tensor, is_scalar, strides, (*reversed(steps),), id(base)
        )
