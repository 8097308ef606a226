"""Learning-rate schedules. Call `step()` after the optimizer's, outside any compiled step."""

import bisect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from autograd_mini.optim.base import Optimizer


def cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * min(progress, 1))) / 2


def for_each_group(optimizer: Optimizer, name: str, value: Any) -> list[Any]:
    count = len(optimizer.param_groups)
    each = list(value) if isinstance(value, list | tuple) else [value] * count
    if len(each) != count:
        raise ValueError(f"{name} needs one item for each of the {count} groups, not {len(each)}")
    return each


class Schedule:
    """Sets the optimizer's rate to `rate(steps)`. `base_lrs` has each group's rate at the start."""

    def __init__(self, optimizer: Optimizer, length: int) -> None:
        if length < 1:
            raise ValueError(f"a schedule needs at least one step, not {length}")
        self.optimizer, self.length = optimizer, length
        groups = optimizer.param_groups
        self.base_lrs = [g["lr"] if g.initial_lr is None else g.initial_lr for g in groups]
        self.seek(0)

    def rate(self, steps: int) -> float:
        """That of the first group."""
        raise NotImplementedError

    def group_rate(self, steps: int, group: int) -> float:
        first = self.base_lrs[0]
        return self.rate(steps) * (self.base_lrs[group] / first if first else 1)

    def seek(self, steps: int) -> None:
        self.steps = steps
        for number, group in enumerate(self.optimizer.param_groups):
            group["lr"] = self.group_rate(steps, number)
            group.initial_lr = None if steps else self.base_lrs[number]

    def step(self) -> None:
        before, last = vars(self.optimizer).get("_schedules", (None, None))
        if before is self and last is not self:
            raise RuntimeError(
                "two schedules take turns on one optimizer, and each undoes the other; join them "
                "with SequentialLR, or multiply their factors in a LambdaLR"
            )
        vars(self.optimizer)["_schedules"] = last, self
        self.seek(self.steps + 1)

    def get_last_lr(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "base_lrs": list(self.base_lrs)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        steps, rates = int(state["steps"]), np.asarray(state.get("base_lrs", self.base_lrs))
        self.base_lrs = for_each_group(self.optimizer, "base_lrs", rates.tolist())
        self.seek(steps)


class ByGroup(Schedule):
    """A schedule that defines `group_rate` instead."""

    def rate(self, steps: int) -> float:
        return self.group_rate(steps, 0)


class LambdaLR(ByGroup):
    """The optimizer's rate times `lr_lambda(steps)`. There may be a function for each group."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
    ) -> None:
        self.lr_lambdas = for_each_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, 1)

    def group_rate(self, steps: int, group: int) -> float:
        return float(self.base_lrs[group] * self.lr_lambdas[group](steps))


class StepLR(ByGroup):
    """Multiplies the rate by `gamma` after every `step_size` steps."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, step_size)

    def group_rate(self, steps: int, group: int) -> float:
        return float(self.base_lrs[group] * self.gamma ** (steps // self.length))


class LinearLR(ByGroup):
    """A warm-up: a factor goes from `start_factor` to `end_factor` in `total_iters` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
    ) -> None:
        self.start_factor, self.end_factor = start_factor, end_factor
        super().__init__(optimizer, total_iters)

    def group_rate(self, steps: int, group: int) -> float:
        rise = (self.end_factor - self.start_factor) * min(steps / self.length, 1)
        return float(self.base_lrs[group] * (self.start_factor + rise))


class CosineAnnealingLR(ByGroup):
    """From the optimizer's rate down half a cosine to `eta_min`, where it stays after `T_max`."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0) -> None:
        self.end = eta_min
        super().__init__(optimizer, T_max)

    def group_rate(self, steps: int, group: int) -> float:
        return cosine(self.base_lrs[group], self.end, steps / self.length)


class OneCycleLR(ByGroup):
    """Up to `max_lr` and down to nearly zero, as PyTorch's with `cycle_momentum=False`."""

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int,
        pct_start: float = 0.3,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
    ) -> None:
        if not 0 <= pct_start < 1:
            raise ValueError(f"pct_start must be at least 0 and below 1, not {pct_start}")
        self.peaks, self.summit = (
            for_each_group(optimizer, "max_lr", max_lr),
            pct_start * total_steps - 1,
        )
        self.div_factor, self.final_div_factor = div_factor, final_div_factor
        super().__init__(optimizer, total_steps)

    def group_rate(self, steps: int, group: int) -> float:
        peak = self.peaks[group]
        start = peak / self.div_factor
        if steps < self.summit:
            return cosine(start, peak, steps / self.summit)
        progress = (steps - self.summit) / (self.length - 1 - self.summit)
        return cosine(peak, start / self.final_div_factor, progress)


class SequentialLR(ByGroup):
    """One schedule after the other. Each starts from its own step 0, at a milestone."""

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[Schedule], milestones: Sequence[int]
    ) -> None:
        if len(milestones) != len(schedulers) - 1 or list(milestones) != sorted(milestones):
            raise ValueError("SequentialLR needs one rising milestone between each two schedules")
        self.schedulers, self.milestones = list(schedulers), [0, *milestones]
        super().__init__(optimizer, 1)

    def group_rate(self, steps: int, group: int) -> float:
        phase = bisect.bisect_right(self.milestones, steps) - 1
        self.schedulers[phase].base_lrs = self.base_lrs
        return self.schedulers[phase].group_rate(steps - self.milestones[phase], group)
