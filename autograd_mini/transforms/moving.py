"""Applies an op that moves elements, so that a loop of reads and writes costs no array a step."""

from typing import Any

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op, Update
from autograd_mini.core.tensor import Tensor, alias_of, array_of, wrap
from autograd_mini.core.views import Family, modify


def moved(op: Op, operands: list[Value], params: dict[str, Any]) -> Value:
    """`op(*operands)`. A write's target is changed in place, if only that list refers to it."""
    if isinstance(op, Update):
        is_bare = not any(isinstance(item, Tensor) for item in operands)
        target = operands.pop(1)
        target = target.copy("K") if isinstance(target, Tensor) else wrap(target)
        modify(target, op, *operands, **params)
        return array_of(target) if is_bare else target
    out, source = op(*operands, **params), operands[0]
    family = alias_of(source) if isinstance(source, Tensor) else None
    is_part = type(family) is Family and family.in_place and out.size < source.size
    return out.copy("K") if is_part else out  # or a node would hold on to all of that memory
