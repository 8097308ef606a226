"""Writes the Python function that checks the guards, points a plan at its inputs, and runs it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from typing import Any

from autograd_mini.compiler.frontend.function import DECLINED, FAILED
from autograd_mini.compiler.frontend.guards import GONE, Guards
from autograd_mini.compiler.frontend.profiler import without_collecting
from autograd_mini.compiler.frontend.program import Place, Program, Result
from autograd_mini.compiler.passes.strides import order_in
from autograd_mini.compiler.runtime.busy import BusyLock
from autograd_mini.compiler.runtime.plan import Plan
from autograd_mini.compiler.runtime.pool import POOL
from autograd_mini.compiler.runtime.slots import Slot, settle_views
from autograd_mini.core.storage import still_hold
from autograd_mini.core.tensor import SCALAR, Tensor, array_of, as_tensor, grad_of, wrap
from autograd_mini.core.trees import leaves, map_tree
from autograd_mini.core.views import take_view
from autograd_mini.ops.primitives.shapes import inverse

COPIED_BYTES = 16384  # a smaller array is copied sooner than its address is found

REPLAY = """def replay(args, kwargs):
    try:
        if not ({guards}):
            return DECLINED
    except GONE:
        return DECLINED
    if active_count() > POOL.size:
        return among_threads(run_locked, args, kwargs, {tensors})
    with lock:
        {body}

def run_locked(args, kwargs):
        {body}"""

# No other code runs between these calls, so only their arguments need checking each time.
REPEAT = """
def repeat(calls, results):
        {binding}
        for args in calls:
            try:
                if waiting or not ({guards}):
                    return
            except GONE:
                return
            {body}"""


class Executable:
    def __init__(self, program: Program, guards: Guards) -> None:
        self.program, self.guards = program, guards
        with without_collecting():
            self.plan = Plan(program)
        self.busy = BusyLock()
        self.slots = {place: Slot(self.plan, view) for place, view in self.plan.places.items()}
        self.places = [place for place in self.slots if place.part != "array"]
        self.is_fixed = all(  # whether the same tensors take part in every call
            place.holder in program.captured and (place.part == "data" or self.is_written(place))
            for place in self.places
        )
        # Whether a call runs no Python code, and hands out none of the tensors that it uses.
        self.can_repeat = self.is_fixed and not (
            self.plan.calls_back
            or any(type(x) is Result and type(x.source) is str for x in leaves(program.result))
        )
        self.holdings: Any = None
        self.pending: list[tuple[Tensor, Tensor]] = []  # new gradients, until the call succeeds

    @property
    def source(self) -> str:
        return str(self.plan)

    def is_written(self, place: Place) -> bool:
        return self.program.writes.get(place) is not None

    def bind(self, tensors: tuple[Tensor, ...]) -> bool:
        """Point the plan at one tensor for each of `places`. False if the call has to be eager."""
        shared, alone, grads = holdings = [], [], []  # type: ignore[var-annotated]
        self.holdings = None
        self.pending.clear()
        for place, tensor in zip(self.places, tensors, strict=True):
            changes = self.program.changes.get(place.holder) if place.part == "data" else None
            if changes and not settle_views(tensor, changes, list(tensors)):
                return False
        for place, tensor in zip(self.places, tensors, strict=True):
            slot, is_written = self.slots[place], self.is_written(place)
            if place.part == "grad" and is_written:
                self.pending.append((tensor, slot.next_grad(tensor, place in self.program.reads)))
            elif is_written:
                slot.claim(tensor)
            else:
                tensor = tensor if place.part == "data" else as_tensor(grad_of(tensor))  # type: ignore[arg-type]
                slot.lend(array_of(tensor))
            group = shared if not is_written else alone if place.part == "data" else grads
            group.append((tensor, slot.current))
        self.holdings = holdings if self.is_fixed else None
        return True

    def fail(self) -> Any:
        self.holdings = None
        self.pending.clear()
        return FAILED

    def replay(self) -> Callable[[Any, Any], Any]:
        program, name = self.program, self.guards.name
        tensors = "(" + "".join(f"{place.holder}, " for place in self.places) + ")"
        is_bound = f"(self.holdings and still_hold(*self.holdings)) or self.bind({tensors})"
        binding, body = [f"if not ({is_bound}): return FAILED"] * bool(self.places), []
        with without_collecting():
            run = self.plan.runner()
        for place, slot in self.slots.items():
            if (
                place.part == "array"
                and slot.view.buffer.size * slot.view.dtype.itemsize <= COPIED_BYTES
            ):
                body.append(f"{name(slot.lend(slot.fresh()))}[...] = {place.holder}")
            elif place.part == "array":
                body.append(f"held{len(body)} = {name(slot.lend)}({place.holder})")
        body.append(f"if {name(run)}(): return self.fail()")
        body += ["while pending:", "    owner, owner.grad = pending.pop()"]
        body += [f"{p.holder}.grad = None" for p, var in program.writes.items() if var is None]
        made: dict[int, str] = {}
        result = map_tree(lambda leaf: self._result(leaf, made, body), program.result)
        result = spelled(result, name)
        source = REPLAY.format(
            guards=" and ".join(self.guards.conditions),
            tensors=tensors,
            body="\n        ".join([*binding, *body, f"return {result}"]),
        )
        namespace: dict[str, Any] = self.guards.namespace | {
            "self": self, "pending": self.pending, "lock": self.busy.lock, "POOL": POOL,
            "active_count": threading.active_count, "still_hold": still_hold, "wrap": wrap,
            "take_view": take_view, "SCALAR": SCALAR, "GONE": GONE, "DECLINED": DECLINED,
            "FAILED": FAILED, "among_threads": self._among_threads,
            "waiting": self.busy.waiting, "kwargs": {},
        }  # fmt: skip
        if self.can_repeat:
            source += REPEAT.format(
                binding="".join(binding),
                guards=" and ".join(c for c in self.guards.conditions if "args" in c),
                body="\n            ".join([*body, f"results.append({result})"]),
            )
        exec(source, namespace)
        self._repeat: Any = namespace.get("repeat")
        return namespace["replay"]  # type: ignore[no-any-return]

    def repeat(self, calls: Iterator[tuple[Any, ...]], results: list[Any]) -> None:
        """After a call that left the guards true, add the results of as many more as fit them."""
        tensors = tuple(self.program.captured[place.holder] for place in self.places)
        self._among_threads(self._repeat, calls, results, tensors)

    def _among_threads(
        self, run: Callable[[Any, Any], Any], first: Any, second: Any, tensors: tuple[Tensor, ...]
    ) -> Any:
        """Hold on to what is read, so that nobody changes it, and hide what is written."""
        pairs = list(zip(self.places, tensors, strict=True))
        written = list({id(t): t for place, t in pairs if self.is_written(place)}.values())
        read = (t if p.part == "data" else grad_of(t) for p, t in pairs if not self.is_written(p))
        held = [array_of(tensor) for tensor in read if tensor is not None]
        self.busy.let_others_in()
        with self.busy.lock:
            originals = self.busy.take(written)
            try:
                return run(first, second)
            finally:
                self.busy.give_back(written, originals)
                del held

    def _result(self, item: Any, made: dict[int, str], body: list[str]) -> str:
        """An expression for one leaf of the result. Lines that it needs go into `body`."""
        name = self.guards.name
        if not isinstance(item, Result):
            return name(item)
        if isinstance(item.source, str):
            code = item.source
        elif not (code := made.get(item.identity, "")):
            order = tuple(order_in(item.source.shape, item.strides))
            array = (
                f"{name(self.plan.array(self.plan.results[item.source]).transpose(order))}.copy()"
            )
            array += f".transpose({inverse(order)})" * (order != tuple(sorted(order)))
            if item.is_tensor:
                array = f"wrap({array}, None, {'SCALAR' if item.is_scalar else None})"
            code = made[item.identity] = f"result{len(made)}"
            body.append(f"{code} = {array}{'[()]' * (item.is_scalar and not item.is_tensor)}")
        for take, writable in item.steps:
            code = f"take_view({code}, {name(take)}, {writable})"
        return code


def spelled(item: Any, name: Callable[[Any], str]) -> str:
    """An expression that builds a nested result anew, from the expressions of its leaves."""
    if type(item) is dict:
        return f"{{{', '.join(f'{name(k)}: {spelled(v, name)}' for k, v in item.items())}}}"
    if isinstance(item, str):
        return item
    inner = "".join(spelled(value, name) + ", " for value in item)
    if type(item) is list:
        return f"[{inner}]"
    return f"({inner})" if type(item) is tuple else f"{name(type(item))}({inner})"
