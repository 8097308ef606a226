"""A recorded call: primitive ops on numbered values, and where those come from and go to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from autograd_mini.core.dispatch import leaves
from autograd_mini.core.graph import Array
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor


@dataclass(frozen=True)
class Var:
    number: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __repr__(self) -> str:
        return f"v{self.number}"

    @property
    def declaration(self) -> str:
        return f"{self}: {self.dtype}{list(self.shape)}"


class Instruction(NamedTuple):
    out: Var
    op: Op
    inputs: tuple[Any, ...]  # Vars and Python numbers
    params: dict[str, Any]
    opaque: bool  # to be run through the op's forward

    def __str__(self) -> str:
        settings = (f"{key}={value!r}" for key, value in self.params.items())
        arguments = ", ".join([*map(repr, self.inputs), *settings])
        return f"{self.out.declaration} = {self.op.name}({arguments})"


@dataclass(frozen=True)
class Place:
    """Memory that outlives the call: an array argument, or a tensor's value or gradient."""

    holder: str  # a Python expression, such as `args[0]`, or a key of `Program.captured`
    part: Literal["array", "data", "grad"]

    def __str__(self) -> str:
        return self.holder + (".grad" if self.part == "grad" else "")


@dataclass(frozen=True)
class Result:
    """A returned value: one that the call computed, or a tensor that it only handed back."""

    source: Var | str
    bare: bool = False  # an array, not a tensor

    def __repr__(self) -> str:
        return str(self.source)


@dataclass
class Program:
    captured: dict[str, Tensor] = field(default_factory=dict)
    reads: dict[Place, Var] = field(default_factory=dict)
    strides: dict[Place, tuple[int, ...]] = field(default_factory=dict)  # as they were seen
    constants: dict[Var, Array] = field(default_factory=dict)
    instructions: list[Instruction] = field(default_factory=list)
    writes: dict[Place, Var | None] = field(default_factory=dict)
    result: Any = None  # what the call returned, with a Result for each tensor

    def result_vars(self) -> list[Var]:
        results = (item.source for item in leaves(self.result) if isinstance(item, Result))
        return [source for source in results if isinstance(source, Var)]

    def same_as(self, other: Program) -> bool:
        return all(
            equal(getattr(self, name), getattr(other, name))
            for name in ("captured", "reads", "constants", "instructions", "writes", "result")
        )

    def __str__(self) -> str:
        lines = [f"{var.declaration} = {place}" for place, var in self.reads.items()]
        lines += [
            f"{var.declaration} = {value.tolist() if value.size <= 8 else 'constant'}"
            for var, value in self.constants.items()
        ]
        lines += map(str, self.instructions)
        lines += [f"{place} <- {var}" for place, var in self.writes.items()]
        return "\n".join([*lines, f"return {self.result!r}"])


def equal(a: Any, b: Any) -> bool:
    """Equality that is exact about types and bits, and takes tensors by identity."""
    if a is b:
        return True
    if type(a) is not type(b) or isinstance(a, Tensor):
        return False
    if isinstance(a, np.ndarray | np.generic | float):
        a, b = np.asarray(a), np.asarray(b)
        return bool(a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes())
    if isinstance(a, dict):
        return equal(list(a.items()), list(b.items()))
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(equal, a, b))
    return bool(a == b)
