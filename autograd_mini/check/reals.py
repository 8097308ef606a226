"""A complex number is checked as two real ones."""

from typing import Any

import numpy as np

from autograd_mini.check.report import element
from autograd_mini.core.arrays import Array, Value
from autograd_mini.core.tensor import Tensor, array_of


def double(value: Value) -> np.dtype[Any]:
    return np.dtype(np.complex128 if np.iscomplexobj(value) else np.float64)


def as_reals(array: Array) -> Array:
    """Flat, with each imaginary part after its real one."""
    flat = np.ravel(array)
    return flat.view(flat.real.dtype)


def numbers_of(tensor: Tensor) -> Array:
    return as_reals(array_of(tensor))


def shaped_like(reals: Array, tensor: Tensor) -> Array:
    return reals.view(tensor.dtype).reshape(tensor.shape)


def name_of(name: str, tensor: Tensor, index: int) -> str:
    if tensor.dtype.kind != "c":
        return element(name, tensor.shape, index)
    return element(name, tensor.shape, index // 2) + (".real", ".imag")[index % 2]


def real_outputs(outputs: dict[str, Tensor]) -> dict[str, Tensor]:
    parts = (
        {f"{name}.real": x.real, f"{name}.imag": x.imag} if x.dtype.kind == "c" else {name: x}
        for name, x in outputs.items()
    )
    return {name: x for part in parts for name, x in part.items()}
