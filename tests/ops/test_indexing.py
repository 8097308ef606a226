"""Indexing against NumPy, for every mix of basic, integer-array and boolean keys."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_mini as am
from autograd_mini.testing import shapes
from tests.ops.rows import integers, masks


@st.composite
def shapes_and_keys(draw):
    """Mostly keys that fit. The rest must fail as in NumPy."""
    shape = draw(shapes(0, 4))
    key, axis = [], 0
    while axis < len(shape):
        size = shape[axis]
        array = st.sampled_from([(), (1,), (2,), (2, 1), (0,)]).flatmap(
            lambda shape, size=size: integers(shape, -size, size - 1)
        )
        part = draw(
            st.one_of(
                st.slices(size), array, st.integers(-size, size), array.map(np.ndarray.tolist),
                masks(shape[axis : axis + 1]), masks(shape[axis : axis + 2]),
                st.sampled_from([None, ..., True, False, np.int8(0)]),
            )
        )  # fmt: skip
        key.append(part)
        if part is ...:
            axis = draw(st.integers(axis, len(shape)))
        elif isinstance(part, np.ndarray) and part.dtype == bool:
            axis += part.ndim
        elif part is not None and not isinstance(part, bool):
            axis += 1
    return shape, tuple(key[: len(key) - draw(st.integers(0, 1))])


@settings(max_examples=settings().max_examples * 10)
@given(shapes_and_keys(), st.booleans())
def test_values_and_gradients_match_numpy(shape_and_key, as_tensors):
    shape, key = shape_and_key
    positions = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    x = am.Tensor(positions, True, float)
    ours = tuple(am.Tensor(p) if as_tensors and isinstance(p, np.ndarray) else p for p in key)
    try:
        expected = np.asarray(positions[key])
    except IndexError:
        with pytest.raises(IndexError):
            x[ours]
        return
    picked = x[ours]
    np.testing.assert_array_equal(picked.numpy(), expected.astype(float), strict=True)
    weights = np.arange(1.0, expected.size + 1)
    picked.backward(weights.reshape(expected.shape))
    totals = np.bincount(expected.ravel(), weights, positions.size)
    np.testing.assert_array_equal(x.grad.numpy(), totals.reshape(shape))


@pytest.mark.parametrize(
    "key",
    [2, (0, 0, 0), [0, 2], [0.5], 1.0, "a", [True], (..., ...), ([0, 1], [0, 1, 2]), ([0], 0, 0),
     np.ones((3, 2), bool), (0, ..., ..., [0])],
    ids=repr,
)  # fmt: skip
def test_a_bad_key_is_an_index_error(key):
    with pytest.raises(IndexError):
        am.Tensor(np.ones((2, 3)), True)[key]


def test_an_index_changed_after_forward_does_not_change_the_gradient():
    x, index = am.Tensor([1.0, 2.0, 3.0], True), np.array([0, 0])
    total = x[index].sum()
    index[:] = 2
    total.backward()
    assert x.grad.tolist() == [2, 0, 0]
