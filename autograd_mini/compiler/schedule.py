"""Gathers kernels into stages. Within a stage each thread runs its part, and waits for nobody."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from autograd_mini.compiler import loops, products
from autograd_mini.compiler.fuse import Kernel, Loop
from autograd_mini.compiler.statements import Buffer, Call, Task

LARGEST_PRIVATE = 2**20  # elements; a larger buffer is in no cache anyway


@dataclass
class Stage:
    parts: list[list[Task]] = field(default_factory=list)
    can_fail: bool = False
    # For each buffer: a part, the span that it touches, and whether it writes there.
    touched: dict[Buffer, set[tuple[int, int, int, bool]]] = field(
        default_factory=lambda: defaultdict(set)
    )

    def takes(self, new: Stage) -> bool:
        for buffer, touches in new.touched.items():
            for part, low, high, writes in touches:
                if writes and buffer.role == "outside" and self.can_fail:
                    return False
                for other, start, end, wrote in self.touched.get(buffer, ()):
                    if other != part and (writes or wrote) and low <= end and start <= high:
                        return False
        return True

    def add(self, new: Stage) -> None:
        self.parts += [[] for _ in new.parts[len(self.parts) :]]
        for mine, tasks in zip(self.parts, new.parts, strict=False):
            mine += tasks
        for buffer, touches in new.touched.items():
            self.touched[buffer] |= touches
        self.can_fail |= new.can_fail


def stage_of(parts: list[list[Task]], can_fail: bool) -> Stage:
    stage = Stage(parts, can_fail)
    for part, tasks in enumerate(parts):
        for task in tasks:
            for views, writes in ((task.reads, False), (task.writes, True)):
                for view in views:
                    stage.touched[view.buffer].add((part, *view.span, writes))
    return stage


def is_private(buffer: Buffer, users: list[tuple[int, Task]]) -> bool:
    """Whether each element is touched by one thread only."""
    owners = np.full(buffer.size, -1, np.int8)
    for part, task in users:
        for access in (*task.writes, *task.reads):
            if access.buffer is buffer:
                positions = access.positions()
                before = owners[positions]
                if ((before >= 0) & (before != part)).any():
                    return False
                owners[positions] = part
    return True


def privatize(work: list[list[list[Task]] | Call]) -> None:
    """Give each thread its own copy of a buffer of which it owns some columns.

    Side by side in each row, the slices would pass from cache to cache all the time, since a
    processor fetches ahead of what a loop reads.
    """
    users: dict[Buffer, list[tuple[int, Task]]] = defaultdict(list)
    called: set[Buffer] = set()
    for item in work:
        if isinstance(item, Call):
            called.update(view.buffer for view in (*item.reads, item.target))
            continue
        for part, tasks in enumerate(item):
            for task in tasks:
                for buffer in dict(task.pointers):
                    users[buffer].append((part, task))
    for buffer, uses in users.items():
        fits = buffer.cut_stride and buffer.role == "temporary" and buffer.size <= LARGEST_PRIVATE
        if fits and buffer not in called and is_private(buffer, uses):
            copies = {part: replace(buffer) for part, _ in uses}
            for part, task in uses:
                own = copies[part]
                task.pointers = [(own if b is buffer else b, at) for b, at in task.pointers]
                task.reads = [access for access in task.reads if access.buffer is not buffer]
                task.writes = [access for access in task.writes if access.buffer is not buffer]


def schedule(kernels: list[Kernel]) -> list[Stage | Call]:
    panels: dict[tuple[int, str], Buffer] = {}

    def tasks(kernel: Kernel) -> list[list[Task]] | Call:
        if isinstance(kernel, Call):
            return kernel
        return loops.tasks(kernel) if isinstance(kernel, Loop) else products.tasks(kernel, panels)

    work = list(map(tasks, kernels))
    privatize(work)
    steps: list[Stage | Call] = []
    for kernel, item in zip(kernels, work, strict=True):
        step = item if isinstance(item, Call) else stage_of(item, kernel.can_fail)
        last = steps[-1] if steps else None
        if isinstance(last, Stage) and isinstance(step, Stage) and last.takes(step):
            last.add(step)
        else:
            steps.append(step)
    return steps
