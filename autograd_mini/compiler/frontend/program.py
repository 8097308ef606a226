"""A recorded call: its instructions, and where their values come from and go to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from autograd_mini.core.arrays import Array, Shape
from autograd_mini.core.hooks import Change
from autograd_mini.core.trees import leaves
from autograd_mini.tracing.program import Instruction, Var


@dataclass(frozen=True)
class Place:
    """Memory that outlives the call: an array, or a tensor's value or gradient."""

    holder: str  # a Python expression, such as `args[0]`, or a key of `Program.captured`
    part: Literal["array", "data", "grad"]

    def __str__(self) -> str:
        return self.holder + (".grad" if self.part == "grad" else "")


@dataclass(frozen=True)
class Result:
    """A returned value: one that the call computed or one that it was given, or a view of that."""

    source: Var | str
    is_tensor: bool
    is_scalar: bool = False
    strides: Shape = ()  # of what was computed, as an eager call lays it out
    steps: tuple[tuple[Any, bool], ...] = ()  # that take the view, and whether each is writable
    identity: int = 0  # equal for results that are one object, or views of one

    def __repr__(self) -> str:
        return f"a view of {self.source}" if self.steps else str(self.source)


@dataclass
class Program:
    captured: dict[str, Any] = field(default_factory=dict)  # tensors and arrays
    reads: dict[Place, Var] = field(default_factory=dict)
    strides: dict[Place, Shape] = field(default_factory=dict)  # as they were seen
    constants: dict[Var, Array] = field(default_factory=dict)
    instructions: list[Instruction] = field(default_factory=list)
    writes: dict[Place, Var | None] = field(default_factory=dict)
    changes: dict[str, set[Change]] = field(default_factory=dict)  # how each holder was written
    # Of products: the share of the left operand that was not zero. It is only a hint.
    densities: dict[Var, float] = field(default_factory=dict)
    result: Any = None  # what the call returned, with a Result for each array and tensor

    def result_vars(self) -> list[Var]:
        results = (item.source for item in leaves(self.result) if isinstance(item, Result))
        return [source for source in results if isinstance(source, Var)]

    def __str__(self) -> str:
        lines = [f"{var.declaration} = {place}" for place, var in self.reads.items()]
        lines += [
            f"{var.declaration} = {value.tolist() if value.size <= 8 else 'constant'}"
            for var, value in self.constants.items()
        ]
        lines += map(str, self.instructions)
        lines += [f"{place} <- {var}" for place, var in self.writes.items()]
        return "\n".join([*lines, f"return {self.result!r}"])


def compacted(array: Array) -> Array:
    """An array of one repeated number as a broadcast, so that a program holds no large blanks."""
    if array.size < 2:
        return array
    first = array[(slice(1),) * array.ndim].copy()
    bits = f"u{array.itemsize}" if array.itemsize <= 8 else f"V{array.itemsize}"  # -0.0 is not 0.0
    is_even = (array.view(bits) == first.view(bits)).all()
    return np.broadcast_to(first, array.shape) if is_even else array
