"""Merges stores of one shape into loops, so that values pass between them in registers."""

from __future__ import annotations

from collections import defaultdict

from autograd_mini.compiler.passes.ir import Kernel, Loop, Statement, Store
from autograd_mini.compiler.passes.strides import Buffer, View

LARGEST_LOOP = 128  # loads and functions; the time to compile a kernel grows faster than its size


class Growing:
    """A loop that may take more stores."""

    def __init__(self, first: Store) -> None:
        self.loop, self.size, self.can_fail = Loop([]), 0, False
        self.form = first.target.shape, first.parts, first.split
        self.is_closed = bool(first.carried or first.target.shift)
        self.touched: dict[Buffer, set[View]] = defaultdict(set)
        self.written: dict[Buffer, bool] = {}  # and whether the next store may use it at once
        self.add(first)

    def takes(self, new: Store) -> bool:
        """Whether `new` can run in this loop: each element depends only on its own."""
        target = new.target
        if self.is_closed or new.carried or target.shift or (self.can_fail and commits(new)):
            return False
        if self.form != (target.shape, new.parts, new.split):
            return False
        if self.size + len(new.value.nodes) > LARGEST_LOOP:
            return False
        if not target.shape:  # one element, so all happens in order
            return not any(v.shift and v.buffer in self.written for v in new.reads)
        if (others := self.touched.get(target.buffer)) and (new.combine or others != {target}):
            return False
        return all(
            self.written[view.buffer] and self.touched[view.buffer] == {view}
            for view in (*new.reads, target)
            if view.buffer in self.written
        )

    def add(self, store: Store) -> None:
        self.loop.stores.append(store)
        self.size += len(store.value.nodes)
        self.can_fail |= store.can_fail
        for view in (*store.reads, store.target):
            self.touched[view.buffer].add(view)
        self.written[store.target.buffer] = store.combine is None


def commits(statement: Statement) -> bool:
    return any(view.buffer.role == "outside" for view in statement.writes)


def settings_first(statements: list[Statement]) -> list[Statement]:
    """Move up each lone number that needs no earlier work, such as an optimizer's step size.

    Between two loops over an array it would keep them from merging.
    """
    first, rest = list[Statement](), list[Statement]()
    read, written = set[Buffer](), set[Buffer]()
    for statement in statements:
        reads, writes = buffers_of(statement)
        is_lone = type(statement) is Store and not statement.target.shape and not commits(statement)
        if is_lone and written.isdisjoint(reads | writes) and read.isdisjoint(writes):
            first.append(statement)
        else:
            rest.append(statement)
            read |= reads
            written |= writes
    return first + rest


def buffers_of(statement: Statement) -> tuple[set[Buffer], set[Buffer]]:
    return {x.buffer for x in statement.reads}, {x.buffer for x in statement.writes}


def fuse(statements: list[Statement]) -> list[Kernel]:
    kernels: list[Kernel] = []
    growing: dict[int, Growing] = {}
    last_write: dict[Buffer, int] = defaultdict(lambda: -1)
    last_read: dict[Buffer, int] = defaultdict(lambda: -1)
    last_failure = -1
    for statement in settings_first(statements):
        reads, writes = buffers_of(statement)
        earliest = max(
            last_failure if commits(statement) else -1,
            *[last_write[buffer] for buffer in reads | writes],
            *[last_read[buffer] for buffer in writes],
        )
        place = len(kernels)
        if type(statement) is Store:
            # Only loops that share memory with it: a merge with any other would save nothing.
            nearby = {last_read[view.buffer] for view in statement.reads if view.footprint > 1}
            if not statement.target.shape:  # but for a lone element it saves a call
                nearby.add(place - 1)
            for index in sorted({earliest, *nearby}):
                if index >= earliest and index in growing and growing[index].takes(statement):
                    growing[place := index].add(statement)
                    break
            else:
                growing[place] = Growing(statement)
                kernels.append(growing[place].loop)
        else:
            kernels.append(statement)  # type: ignore[arg-type]
        for buffer in reads:
            last_read[buffer] = max(last_read[buffer], place)
        last_write |= dict.fromkeys(writes, place)
        last_failure = max(last_failure, place) if statement.can_fail else last_failure

    loaded = {view.buffer for kernel in kernels for view in kernel.reads}
    for store in statements:
        if type(store) is Store and store.target.buffer.role == "temporary":
            store.needed = store.target.buffer in loaded
    return kernels
