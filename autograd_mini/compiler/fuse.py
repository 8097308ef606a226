"""Merges stores of one shape into loops, so that values pass between them in registers."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from autograd_mini.compiler.statements import Buffer, Call, Product, Statement, Store, View

LARGEST_LOOP = 128  # loads and functions; the time to compile a kernel grows faster than its size


@dataclass(eq=False)
class Loop:
    stores: list[Store]

    @property
    def reads(self) -> list[View]:
        """What it loads from memory: not what it has just computed."""
        made = {store.target for store in self.stores if store.target.buffer.role != "outside"}
        return [view for store in self.stores for view in store.reads if view not in made]

    @property
    def writes(self) -> list[View]:
        return [store.target for store in self.stores if store.needed]

    @property
    def can_fail(self) -> bool:
        return any(store.can_fail for store in self.stores)

    def takes(self, new: Store) -> bool:
        """Whether `new` can run in this loop: each element depends only on its own."""
        first = self.stores[0]
        return (
            sum(store.size for store in (*self.stores, new)) <= LARGEST_LOOP
            and (first.target.shape, first.parts) == (new.target.shape, new.parts)
            and first.split == new.split
            and not (self.can_fail and commits(new))
            and all(in_step(old, new) and in_step(new, old) for old in self.stores)
        )


Kernel = Loop | Product | Call


def in_step(writer: Store, other: Store) -> bool:
    touched = [v for v in (*other.reads, other.target) if v.buffer is writer.target.buffer]
    return not touched or (writer.combine is None and all(v == writer.target for v in touched))


def commits(statement: Statement | Loop) -> bool:
    return any(view.buffer.role == "outside" for view in statement.writes)


def fuse(statements: list[Statement]) -> list[Kernel]:
    kernels: list[Kernel] = []
    last_write: dict[Buffer, int] = defaultdict(lambda: -1)
    last_read: dict[Buffer, int] = defaultdict(lambda: -1)
    last_failure = -1
    for statement in statements:
        reads = {view.buffer for view in statement.reads}
        writes = {view.buffer for view in statement.writes}
        earliest = max(
            *(last_write[buffer] for buffer in reads | writes),
            *(last_read[buffer] for buffer in writes),
            last_failure if commits(statement) else -1,
        )
        place = len(kernels)
        if isinstance(statement, Store):
            # Only loops that share memory with it: a merge with any other would save nothing.
            shared = (view.buffer for view in statement.reads if view.footprint > 1)
            for index in sorted({earliest, *(last_read[buffer] for buffer in shared)}):
                loop = kernels[index] if index >= max(earliest, 0) else None
                if isinstance(loop, Loop) and loop.takes(statement):
                    loop.stores.append(statement)
                    place = index
                    break
        if place == len(kernels):
            kernels.append(Loop([statement]) if isinstance(statement, Store) else statement)
        for buffer in reads:
            last_read[buffer] = max(last_read[buffer], place)
        last_write.update(dict.fromkeys(writes, place))
        last_failure = max(last_failure, place) if statement.can_fail else last_failure

    loaded = {view.buffer for kernel in kernels for view in kernel.reads}
    for store in statements:
        if isinstance(store, Store) and store.target.buffer.role == "temporary":
            store.needed = store.target.buffer in loaded
    return kernels
