"""`compile`, and the choice that a compiled function makes on each call."""

from __future__ import annotations

import functools
import importlib.util
import types
import warnings
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

from autograd_mini.compiler.guards import Guards
from autograd_mini.compiler.plan import Plan
from autograd_mini.compiler.program import Program
from autograd_mini.compiler.reach import Reach
from autograd_mini.compiler.record import Recorder
from autograd_mini.compiler.replay import DECLINED, FAILED, build_replay
from autograd_mini.compiler.watch import Watch
from autograd_mini.core.context import current_observer

P = ParamSpec("P")
R = TypeVar("R")

MOST_VARIANTS = 16
PATIENCE = 32  # calls in a row that fit no variant, after which only every 32nd is recorded


class CompileWarning(UserWarning):
    """A compiled function gives the right results, but at eager speed."""


class Variant:
    """One recorded way through a function. A second, equal recording confirms it."""

    def __init__(self, program: Program, guards: Guards, watch: Watch) -> None:
        self.program, self.guards, self.ran = program, guards, watch.read_state
        self.applies = guards.test(guards.before_a_call)
        self.confirmed = False
        self.disagreements = 0

    @functools.cached_property
    def plan(self) -> Plan:
        return Plan(self.program)


class Compiled(Generic[P, R]):
    """A function that records its first two calls of each kind, and then runs them as kernels."""

    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._variants: list[Variant] = []  # the latest first
        self._replays: dict[Variant, Callable[[Any, Any], Any]] = {}
        self._refusals: list[Callable[[Any, Any], bool]] = []
        self._misses = 0
        self.is_compiled = False  # whether the last call ran as kernels

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result = FAILED
        if current_observer.get() is None:  # an observer has to hear each op
            for replay in self._replays.values():
                if (result := replay(args, kwargs)) is not DECLINED:
                    break
            else:
                return self._without_replay(args, kwargs)  # type: ignore[no-any-return]
        self.is_compiled = result is not FAILED
        if result is FAILED:  # nothing has changed yet, so an eager call raises eager's error
            return self._function(*args, **kwargs)
        self._misses = 0
        return result  # type: ignore[no-any-return]

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def prepare(self) -> None:
        """Build the kernels for all that has been recorded twice, ahead of the next call."""
        for variant in self._variants:
            if variant.confirmed and variant not in self._replays:
                replay = build_replay(variant.plan, variant.program, variant.guards)
                self._replays = {**self._replays, variant: replay}

    @property
    def program(self) -> str:
        """The latest recording, one primitive op to a line."""
        return str(self._latest().program)

    @property
    def source(self) -> str:
        """The stages of the latest recording, and the Numba source of their kernels."""
        return str(self._latest().plan)

    def _latest(self) -> Variant:
        if not self._variants:
            raise RuntimeError("nothing has been recorded; call the function first")
        return self._variants[0]

    def _without_replay(self, args: Any, kwargs: Any) -> Any:
        self.is_compiled = False
        if any(applies(args, kwargs) for applies in self._refusals):
            return self._function(*args, **kwargs)
        earlier = next((v for v in self._variants if v.applies(args, kwargs)), None)
        if earlier and earlier.confirmed:
            self.prepare()
            return self(*args, **kwargs)
        self._misses += 1
        if self._misses == PATIENCE and self._variants:
            changed = self._variants[0].guards.first_broken(args, kwargs) or "its input"
            self._warn(f"{changed} changes on every call; keep a changing number in a Tensor", 4)
        if earlier is None and self._misses > PATIENCE and self._misses % PATIENCE:
            return self._function(*args, **kwargs)
        return self._record(args, kwargs, earlier)

    def _record(self, args: Any, kwargs: Any, earlier: Variant | None) -> Any:
        guards = Guards(args, kwargs)
        recorder = Recorder(guards.arguments)
        watch = Watch(recorder.stand_ins.disguise)
        with watch.watching():
            result = recorder.run(self._function, args, kwargs)
        reach = Reach(self._function, guards, watch)
        guards.pin_tensors(reach.tensors, recorder)
        variant = Variant(recorder.program, guards, watch)

        obstacle, changed = recorder.obstacle or reach.obstacle or watch.effect, None
        if earlier:
            if changed := earlier.guards.first_broken(args, kwargs):
                obstacle = obstacle or f"it changes {changed}"
            agrees = variant.program.same_as(earlier.program) and variant.ran <= earlier.ran
            variant.confirmed = agrees and not obstacle
            variant.disagreements = earlier.disagreements + (not agrees)
            if variant.disagreements > 2:
                obstacle = "it does something else on each call, with the same arguments and state"
        variants = [other for other in self._variants if other is not earlier]
        if obstacle and earlier:  # what happens only on a first call is no obstacle
            applies = guards.test(guards.signature) if changed else variant.applies
            self._refusals = [applies, *self._refusals][:MOST_VARIANTS]
            self._warn(obstacle, 5)
        else:
            variants.insert(0, variant)
        if len(variants) > MOST_VARIANTS:  # the oldest goes, but one that never ran goes first
            variants.remove(min(variants[:0:-1], key=lambda other: other.confirmed))
        self._variants = variants
        self._replays = {v: self._replays[v] for v in variants if v in self._replays}
        return result

    def _warn(self, reason: str, depth: int) -> None:
        name = getattr(self._function, "__name__", type(self._function).__name__)
        warnings.warn(f"{name} runs eagerly: {reason}", CompileWarning, stacklevel=depth)


def compile(function: Callable[P, R]) -> Compiled[P, R]:
    """Make a function of tensors and arrays fast. It returns and updates what it did before."""
    if importlib.util.find_spec("numba") is None:
        raise ImportError(
            "am.compile needs Numba: install the `fast` extra, or `pip install numba`"
        )
    return Compiled(function)
