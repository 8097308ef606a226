"""State dicts, for modules and optimizers alike."""

from collections.abc import Mapping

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


def load_tensors(targets: Mapping[str, Tensor], state: Mapping[str, ArrayLike]) -> None:
    """Assign each value to the tensor of its name. Any mismatch raises before the first one."""
    values = {k: v.detach() if isinstance(v, Tensor) else Tensor(v) for k, v in state.items()}
    faults = [f"{key!r} {targets[key].shape} is missing" for key in targets if key not in values]
    for key, value in values.items():
        if key not in targets:
            faults.append(f"{key!r} {value.shape} is not expected")
        elif value.shape != targets[key].shape:
            faults.append(f"{key!r} has shape {value.shape}, not {targets[key].shape}")
        elif not np.can_cast(value.dtype, targets[key].dtype, "same_kind"):
            faults.append(f"{key!r} is {value.dtype}, not {targets[key].dtype}")
    if faults:
        raise ValueError("the state does not fit: " + "; ".join(faults))
    for key, value in values.items():
        targets[key].assign(value)
