"""A recorded program: ops on numbered values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from autograd_mini.core.arrays import Shape
from autograd_mini.core.op import Op


@dataclass(eq=False, slots=True)
class Var:
    number: int
    shape: Shape
    dtype: np.dtype[Any]

    def __repr__(self) -> str:
        return f"v{self.number}"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def declaration(self) -> str:
        return f"{self}: {self.dtype}{list(self.shape)}"


class Instruction(NamedTuple):
    out: Var
    op: Op
    inputs: tuple[Any, ...]  # Vars and Python numbers
    params: dict[str, Any]

    def __str__(self) -> str:
        settings = (f"{key}={value!r}" for key, value in self.params.items())
        arguments = ", ".join([*map(repr, self.inputs), *settings])
        return f"{self.out.declaration} = {self.op.name}({arguments})"


def live(
    instructions: list[Instruction],
    results: Iterable[Var],
    has_effect: Callable[[Instruction], bool] = lambda _: False,
) -> list[Instruction]:
    """Those that the results need, or that must run for another reason."""
    needed, kept = set(results), []
    for step in reversed(instructions):
        if step.out in needed or has_effect(step):
            needed.update(item for item in step.inputs if type(item) is Var)
            kept.append(step)
    return kept[::-1]
