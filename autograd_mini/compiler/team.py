"""The threads that share a compiled step. Their protocol is in `kernels/threads.py`."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from autograd_mini.compiler.cache import address_of
from autograd_mini.compiler.memory import allocate, immortal, pointer_to

MOST_THREADS = 64
DEFAULT_LIMIT = 8  # small networks have little work for more
SLOT = 16  # integers, so that each thread's slot has cache lines of its own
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
def native(name: str) -> Callable[[Any, Any], int]:
    """A function of `kernels/threads.py`. ctypes lets go of the GIL while it runs."""
    source = f"from autograd_mini.compiler.kernels.threads import {name} as kernel"
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)(address_of(source))


class Team:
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
        self.slots[1] = ctypes.cast(give_way, ctypes.c_void_p).value
        self.alarms: list[threading.Event] = []
        self.awake = 1  # the caller, and the workers numbered below this

    def wake(self, count: int) -> None:
        """Have `count` threads ready. One that comes late only leaves more to the caller."""
        self.awake = count
        while len(self.alarms) < count - 1:
            self.alarms.append(alarm := threading.Event())
            arguments = native("serve"), len(self.alarms), alarm
            threading.Thread(target=self.work, args=arguments, daemon=True).start()
        for alarm in self.alarms[: count - 1]:
            alarm.set()

    def work(self, serve: Callable[[int, int], int], number: int, alarm: threading.Event) -> None:
        while alarm.wait():
            serve(self.address, self.address + 8 * SLOT * number)
            alarm.clear()
            self.awake = min(self.awake, number)


TEAM = Team()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=TEAM.reset)
