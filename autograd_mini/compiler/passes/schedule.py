"""Gathers kernels into stages. Within a stage each thread runs its part, and waits for nobody."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from autograd_mini.compiler.passes import partition
from autograd_mini.compiler.passes.ir import Call, Factoring, Kernel, Loop, Product
from autograd_mini.compiler.passes.strides import Buffer

LARGEST_PRIVATE = 2**20  # elements; a larger buffer is in no cache anyway
Piece = Loop | Product | Factoring
Copies = dict[Buffer, dict[int, Buffer]]  # each thread's own


@dataclass
class Stage:
    parts: list[list[Piece]] = field(default_factory=list)
    can_fail: bool = False
    # For each buffer: by part, and by whether it writes, the span that is touched.
    touched: dict[Buffer, dict[tuple[int, bool], tuple[int, int]]] = field(default_factory=dict)

    def takes(self, touches: list[tuple[Buffer, int, bool, int, int]]) -> bool:
        for buffer, part, writes, low, high in touches:
            if writes and buffer.role == "outside" and self.can_fail:
                return False
            for (other, wrote), (start, end) in self.touched.get(buffer, {}).items():
                if other != part and (writes or wrote) and low <= end and start <= high:
                    return False
        return True

    def add(self, pieces: list[Piece], touches: list[tuple[Buffer, int, bool, int, int]]) -> None:
        self.parts += [[] for _ in pieces[len(self.parts) :]]
        for mine, piece in zip(self.parts, pieces, strict=False):
            mine.append(piece)
        for buffer, part, writes, low, high in touches:
            spans = self.touched.setdefault(buffer, {})
            start, end = spans.get((part, writes), (low, high))
            spans[part, writes] = min(low, start), max(high, end)
        self.can_fail |= pieces[0].can_fail


def is_private(buffer: Buffer, users: list[tuple[int, Piece]]) -> bool:
    """Whether each element is touched by one thread only."""
    owners = np.full(buffer.size, -1, np.int8)
    for part, piece in users:
        for access in (*piece.writes, *piece.reads):
            if access.buffer is buffer:
                positions = access.positions()
                before = owners[positions]
                if ((before >= 0) & (before != part)).any():
                    return False
                owners[positions] = part
    return True


def private_copies(work: list[list[Piece] | Call]) -> Copies:
    """Give each thread its own copy of a buffer of which it owns some columns.

    Side by side in each row, the slices would pass from cache to cache all the time, since a
    processor fetches ahead of what a loop reads.
    """
    users: dict[Buffer, list[tuple[int, Piece]]] = defaultdict(list)
    called: set[Buffer] = set()
    for item in work:
        if isinstance(item, Call):
            called.update(view.buffer for view in (*item.reads, item.target))
            continue
        for part, piece in enumerate(item):
            for buffer in {x.buffer for x in (*piece.reads, *piece.writes) if x.buffer.cut_stride}:
                users[buffer].append((part, piece))
    return {
        buffer: {part: replace(buffer) for part, _ in uses}
        for buffer, uses in users.items()
        if buffer.role == "temporary" and buffer.size <= LARGEST_PRIVATE
        if buffer not in called and is_private(buffer, uses)
    }


def pieces_of(kernel: Kernel) -> list[Piece] | Call:
    if isinstance(kernel, Call):
        return kernel
    return [*(partition.pieces(kernel) if isinstance(kernel, Loop) else kernel.pieces)]


def schedule(kernels: list[Kernel]) -> tuple[list[Stage | Call], Copies]:
    work = [pieces_of(kernel) for kernel in kernels if kernel.writes or kernel.can_fail]
    copies, steps = private_copies(work), list[Stage | Call]()
    for item in work:
        if isinstance(item, Call):
            steps.append(item)
            continue
        touches = [
            (access.buffer, part, writes, *access.span)
            for part, piece in enumerate(item)
            for accesses, writes in ((piece.reads, False), (piece.writes, True))
            for access in accesses
            if access.buffer not in copies and access.buffer.content is None
        ]
        if not (steps and isinstance(stage := steps[-1], Stage) and stage.takes(touches)):
            steps.append(stage := Stage())
        stage.add(item, touches)
    return steps, copies
