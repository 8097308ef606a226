"""Finds out, again and again, whether a plan runs faster with the pool or on one thread.

That cannot be known in advance: another core may be busy, or far away in the processor, and a
virtual machine's cores move. The parts of the work stay the same, and so do the results.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from autograd_mini.compiler.runtime.pool import POOL

SETTLING, SAMPLES = 3, 5  # calls for the caches to follow a switch, and calls that are timed
TRIAL_SHARE = 0.005  # of the time, that trying the slower way may waste


class Autotuner:
    def __init__(
        self, runners: Sequence[Callable[[], Any]], threads: int, use_pool: Callable[[bool], None]
    ) -> None:
        self.runners, self.threads, self.use_pool = runners, threads, use_pool
        self.wanted = threads
        self.untimed = 32  # calls before the next one that is timed
        self.seconds = 0.0
        self.trials = self.compare()

    def run(self) -> bool:
        """Run the plan, and return whether it failed."""
        if POOL.awake < self.wanted:
            POOL.wake(self.wanted)
        self.untimed -= 1
        start = time.perf_counter() if self.untimed < 0 else None
        for runner in self.runners:
            if runner():
                return True
        if start is not None:
            self.seconds = time.perf_counter() - start
            self.untimed = next(self.trials)
        return False

    def switch(self) -> None:
        self.wanted = self.threads if self.wanted == 1 else 1
        self.use_pool(self.wanted > 1)

    def compare(self) -> Iterator[int]:
        """Resumed after each timed call; yields how many calls to leave untimed."""
        while True:
            medians = []
            for _ in range(2):
                samples = []
                for _ in range(SAMPLES):
                    samples.append(self.seconds)
                    yield 0
                medians.append(max(sorted(samples)[SAMPLES // 2], 1e-9))
                self.switch()
                yield SETTLING
            if medians[1] < medians[0]:
                self.switch()
            waste = (SETTLING + SAMPLES) * (max(medians) / min(medians) - 1)
            yield min(max(math.ceil(waste / TRIAL_SHARE), 256), 2048)
