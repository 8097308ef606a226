"""Keeps other threads from tensors whose memory a kernel is changing.

For that time a tensor is of a subclass in which any use waits. So in a process of one thread,
and in all eager code, nothing has to be checked.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from typing import Any

from autograd_mini.core.tensor import Tensor

gate = threading.Lock()  # so that two steps do not each take half of the same tensors
set_class = vars(object)["__class__"].__set__


class BusyLock:
    """A plan's lock, which also covers the tensors that it is given."""

    def __init__(self) -> None:
        self.lock, self.waiting = threading.RLock(), list[None]()
        self._classes: dict[type, type] = {}

    def let_others_in(self) -> None:
        """Python's locks are not fair, and a loop of steps would keep this one for ever."""
        while self.waiting:
            time.sleep(0)

    def take(self, tensors: Sequence[Tensor]) -> list[type]:
        """With the lock held. Return what `give_back` needs."""
        with gate:
            originals = [tensor.__class__ for tensor in tensors]  # which waits for other plans
            for tensor, kind in zip(tensors, originals, strict=True):
                set_class(tensor, self._classes.get(kind) or self._busy_class(kind))
        return originals

    def give_back(self, tensors: Sequence[Tensor], originals: list[type]) -> None:
        for tensor, kind in zip(tensors, originals, strict=True):
            set_class(tensor, kind)

    def _busy_class(self, kind: Any) -> type:
        def wait_and_get(tensor: Tensor, name: str) -> Any:
            self.waiting.append(None)
            try:
                with self.lock:
                    if type(tensor) is busy:  # so this is the thread that runs the step
                        return kind.__getattribute__(tensor, name)
                    return getattr(tensor, name)
            finally:
                self.waiting.pop()

        members = {"__slots__": (), "__getattribute__": wait_and_get, "__module__": kind.__module__}
        busy = self._classes[kind] = type(kind.__name__, (kind,), members)
        return busy
