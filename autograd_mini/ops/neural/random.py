"""Seeded randomness.

Initial weights come from a NumPy generator. The numbers that a training step draws are a hash of
a counter, made of ordinary ops, so a compiled step draws the very same ones as an eager step.
"""

import math
import operator
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd_mini.core.arrays import Value
from autograd_mini.core.tensor import Tensor, as_tensor, wrap
from autograd_mini.ops.numpy_api.shapes import as_shape
from autograd_mini.tracing.batch import example_numbers

# The whole state of `rand`, as a checkpoint stores it: a count of draws, and a key.
state = wrap(np.frombuffer(os.urandom(8), np.uint32).copy())
_seeded: dict[str, Any] = {}


def manual_seed(seed: int) -> None:
    """Fix initial weights, dropout masks and augmentation."""
    _seeded["generator"] = np.random.default_rng(seed)
    state.assign(np.random.SeedSequence(seed).generate_state(2))


def generator() -> "np.random.Generator":
    """The NumPy generator behind the initializers."""
    if not _seeded:
        _seeded["generator"] = np.random.default_rng()
    return _seeded["generator"]  # type: ignore[no-any-return]


def scramble(bits: Value) -> Value:
    """MurmurHash3's finalizer: each input bit flips about half of the 32 output bits."""
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return bits ^ (bits >> 16)


def random_bits(size: Any) -> Value:
    """One draw: 32 fresh bits for each element."""
    shape = as_shape(size[0] if len(size) == 1 else size)
    draw, key = scramble(state[0]), state[1]
    for number in example_numbers():  # under vmap, each example has a key of its own
        key = scramble(key + scramble(number + 1))
    state.assign(state + np.array([1, 0], np.uint32))
    positions = np.arange(math.prod(shape), dtype=np.uint32).reshape(shape)
    return scramble(scramble(draw + positions) ^ scramble(draw ^ key))


def long_bits(size: Any) -> Value:
    return random_bits(size).astype(np.uint64) << 32 | random_bits(size)


def rand(*size: int | Sequence[int]) -> Tensor:
    """Fresh float32 numbers, uniform on [0, 1). Unlike `np.random`, this compiles."""
    return as_tensor((random_bits(size) >> 8).astype(np.float32) * 2.0**-24)


def randn(*size: int | Sequence[int]) -> Tensor:
    """Fresh float32 numbers from the standard normal distribution."""
    # Box and Muller's way. In float64, so that kernels and NumPy round to the same float32.
    radius = np.sqrt(-2 * np.log((random_bits(size) + 0.5) * 2.0**-32))
    angle = (random_bits(size) + 0.5) * (2 * math.pi * 2.0**-32)
    return as_tensor((radius * np.cos(angle)).astype(np.float32))


def randint(low: int, high: int, shape: int | Sequence[int] = ()) -> Tensor:
    """Fresh int64 numbers from `low` up to but not including `high`."""
    if np.ndim(high) or not low < high:
        raise ValueError(f"randint takes low, a greater high, and a shape; not {low} and {high}")
    low, high = operator.index(low), operator.index(high)
    return as_tensor((long_bits([shape]) % (high - low)).astype(np.int64) + low)


def randperm(n: int) -> Tensor:
    """The numbers from 0 to `n` - 1 in a fresh order."""
    return as_tensor(np.argsort(long_bits([operator.index(n)]), stable=True))


def dropout(x: ArrayLike, p: float = 0.5, training: bool = True) -> Tensor:
    """Zero each element with probability `p`, and scale the others to keep the mean."""
    if not 0 <= p <= 1:
        raise ValueError(f"the dropout probability must be from 0 to 1, not {p}")
    tensor = as_tensor(x)
    if not training or p == 0:
        return tensor
    keep = (rand(*tensor.shape) >= p).astype(np.result_type(tensor.dtype, 1.0))
    return keep * (1 / (1 - float(p)) if p < 1 else 0) * tensor
