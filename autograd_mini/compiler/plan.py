"""Runs the passes over a program, lays out its memory, and binds its stages to machine code."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_mini.compiler.cache import address_of
from autograd_mini.compiler.fuse import fuse
from autograd_mini.compiler.lower import Lowering
from autograd_mini.compiler.memory import CACHE_LINE, allocate, pointer_to
from autograd_mini.compiler.program import Program
from autograd_mini.compiler.schedule import Stage, schedule
from autograd_mini.compiler.statements import Buffer, Call, Task, View
from autograd_mini.compiler.team import TEAM, get_num_threads, native
from autograd_mini.core.graph import Array, read_only


def buffers_of(step: Stage | Call) -> list[Buffer]:
    if isinstance(step, Call):
        return [view.buffer for view in (*step.reads, step.target)]
    return [buffer for part in step.parts for task in part for buffer, _ in task.pointers]


def room_for(buffer: Buffer) -> int:
    return -(-buffer.size * buffer.dtype.itemsize // CACHE_LINE) * CACHE_LINE


def lay_out(steps: list[Stage | Call], buffers: list[Buffer]) -> tuple[dict[Buffer, int], int]:
    """Each buffer's place in one arena, and its size. A dead temporary's room is used again."""
    last_use = {buffer: index for index, step in enumerate(steps) for buffer in buffers_of(step)}
    places: dict[Buffer, int] = {}
    free: dict[int, list[int]] = defaultdict(list)
    end = 0
    for index, used in enumerate([*map(buffers_of, steps), buffers]):
        own = [buffer for buffer in dict.fromkeys(used) if buffer.role != "outside"]
        for buffer in own:
            if buffer not in places:
                if buffer.role == "temporary" and free[room_for(buffer)]:
                    places[buffer] = free[room_for(buffer)].pop()
                else:
                    places[buffer], end = end, end + room_for(buffer)
        for buffer in own:
            if buffer.role == "temporary" and last_use.get(buffer) == index:
                free[room_for(buffer)].append(places[buffer])
    return places, end


class Plan:
    def __init__(self, program: Program) -> None:
        lowering = Lowering(program, get_num_threads())
        self.places, self.results = lowering.places, lowering.results
        self.steps = schedule(fuse(lowering.statements))
        self.threads = max((len(s.parts) for s in self.steps if isinstance(s, Stage)), default=1)

        ends = [view.buffer for view in (*self.places.values(), *self.results.values())]
        buffers = list(dict.fromkeys(itertools.chain(ends, *map(buffers_of, self.steps))))
        self.numbers = {buffer: number for number, buffer in enumerate(buffers)}
        self.addresses = (ctypes.c_int64 * len(buffers))()  # replay fills in those outside
        places, size = lay_out(self.steps, buffers)
        self._arena, self._tables = allocate((size,), np.uint8), list[Array]()
        self._jobs: list[Array] = []
        start = pointer_to(self._arena)
        for buffer, place in places.items():
            self.addresses[self.numbers[buffer]] = start + place
            if buffer.content is not None:
                self.array(View(buffer, (buffer.size,), (1,)))[:] = buffer.content.ravel()

    def array(self, view: View) -> Array:
        """The memory of a view, wherever its buffer is now."""
        if 0 in view.shape:
            return np.empty(view.shape, view.dtype)
        size, address = view.dtype.itemsize, self.addresses[self.numbers[view.buffer]]
        memory: Any = (ctypes.c_char * (view.buffer.size * size)).from_address(address)
        strides = [stride * size for stride in view.strides]
        return np.ndarray(view.shape, view.dtype, memory, view.offset * size, strides)

    def runners(self) -> list[Callable[[], Any]]:
        """What to call, in order. One that returns a true value has failed."""
        runners: list[Callable[[], Any]] = []
        for is_call, group in itertools.groupby(self.steps, lambda step: isinstance(step, Call)):
            steps: list[Any] = list(group)
            if is_call:
                runners += [functools.partial(self._call, call) for call in steps]
                continue
            job = [TEAM.address, 1]
            for stage in steps:
                job += [len(stage.parts), *(self._work_list(part) for part in stage.parts)]
            pointers = map(ctypes.c_void_p, (ctypes.addressof(self.addresses), self._table(job)))
            runners.append(functools.partial(native("lead"), *pointers))
            self._jobs.append(self._tables[-1])
        return runners

    def use_team(self, wanted: bool) -> None:
        """Let other threads take their parts, or do all parts here. The bits are the same."""
        for job in self._jobs:
            job[1] = wanted

    def _table(self, numbers: list[int]) -> int:
        self._tables.append(np.array([*numbers, 0], np.int64))
        return pointer_to(self._tables[-1])

    def _work_list(self, tasks: list[Task]) -> int:
        numbers: list[int] = []
        for task in tasks:
            arguments = [n for b, offset in task.pointers for n in (self.numbers[b], offset)]
            numbers += [address_of(task.source), len(arguments) + len(task.sizes)]
            numbers += [*arguments, *task.sizes]
        return self._table(numbers)

    def _call(self, call: Call) -> bool:
        inputs = [
            read_only(self.array(item)) if isinstance(item, View) else item for item in call.inputs
        ]
        try:
            value = np.asarray(call.op.forward(*inputs, **call.params))
        except Exception:  # the eager call that follows raises it from the user's own line
            return True
        if (value.shape, value.dtype) != (call.target.shape, call.target.dtype):
            return True
        self.array(call.target)[...] = value
        return False

    def __str__(self) -> str:
        kernels: dict[str, str] = {}
        lines = []
        for number, step in enumerate(self.steps):
            if isinstance(step, Call):
                lines.append(f"# Stage {number}: {step.op.name!r}, through its NumPy forward")
                continue
            for part, tasks in enumerate(step.parts):
                lines.append(f"# Stage {number}, thread {part}")
                for task in tasks:
                    name = kernels.setdefault(task.source, f"kernel{len(kernels)}")
                    lines.append(f"#     {name}: {task.label}")
        sources = (source.replace("def kernel", f"def {name}") for source, name in kernels.items())
        return "\n\n\n".join(["\n".join(lines), *sources])
