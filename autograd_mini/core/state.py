"""Loading named values into named tensors, for modules and optimizers alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from autograd_mini.core.tensor import Tensor


def load_tensors(targets: Mapping[str, Tensor], state: Mapping[str, Any]) -> None:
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
