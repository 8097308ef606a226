"""Gathers kernels into stages. Within a stage each thread runs its part, and waits for nobody."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from autograd_mini.compiler import loops, products
from autograd_mini.compiler.fuse import Kernel, Loop
from autograd_mini.compiler.statements import Buffer, Call, Task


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


def schedule(kernels: list[Kernel]) -> list[Stage | Call]:
    steps: list[Stage | Call] = []
    panels: dict[tuple[int, str], Buffer] = {}
    for kernel in kernels:
        if isinstance(kernel, Call):
            steps.append(kernel)
            continue
        parts = loops.tasks(kernel) if isinstance(kernel, Loop) else products.tasks(kernel, panels)
        stage = stage_of(parts, kernel.can_fail)
        if steps and isinstance(last := steps[-1], Stage) and last.takes(stage):
            last.add(stage)
        else:
            steps.append(stage)
    return steps
