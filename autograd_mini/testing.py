"""Hypothesis strategies and checks for property-testing an op. Our own tests use the same ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd_mini.check import gradcheck
from autograd_mini.core.arrays import Array
from autograd_mini.core.tensor import Tensor

try:
    from hypothesis import strategies as st
    from hypothesis.extra import numpy as hnp
except ImportError:
    raise ImportError("this needs Hypothesis: pip install 'autograd-mini[testing]'") from None

__all__ = ["arrays", "axes", "broadcastable", "check_op", "shapes"]

Shape = tuple[int, ...]


def shapes(min_dims: int = 0, max_dims: int = 3, max_side: int = 3) -> st.SearchStrategy[Shape]:
    """Small shapes, with 0-d and axes of size 1 among them."""
    return hnp.array_shapes(min_dims=min_dims, max_dims=max_dims, max_side=max_side)


def arrays(
    shape: Shape | st.SearchStrategy[Shape] | None = None,
    low: float = -2.0,
    high: float = 2.0,
    *,
    dtype: DTypeLike = np.float64,
    ties: bool = True,
    stream: int = 0,
) -> st.SearchStrategy[Array]:
    """Arrays with elements from `low` to `high`, in either memory order.

    With `ties`, some take their elements from five even steps, and so meet ties, zeros and kinks.
    Hypothesis likes to repeat a choice; strategies of different `stream`s still differ then.
    """

    def fill(shape: Shape, seed: int, kind: str) -> Array:
        random = np.random.default_rng([seed, stream])
        shares = random.integers(0, 5, shape) / 4 if kind == "ties" else random.random(shape)
        return np.array(low + (high - low) * shares, dtype, order="F" if kind == "F" else "C")

    chosen = shapes() if shape is None else st.just(shape) if isinstance(shape, tuple) else shape
    kinds = st.sampled_from(["C", "F", "ties"] if ties else ["C", "F"])
    return st.builds(fill, chosen, st.integers(0, 2**32 - 1), kinds)


def broadcastable(count: int = 2, **options: Any) -> st.SearchStrategy[tuple[Array, ...]]:
    """`count` arrays that broadcast against each other. The options are those of `arrays`."""
    together = hnp.mutually_broadcastable_shapes(num_shapes=count, max_dims=3, max_side=3)

    def fill(drawn: Any) -> st.SearchStrategy[tuple[Array, ...]]:
        numbered = enumerate(drawn.input_shapes)
        return st.tuples(*(arrays(shape, stream=n, **options) for n, shape in numbered))

    return together.flatmap(fill)


def axes(ndim: int) -> st.SearchStrategy[Any]:
    """Whatever a reduction takes as `axis`: None, one axis of either sign, or a tuple."""
    one = st.integers(-ndim, ndim - 1) if ndim else st.nothing()
    return st.none() | one | hnp.valid_tuple_axes(ndim)


def check_op(
    f: Callable[..., Any], *inputs: Any, reference: Callable[..., Any] | None = None, order: int = 2
) -> None:
    """Check that `f` matches `reference`, leaves its inputs alone, keeps float32, and has the
    right derivatives up to `order`."""
    given = [np.asarray(item) for item in inputs]
    for dtype, tolerance in ((np.float64, 1e-9), (np.float32, 1e-3)):
        kinds = {"f": np.dtype(dtype), "c": np.result_type(dtype, 1j)}
        values = [x.astype(kinds.get(x.dtype.kind, x.dtype)) for x in given]
        tensors = [Tensor(x, requires_grad=x.dtype.kind in kinds) for x in values]
        out = f(*tensors)
        if reference is not None:
            expected = np.asarray(reference(*values))
            assert out.shape == expected.shape, f"shape {out.shape}, not {expected.shape}"
            atol = tolerance * np.abs(expected).max(initial=1e-3, where=np.isfinite(expected))
            np.testing.assert_allclose(out.numpy(), expected, rtol=tolerance, atol=atol)
        assert out.dtype in kinds.values(), f"{np.dtype(dtype)} inputs gave {out.dtype}"
        if out.requires_grad:
            out.backward(np.full(out.shape, 0.75))
        for tensor, x in zip(tensors, values, strict=True):
            np.testing.assert_array_equal(tensor.numpy(), x, "an input was changed in place")
    gradcheck(f, *(x if x.dtype.kind in "fc" else Tensor(x) for x in given), order=order)
