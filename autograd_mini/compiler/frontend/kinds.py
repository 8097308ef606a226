"""A kind of call: the form of its arguments, and the Python state that it reads.

Its first call runs on the real arguments, and is watched. Only if all of that is accounted for
is a second one recorded, with tracers in place of arrays.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import Any

from autograd_mini.compiler.frontend import provenance
from autograd_mini.compiler.frontend.builder import GuardBuilder, Label
from autograd_mini.compiler.frontend.guards import Guards, Signature, errors_are_quiet, is_table
from autograd_mini.compiler.frontend.profiler import Log, Profiler
from autograd_mini.compiler.frontend.program import Program
from autograd_mini.compiler.frontend.recording import CallRecorder
from autograd_mini.compiler.frontend.swapping import swapped, take_back, tracers_at
from autograd_mini.core.graph import is_live
from autograd_mini.core.hooks import observing
from autograd_mini.core.op import Op
from autograd_mini.core.sites import describe_site
from autograd_mini.core.storage import still_are
from autograd_mini.core.tensor import Tensor, array_of, grad_of, node_of
from autograd_mini.core.trees import leaves, map_tree
from autograd_mini.tracing.tracer import real_of

# Rough costs in nanoseconds, to tell whether checking the guards would outweigh an eager call.
EAGER_OP, EAGER_ELEMENT, ANY_CHECK = 3000, 0.5, 20_000
STATE = "keep what changes in a Tensor, or do that outside the function"


class Kind:
    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.function, signature = function, Signature(args, kwargs)
        self.signature, self._objects = signature.guards, signature.objects
        self.guards = signature.guards.copy()
        self.reason: str | None = None  # why it runs eagerly
        self.changes_state = False
        self._tables = {
            type(x).__module__.partition(".")[0] for x in signature.data.values() if is_table(x)
        }
        self._has_arrays = not all(isinstance(x, Tensor) for x in signature.data.values())

    def watch(self, args: Any, kwargs: Any) -> Any:
        """Make the first call, and guard the state that it leaves."""
        profiler = self.profiler = Profiler()
        with profiler.watching():
            result = self.function(*args, **kwargs)
        self.ops, self.elements = profiler.ops, profiler.elements
        code = getattr(self.function, "__code__", None)
        roots = [(self.function, Label("the function", code and (code, 0)))]
        roots += [(item, Label("an argument")) for item in self._objects]
        main = GuardBuilder(self.guards, profiler.logs[None], roots)
        self.walks: dict[Op | None, GuardBuilder] = {None: main}
        self.sealed: dict[Op, dict[int, Tensor]] = {}  # with the tensors that each can reach
        for op, log in profiler.logs.items():
            if op is not None:
                self._account_for(op, log)
        self.tensors = {k: t for walk in self.walks.values() for k, t in walk.tensors.items()}
        self._pin_tensors(self.guards, self.tensors)
        self.asks_type = next((w.asks_type for w in self.walks.values() if w.asks_type), None)
        self.compares_identity = any(w.names.compares_identity for w in self.walks.values())
        self.reason = main.reason or self._unaccounted(profiler)
        self.applies = self.guards.test()
        return result

    def _account_for(self, op: Any, log: Log) -> None:
        """An op's forward that cannot be accounted for needs no guard: each replay calls it."""
        label = self.walks[None].ops.get(op, Label(op.name))
        guards = self.guards.copy()
        walk = GuardBuilder(guards, log, [(op.definition[1], label)])
        if walk.reason or walk.asks_type or op.kind == "opaque" or strangers(log, walk, set()):
            self.sealed[op] = walk.tensors
        else:
            self.guards, self.walks[op] = guards, walk

    def _unaccounted(self, profiler: Profiler) -> str | None:
        if not profiler.complete:
            return "a debugger stopped inside it"
        if not errors_are_quiet():
            return "kernels cannot report the floating-point errors that np.seterr asks for"
        if self.asks_type and self._has_arrays:
            return f"{self.asks_type} may ask for the type of an array; use isinstance, or .copy()"
        for code in strangers(profiler.logs[None], self.walks[None], self._tables):
            site = describe_site((code, 0))
            return f"{code.co_name} ({site}) runs in a way that cannot be checked; call it by name"
        return None

    def _pin_tensors(self, guards: Guards, tensors: dict[int, Tensor]) -> None:
        name, groups = guards.name, ([], [], [])  # type: ignore[var-annotated]
        for tensor in tensors.values():
            groups[2 if node_of(tensor) else 0 if tensor.requires_grad else 1].append(tensor)
            if "name" in self.walks[None].names.attributes:
                guards.pin(f"{name(tensor)}.name", tensor.name, "a tensor's name")
        if tensors:
            label = "which tensors require gradients"
            guards.require(f"{name(still_are)}({name(groups[0])}, {name(groups[1])})", label)
        for tensor in groups[2]:
            live = f"{name(is_live)}(node_of({name(tensor)})) is {is_live(node_of(tensor))}"
            guards.require(f"{name(tensor)}.requires_grad and {live}", "a tensor's graph")

    def record(self, args: Any, kwargs: Any) -> tuple[Any, tuple[Program, Guards] | None]:
        """Make the second call. Without a program, and without a `reason`, it did something new."""
        guards, profiler = self.guards.copy(), Profiler()
        recorder = CallRecorder(self.tensors, set(self.sealed), not self.asks_type)
        given, captured, locations = self._tracers(recorder, guards, Signature(args, kwargs).data)
        arguments = [args, kwargs]
        swapped(lambda item: given.get(id(item), item), arguments)
        held, before = leaves(arguments), map_tree(id, arguments)
        try:
            with tracers_at(locations, captured), profiler.watching(), observing(recorder):
                result = self.function(*arguments[0], **arguments[1])
                recorder.finish(result)
        finally:
            recorder.stop()
            containers_changed = map_tree(id, arguments) != before
            swapped(real_of, arguments)
            for references in (held, given, captured, arguments):  # which would keep tracers alive
                references.clear()
        result = swapped(real_of, result)
        self.ops, self.elements = profiler.ops, profiler.elements  # now with those of backward
        if recorder.tracers:
            gc.collect(1)
            take_back(list(recorder.tracers.values()))

        for array, snapshot in recorder.frozen.values():
            guards.pin_contents(array, snapshot, self._label_of(array))
        self.reason = recorder.reason or self._side_effect(recorder, guards, args, kwargs)
        if containers_changed:
            self.reason = (
                self.reason or "it changes a list or a dict among its arguments; return a new one"
            )
        if self.reason or not self._is_as_watched(profiler):
            return result, None
        pin_roles(guards, recorder, self.tensors, self.compares_identity)
        return result, (recorder.program, guards)

    def _label_of(self, array: Any) -> Any:
        return next(w.arrays[id(array)][1] for w in self.walks.values() if id(array) in w.arrays)

    def _tracers(self, recorder: CallRecorder, guards: Guards, data: dict[str, Any]) -> Any:
        """By their arrays' ids, the tracers of arguments and of captured arrays, with locations."""
        given, captured, locations = dict[int, Any](), dict[int, Any](), list[Any]()
        routes: dict[int, Any] = {}
        for walk in self.walks.values():
            for key, (array, label, at) in walk.arrays.items():
                routes.setdefault(key, (array, label, []))[2].extend(at)
        for key, (array, label, at) in routes.items():
            if None in at or self.asks_type:
                guards.pin_contents(array, array.copy("K"), label)
                continue
            captured[key], name = recorder.take_array(None, array), guards.name(array)
            form = f"{name}.shape == {array.shape} and {name}.dtype == {guards.name(array.dtype)}"
            guards.require(form, label)
            locations += at
        apart = []
        for path, item in data.items():
            if isinstance(item, Tensor):
                recorder.take_tensor(path, item)
            elif id(item) in routes and self.compares_identity:
                given[id(item)] = captured.get(id(item), item)
                guards.require(f"{path} is {guards.name(item)}", "an argument")
            elif id(item) not in given:
                given[id(item)] = recorder.take_array(path, item)
                apart.append(path)
        if self.compares_identity:
            guards.pin_apart(apart, routes)
        return given, captured, locations

    def _side_effect(self, recorder: CallRecorder, guards: Guards, args: Any, kwargs: Any) -> Any:
        if not guards.test()(args, kwargs):
            self.changes_state = True
            return f"it changes {guards.first_broken(args, kwargs)}; {STATE}"
        written = {
            key for key, holder in recorder.holders.items() if holder in recorder.program.changes
        }
        for op, tensors in self.sealed.items():
            if not written.isdisjoint(tensors):
                return f"{op.name} reads a tensor that the function changes; pass it as an input"
        eager = EAGER_OP * self.ops + EAGER_ELEMENT * self.elements
        if guards.cost > max(eager, ANY_CHECK):
            return (
                f"checking {guards.dearest} on each call would cost more than the call; keep large "
                "data in a Tensor, or compute what is needed of it outside the function"
            )
        return None

    def _is_as_watched(self, profiler: Profiler) -> bool:
        for op, log in profiler.logs.items():
            if op in self.sealed:
                continue
            if op not in self.walks or strangers(log, self.walks[op], self._tables):
                return False
            if not self.profiler.logs[op].covers(log, self.walks[op].codes):
                return False
        return profiler.complete


def strangers(log: Log, walk: GuardBuilder, tables: set[str]) -> list[Any]:
    """Code that ran although nothing on the walk leads to it. The libraries call their own."""
    filling = walk.cached.copy() if log is walk.log else set()  # a cache, on the first call
    found = []
    for code in log.lines:
        if code in filling or log.callers[code] in filling:
            filling.add(code)
        elif code not in walk.codes and log.packages[code] not in tables:
            found += [] if provenance.is_standard(code.co_filename) else [code]
    return found


def pin_roles(
    guards: Guards, recorder: CallRecorder, reached: dict[int, Tensor], compares: bool
) -> None:
    """More conditions on entry, which the call itself may break."""
    program, name = recorder.program, guards.name
    guards.namespace.update(program.captured, grad_of=grad_of, array_of=array_of)
    for holder, had in recorder.had_grad.items():
        guards.require(f"grad_of({holder}) is {'not ' * had}None", "a gradient")
        if had:
            guards.require(f"not grad_of({holder}).requires_grad", "a gradient")
    # A tensor that came two ways is one value in the program, so the ways must stay joined.
    # And tensors that were apart must stay apart, since the program may write to one.
    apart: dict[int, str] = {}
    for path, tensor in recorder.indirect.items():
        if id(tensor) in reached:
            guards.require(f"{path} is {name(tensor)}", "an argument")
        elif (first := apart.setdefault(id(tensor), path)) != path:
            guards.require(f"{path} is {first}", "an argument")
    if program.writes or compares:
        guards.pin_apart(list(apart.values()), reached)
    for place, strides in program.strides.items() if recorder.layout_matters else ():
        spelling = {"array": "{}", "data": "array_of({})", "grad": "array_of(grad_of({}))"}
        array = spelling[place.part].format(place.holder)
        guards.require(f"{array}.strides == {strides}", "an array's memory order")
