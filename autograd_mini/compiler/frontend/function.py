"""A compiled function, and the choice that it makes on each call."""

from __future__ import annotations

import functools
import threading
import types
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, ParamSpec, Protocol, TypeVar

import numpy as np

from autograd_mini.compiler.frontend.budget import Budget
from autograd_mini.compiler.frontend.guards import Guards, Test
from autograd_mini.compiler.frontend.kinds import STATE, Kind
from autograd_mini.compiler.frontend.profiler import can_watch
from autograd_mini.compiler.frontend.program import Program
from autograd_mini.core.hooks import observers
from autograd_mini.core.tensor import Tensor

P = ParamSpec("P")
R = TypeVar("R")

MOST_PROGRAMS, MOST_SHELVES = 32, 256
MOST_ON_A_SHELF = 8  # kinds that differ in Python state only, and so are tried one by one
PATIENCE = 32  # calls in a row that fit no kind, after which only every 32nd is watched
DECLINED: Any = object()  # from a replay whose guards do not hold
FAILED: Any = object()  # from one that met an error, before it changed anything
recording = threading.Lock()  # tracers are swapped into shared places, so one call at a time


class CompileWarning(UserWarning):
    """A compiled function gives the right results, but at eager speed."""


class Executable(Protocol):
    can_repeat: bool

    @property
    def source(self) -> str: ...

    def replay(self) -> Callable[[Any, Any], Any]: ...

    def repeat(self, calls: Iterator[tuple[Any, ...]], results: list[Any]) -> None: ...


Backend = Callable[[Program, Guards], Executable]


class Variant:
    def __init__(self, program: Program, guards: Guards, backend: Backend) -> None:
        self.program, self.applies = program, guards.test()
        self.build = functools.cache(lambda: backend(program, guards))
        self.replay: Callable[[Any, Any], Any] | None = None


@dataclass
class Shelf:
    """What is known of calls whose arguments look alike. Each list has the latest first."""

    variants: list[Variant] = field(default_factory=list)
    refusals: list[Test] = field(default_factory=list)
    kinds: list[Kind] = field(default_factory=list)
    surprises: int = 0  # recordings in a row that did something new


def decline(args: Any, kwargs: Any) -> Any:
    return DECLINED


def look_of(args: Any, kwargs: Any) -> Any:
    """Enough of the arguments to tell most kinds apart at once."""
    look: list[Any] = []
    for item in (*args, *kwargs.values()):
        if isinstance(item, np.ndarray | Tensor):
            look.append(item.shape)
        elif type(item) in (list, tuple):
            look.append(look_of(item, {}))
        else:
            look.append(item if type(item) in (int, float, str) and item == item else None)
    return tuple(look)


class Compiled(Generic[P, R]):
    """A function that watches and records its first two calls of each kind, then runs kernels."""

    __wrapped__: Callable[P, R]

    def __init__(self, function: Callable[P, R], backend: Backend) -> None:
        functools.update_wrapper(self, function, updated=())
        self._backend, self._lock, self._budget = backend, threading.RLock(), Budget()
        self._shelves: dict[Any, Shelf] = {}
        self._variants: list[Variant] = []  # the latest first
        self._replay: Callable[[Any, Any], Any] = decline  # the one that ran last
        self._last_kind: Kind | None = None
        self._misses = self._replayed = self._replayed_before = 0
        self._warned: set[str] = set()
        self.is_compiled = False  # whether the last call ran as kernels

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result = FAILED
        # An observer has to hear each op.
        if not observers.get() and (result := self._replay(args, kwargs)) is DECLINED:
            return self._choose(args, kwargs)  # type: ignore[no-any-return]
        self.is_compiled = result is not FAILED
        if result is FAILED:  # nothing has changed yet, so an eager call raises eager's error
            return self.__wrapped__(*args, **kwargs)
        self._replayed += 1
        return result  # type: ignore[no-any-return]

    def call_each(self, calls: list[tuple[Any, ...]]) -> list[R]:
        """The result for each tuple of arguments, with the state checked once for a run of them."""
        results: list[R] = []
        while (done := len(results)) < len(calls):
            results.append(self(*calls[done]))  # type: ignore[call-arg]
            if self.is_compiled and done + 1 < len(calls):
                self._repeat(calls, results)
        return results

    def _repeat(self, calls: list[tuple[Any, ...]], results: list[R]) -> None:
        done = len(results)
        variant = next((each for each in self._variants if each.replay is self._replay), None)
        if variant and variant.build().can_repeat and variant.applies(calls[done], {}):
            variant.build().repeat(map(calls.__getitem__, range(done, len(calls))), results)
            self._replayed += len(results) - done

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __getstate__(self) -> tuple[Any, ...]:
        """A copy starts anew. Pickle finds a function by its name, which a decorator has taken."""
        function: Any = self.__wrapped__
        if type(function) is types.FunctionType:
            first, *rest = function.__qualname__.split(".")
            if (
                functools.reduce(
                    lambda x, n: getattr(x, n, None), rest, function.__globals__.get(first)
                )
                is self
            ):
                function.__qualname__ += ".__wrapped__"
        return function, self._backend

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Compiled.__init__(self, *state)

    def prepare(self) -> None:
        """Build the kernels for all that has been recorded, ahead of the next call."""
        with self._lock:
            for variant in self._variants:
                variant.replay = variant.replay or variant.build().replay()

    @property
    def program(self) -> str:
        """The latest recording, one primitive op to a line."""
        return str(self._latest().program)

    @property
    def source(self) -> str:
        """The stages of the latest recording, and the source of their kernels."""
        with self._lock:
            return self._latest().build().source

    def _latest(self) -> Variant:
        if not self._variants:
            raise RuntimeError("nothing has been recorded; call the function twice first")
        return self._variants[0]

    def _choose(self, args: Any, kwargs: Any) -> Any:
        look = look_of(args, kwargs)
        shelf = self._shelves.get(look) or Shelf()
        for variant in shelf.variants:
            if variant.applies(args, kwargs):
                with self._lock:
                    self._replay = variant.replay = variant.replay or variant.build().replay()
                result = variant.replay(args, kwargs)
                self.is_compiled = result is not FAILED and result is not DECLINED
                self._replayed += 1
                return result if self.is_compiled else self.__wrapped__(*args, **kwargs)
        self.is_compiled = False
        if not any(applies(args, kwargs) for applies in shelf.refusals) and recording.acquire(
            False
        ):
            try:
                if learn := self._what_to_learn(shelf, args, kwargs):
                    self._shelves[look] = shelf
                    if len(self._shelves) > MOST_SHELVES:
                        idle = (key for key, each in self._shelves.items() if not each.variants)
                        del self._shelves[next(idle)]
                    return learn()
            finally:
                recording.release()
        return self.__wrapped__(*args, **kwargs)

    def _what_to_learn(self, shelf: Shelf, args: Any, kwargs: Any) -> Callable[[], Any] | None:
        replayed, self._replayed_before = self._replayed - self._replayed_before, self._replayed
        self._budget.earn(replayed)
        kind = next((each for each in shelf.kinds if each.applies(args, kwargs)), None)
        self._misses = 0 if replayed else self._misses + (kind is None)
        if self._misses == PATIENCE and kind is None and self._last_kind:
            changed = self._last_kind.guards.first_broken(args, kwargs)
            self._warn(
                f"{changed} changes on every call; {KEEP if 'shape' not in str(changed) else PAD}",
                4,
            )
        if kind is None and self._misses > PATIENCE and self._misses % PATIENCE:
            return None
        if not (self._budget.allows and can_watch()):
            return None
        if kind is None or kind.reason:
            return functools.partial(self._watch, shelf, kind, args, kwargs)
        return functools.partial(self._record, shelf, kind, args, kwargs)

    def _watch(self, shelf: Shelf, earlier: Kind | None, args: Any, kwargs: Any) -> Any:
        kind = self._last_kind = Kind(self.__wrapped__, args, kwargs)
        result = kind.watch(args, kwargs)
        self._budget.watched(kind.ops)
        others = [each for each in shelf.kinds if each is not earlier]
        if kind.reason and earlier:  # what happens only on a first call is no reason
            kind.changes_state = not earlier.applies(args, kwargs)
            shelf.kinds = others
            self._refuse(shelf, kind)
        else:
            shelf.kinds = [kind, *others][: MOST_ON_A_SHELF if self._misses < PATIENCE else 1]
        return result

    def _record(self, shelf: Shelf, kind: Kind, args: Any, kwargs: Any) -> Any:
        result, recorded = kind.record(args, kwargs)
        self._budget.recorded(kind.ops)
        shelf.surprises = 0 if recorded else shelf.surprises + 1
        if recorded is None:
            shelf.kinds = [each for each in shelf.kinds if each is not kind]
            if shelf.surprises > 2:
                kind.reason = kind.reason or f"it takes another way on each call; {STATE}"
            if kind.reason:
                self._refuse(shelf, kind)
            return result
        variant = Variant(*recorded, self._backend)
        with self._lock:
            shelf.variants = [variant, *shelf.variants][:MOST_ON_A_SHELF]
            shelved = {each for every in self._shelves.values() for each in every.variants}
            self._variants = [v for v in (variant, *self._variants) if v in shelved][:MOST_PROGRAMS]
            for each in self._shelves.values():
                each.variants = [v for v in each.variants if v in self._variants]
        return result

    def _refuse(self, shelf: Shelf, kind: Kind) -> None:
        applies = kind.signature.test() if kind.changes_state else kind.applies
        shelf.refusals = [applies, *shelf.refusals][:MOST_ON_A_SHELF]
        self._warn(str(kind.reason), 5)

    def _warn(self, reason: str, depth: int) -> None:
        if reason not in self._warned:
            self._warned.add(reason)
            name = getattr(self.__wrapped__, "__name__", type(self.__wrapped__).__name__)
            warnings.warn(f"{name} runs eagerly: {reason}", CompileWarning, stacklevel=depth + 1)


KEEP = "keep a changing number in a Tensor, or pass it as a 0-d array"
PAD = "pad the arguments to a few sizes"
