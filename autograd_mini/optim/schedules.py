"""Learning-rate schedules. Call `step()` after the optimizer's, outside any compiled step."""

import math
from collections.abc import Mapping
from typing import SupportsInt

from autograd_mini.optim.optimizers import Optimizer


def cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * min(progress, 1))) / 2


class Schedule:
    """Sets `optimizer.lr` to `rate(steps)`, so the count of steps is its whole state."""

    def __init__(self, optimizer: Optimizer, length: int) -> None:
        if length < 1:
            raise ValueError(f"a schedule needs at least one step, not {length}")
        self.optimizer, self.length = optimizer, length
        self.seek(0)

    def rate(self, steps: int) -> float:
        raise NotImplementedError

    def seek(self, steps: int) -> None:
        self.steps = steps
        self.optimizer.lr = self.rate(steps)

    def step(self) -> None:
        self.seek(self.steps + 1)

    def state_dict(self) -> dict[str, int]:
        return {"steps": self.steps}

    def load_state_dict(self, state: Mapping[str, SupportsInt]) -> None:
        self.seek(int(state["steps"]))


class CosineAnnealingLR(Schedule):
    """From the optimizer's rate down half a cosine to `eta_min`, where it stays after `T_max`."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0) -> None:
        self.start, self.end = optimizer.lr, eta_min
        super().__init__(optimizer, T_max)

    def rate(self, steps: int) -> float:
        return cosine(self.start, self.end, steps / self.length)


class OneCycleLR(Schedule):
    """Up to `max_lr` and down to nearly zero, as PyTorch's with `cycle_momentum=False`."""

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float,
        total_steps: int,
        pct_start: float = 0.3,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
    ) -> None:
        if not 0 <= pct_start < 1:
            raise ValueError(f"pct_start must be at least 0 and below 1, not {pct_start}")
        self.start, self.peak = max_lr / div_factor, max_lr
        self.end, self.summit = self.start / final_div_factor, pct_start * total_steps - 1
        super().__init__(optimizer, total_steps)

    def rate(self, steps: int) -> float:
        if steps < self.summit:
            return cosine(self.start, self.peak, steps / self.summit)
        return cosine(self.peak, self.end, (steps - self.summit) / (self.length - 1 - self.summit))
