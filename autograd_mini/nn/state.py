"""State dicts, for modules and optimizers alike."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from autograd_mini.core.tensor import Tensor
from autograd_mini.core.views import protect

SNAPSHOT = (
    "a state dict is a snapshot, so this write would change nothing else. Change a model's "
    "weights through its parameters() under `with am.no_grad():`, or write into a .copy() and "
    "pass that to load_state_dict"
)


def snapshot(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: protect(tensor.detach(), SNAPSHOT) for name, tensor in tensors.items()}


class Unmatched(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def load_tensors(
    targets: Mapping[str, Tensor], state: Mapping[str, ArrayLike], strict: bool = True
) -> Unmatched:
    """Assign each value to the tensor of its name. Any mismatch raises before the first one.

    A tensor that has several names needs a value under one of them.
    """
    values = {
        k: v.detach() if isinstance(v, Tensor) else Tensor(np.asanyarray(v))
        for k, v in state.items()
    }
    given = {id(target): key for key, target in targets.items() if key in values}
    missing = [key for key, target in targets.items() if id(target) not in given]
    unexpected = [key for key in values if key not in targets]
    faults = [f"{key!r} {targets[key].shape} is missing" for key in missing if strict]
    faults += [f"{key!r} {values[key].shape} is not expected" for key in unexpected if strict]
    for key, target in targets.items():
        if (value := values.get(key)) is None:
            continue
        if value.shape != target.shape:
            faults.append(f"{key!r} has shape {value.shape}, not {target.shape}")
        elif not np.can_cast(value.dtype, target.dtype, "same_kind"):
            faults.append(f"{key!r} is {value.dtype}, not {target.dtype}")
        elif (twin := given[id(target)]) != key and not np.array_equal(value, values[twin], True):
            faults.append(f"{key!r} and {twin!r} are one tied weight, but their values differ")
    if faults:
        raise ValueError("the state does not fit: " + "; ".join(faults))
    for key in given.values():
        targets[key].assign(values[key])
    return Unmatched(missing, unexpected)
