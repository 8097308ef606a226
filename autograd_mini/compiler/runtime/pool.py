"""The threads that share a compiled step. Their protocol is in `protocol.py`."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable

from autograd_mini.compiler.runtime.arena import allocate, immortal, pointer_to
from autograd_mini.compiler.runtime.cache import address_of
from autograd_mini.compiler.runtime.protocol import GIVE_WAY, RUN, SERVE, SLOT

MOST_THREADS = 64
DEFAULT_LIMIT = 8  # small networks have little work for more
_chosen: list[int] = []


def set_num_threads(count: int) -> None:
    """Set how many threads may share each step that is compiled from now on."""
    if not 1 <= count <= MOST_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MOST_THREADS}, not {count}")
    _chosen[:] = [int(count)]


def usable_cores() -> set[int]:
    return os.sched_getaffinity(0) if sys.platform == "linux" else set(range(os.cpu_count() or 1))


def get_num_threads() -> int:
    """What `set_num_threads` or OMP_NUM_THREADS says, or else the usable cores, up to 8."""
    if _chosen:
        return _chosen[0]
    if (setting := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return min(max(int(setting), 1), MOST_THREADS)
    return min(len(usable_cores()), DEFAULT_LIMIT)


@functools.cache
def native(source: str, arguments: int) -> Callable[..., int]:
    """A kernel that Python can call. ctypes lets go of the GIL while it runs."""
    return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * arguments)(address_of(source))


class ThreadPool:
    def __init__(self) -> None:
        self.slots = immortal(allocate((MOST_THREADS * SLOT,), "int64"))
        self.address = pointer_to(self.slots)
        self.reset()

    def reset(self) -> None:
        if sys.platform == "win32":
            give_way = ctypes.windll.kernel32.SwitchToThread
        else:
            give_way = ctypes.CDLL(None).sched_yield
        self.slots[:] = 0
        self.slots[GIVE_WAY] = ctypes.cast(give_way, ctypes.c_void_p).value
        self.alarms: list[threading.Event] = []
        self.growing = threading.Lock()
        self.size = 1  # the caller and the workers
        self.awake = 1  # the caller, and the workers numbered below this

    def wake(self, count: int) -> None:
        """Have `count` threads ready. One that comes late only leaves more to the caller."""
        self.awake = count
        with self.growing:
            while len(self.alarms) < count - 1:
                self.alarms.append(alarm := threading.Event())
                arguments = native(SERVE, 3), len(self.alarms), alarm
                threading.Thread(target=self.work, args=arguments, daemon=True).start()
                self.size += 1
        for alarm in self.alarms[: count - 1]:
            alarm.set()

    def work(self, serve: Callable[..., int], number: int, alarm: threading.Event) -> None:
        run = address_of(RUN)
        while alarm.wait():
            serve(self.address, number, run)
            alarm.clear()
            self.awake = min(self.awake, number)


POOL = ThreadPool()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=POOL.reset)
