"""Runs the passes over a program, lays out its memory, and binds its stages to machine code."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_mini.compiler.cpu.factoring import task_of
from autograd_mini.compiler.cpu.loops import LoopWriter
from autograd_mini.compiler.cpu.matmul import ProductWriter
from autograd_mini.compiler.cpu.task import Task
from autograd_mini.compiler.frontend.program import Program
from autograd_mini.compiler.passes.fuse import fuse
from autograd_mini.compiler.passes.ir import Call, Loop, Product
from autograd_mini.compiler.passes.lower import Lowering
from autograd_mini.compiler.passes.partition import partition
from autograd_mini.compiler.passes.schedule import Copies, Piece, schedule
from autograd_mini.compiler.passes.strides import Buffer, View
from autograd_mini.compiler.runtime.arena import allocate, lay_out, pointer_to
from autograd_mini.compiler.runtime.autotuner import Autotuner
from autograd_mini.compiler.runtime.cache import address_of
from autograd_mini.compiler.runtime.pool import POOL, get_num_threads, native
from autograd_mini.compiler.runtime.protocol import LEAD, RUN
from autograd_mini.core.arrays import Array, read_only
from autograd_mini.core.heap import release_freed_memory
from autograd_mini.core.hooks import Observer, observing

LARGE_ARENA = 2**24  # bytes
Parts = list[list[Task]]  # of a stage: each thread's tasks


def buffers_of(step: Parts | Call) -> list[Buffer]:
    if isinstance(step, Call):
        return [view.buffer for view in (*step.reads, step.target)]
    return [buffer for part in step for task in part for buffer, _ in task.pointers]


def tasks_of(pieces: list[Piece], part: int, products: ProductWriter, copies: Copies) -> list[Task]:
    tasks = []
    for piece in pieces:
        if isinstance(piece, Product):
            tasks += products.tasks(piece, part)
        else:
            tasks.append(LoopWriter(piece).task() if isinstance(piece, Loop) else task_of(piece))
    for task in tasks if copies else ():
        task.pointers[:] = [(copies[b][part] if b in copies else b, at) for b, at in task.pointers]
    return tasks


class Plan:
    def __init__(self, program: Program) -> None:
        lowering, products = Lowering(program), ProductWriter()
        self.places, self.results = lowering.places, lowering.results
        stages, copies = schedule(fuse(partition(lowering.statements, get_num_threads())))
        self.steps: list[Parts | Call] = [
            stage
            if isinstance(stage, Call)
            else [tasks_of(each, part, products, copies) for part, each in enumerate(stage.parts)]
            for stage in stages
        ]
        self.calls_back = any(isinstance(step, Call) for step in self.steps)
        self.threads = max((len(s) for s in self.steps if not isinstance(s, Call)), default=1)

        places, size = lay_out(
            [*map(buffers_of, self.steps), [v.buffer for v in self.results.values()]]
        )
        if size > LARGE_ARENA:
            release_freed_memory()
        self._arena = allocate((size,), np.uint8)
        start = pointer_to(self._arena)
        self._addresses = {buffer: start + place for buffer, place in places.items()}
        for buffer, place in places.items():
            if buffer.content is not None:
                np.ndarray(buffer.content.shape, buffer.dtype, self._arena, place)[...] = (
                    buffer.content
                )
        # For a buffer from outside: where the tasks point into it, and how far.
        self._pointers: dict[Buffer, Any] = {}
        self._jobs: list[Array] = []

    def array(self, view: View) -> Array:
        """The memory of a view, wherever its buffer is now."""
        if 0 in view.shape:
            return np.empty(view.shape, view.dtype)
        size = view.dtype.itemsize
        memory: Any = (ctypes.c_char * (view.buffer.size * size)).from_address(
            self._addresses[view.buffer]
        )
        strides = [stride * size for stride in view.strides]
        return np.ndarray(view.shape, view.dtype, memory, view.offset * size, strides)

    def point(self, buffer: Buffer, array: Array) -> None:
        """Have the tasks find a buffer from outside in that array."""
        address = array.__array_interface__["data"][0]
        if self._addresses.get(buffer) != address:
            self._addresses[buffer] = address
            if buffer in self._pointers:
                entries, offsets = self._pointers[buffer]
                self._table[entries] = offsets + address

    def runner(self) -> Callable[[], Any]:
        """Build the kernels, and return what runs them. It gives a true value if it has failed."""
        starts, runners = self._write_work_lists(), list[Callable[[], Any]]()
        for is_call, group in itertools.groupby(self.steps, lambda step: isinstance(step, Call)):
            steps: list[Any] = list(group)
            if is_call:
                runners += [self._caller(call) for call in steps]
                continue
            job = [POOL.address, self.threads > 1, address_of(RUN)]
            for parts in steps:
                job += [len(parts), *(next(starts) for _ in parts)]
            self._jobs.append(np.array([*job, 0], np.int64))
            runners.append(
                functools.partial(native(LEAD, 1), ctypes.c_int64(pointer_to(self._jobs[-1])))
            )
        if self.threads > 1:
            return Autotuner(runners, self.threads, self._use_pool).run
        return runners[0] if len(runners) == 1 else lambda: any(run() for run in runners)

    def _write_work_lists(self) -> Any:
        """All in one table. Return an iterator over their addresses."""
        numbers: list[int] = []
        starts, outside = [], defaultdict(list)
        for tasks in (part for step in self.steps if not isinstance(step, Call) for part in step):
            starts.append(len(numbers))
            for source, pointers, sizes, _, helpers in tasks:
                numbers += [address_of(source), len(pointers) + len(sizes) + len(helpers)]
                for buffer, offset in pointers:
                    if buffer.role == "outside":
                        outside[buffer].append((len(numbers), offset * buffer.dtype.itemsize))
                    numbers.append(self._addresses.get(buffer, 0) + offset * buffer.dtype.itemsize)
                numbers += [*sizes, *map(address_of, helpers)]
            numbers.append(0)
        self._table = np.array(numbers, np.int64)
        self._pointers = {
            buffer: tuple(np.array(uses).T.copy()) for buffer, uses in outside.items()
        }
        return iter([pointer_to(self._table) + 8 * start for start in starts])

    def _use_pool(self, wanted: bool) -> None:
        """Let other threads take their parts, or do all parts here. The bits are the same."""
        for job in self._jobs:
            job[1] = wanted

    def _caller(self, call: Call) -> Callable[[], bool]:
        def bound(item: Any, show: Callable[[Array], Array] = read_only) -> Callable[[], Any]:
            if isinstance(item, View) and item.buffer.role == "outside":
                return lambda: show(self.array(item))
            value = show(self.array(item)) if isinstance(item, View) else item
            return lambda: value

        inputs, target = list(map(bound, call.inputs)), bound(call.target, np.asarray)

        def run() -> bool:
            try:
                with observing(CALLED_BACK), np.errstate(all="ignore"):
                    value = np.asarray(call.op.forward(*[get() for get in inputs], **call.params))
            except Exception:  # the eager call that follows raises it from the user's own line
                return True
            if (value.shape, value.dtype) != (call.target.shape, call.target.dtype):
                return True
            target()[...] = value
            return False

        return run

    def __str__(self) -> str:
        kernels: dict[str, str] = {}
        lines = []
        for number, step in enumerate(self.steps):
            if isinstance(step, Call):
                lines.append(f"# Stage {number}: {step.op.name!r}, through its NumPy forward")
                continue
            for part, tasks in enumerate(step):
                lines.append(f"# Stage {number}, thread {part}")
                for task in tasks:
                    names = [
                        kernels.setdefault(s, f"kernel{len(kernels)}")
                        for s in (task.source, *task.helpers)
                    ]
                    lines.append(f"#     {' with '.join(names)}: {task.label}")
        sources = (source.replace("def kernel", f"def {name}") for source, name in kernels.items())
        return "\n\n\n".join(["\n".join(lines), *sources])


CALLED_BACK = Observer()  # under which a compiled function runs eagerly, and so needs no lock
