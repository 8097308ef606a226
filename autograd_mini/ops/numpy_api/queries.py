"""Questions whose answers have no gradient, so that NumPy itself can give them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_mini.core.arrays import abstract
from autograd_mini.core.operators import REGISTRY
from autograd_mini.core.tensor import Tensor
from autograd_mini.core.trees import map_tree
from autograd_mini.ops.numpy_api.dispatch import plain

ABOUT_FORM = (
    np.shape,
    np.ndim,
    np.size,
    np.result_type,
    np.iscomplexobj,
    np.isrealobj,
    np.common_type,
    np.can_cast,
)
ABOUT_NUMBERS = (
    *(np.nonzero, np.argwhere, np.flatnonzero, np.searchsorted, np.count_nonzero),
    *(np.isin, np.allclose, np.isclose, np.array_equal, np.min_scalar_type),
    *(np.save, np.savez, np.savez_compressed, np.savetxt),
)


def form(item: Any) -> Any:
    return abstract(item) if isinstance(item, Tensor) else item


def answer(function: Any, show: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda *args, **options: function(*map_tree(show, args), **map_tree(show, options))


REGISTRY.update({function: answer(function, form) for function in ABOUT_FORM})
REGISTRY.update({function: answer(function, plain) for function in ABOUT_NUMBERS})
REGISTRY[np.shape], REGISTRY[np.ndim] = lambda a: a.shape, lambda a: a.ndim  # asked most often
