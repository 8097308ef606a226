from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_mini as am
from autograd_mini.core.hooks import Observer, observing
from autograd_mini.core.operators import REGISTRY
from autograd_mini.core.tensor import SCALAR, alias_of, array_of
from autograd_mini.core.views import base_of
from autograd_mini.testing import check_op
from tests.ops.table import ROWS, all_ops, examples


@pytest.mark.parametrize("name", ROWS)
@settings(max_examples=settings().max_examples // 4)
@given(data=st.data())
def test_values_dtypes_and_two_derivatives(name, data):
    row = ROWS[name]
    arrays, options = data.draw(row.cases)
    function, reference = partial(row.function, **options), partial(row.reference, **options)
    if row.differentiable:
        check_op(function, *arrays, reference=reference)
    else:
        out = function(*(am.Tensor(x, requires_grad=x.dtype.kind == "f") for x in arrays))
        np.testing.assert_array_equal(out.numpy(), reference(*arrays), strict=True)
        assert not out.requires_grad


def memory_order(array):
    return [
        axis for axis in np.argsort(np.abs(array.strides), stable=True) if array.shape[axis] > 1
    ]


@pytest.mark.parametrize("name", [n for n, row in ROWS.items() if row.function is row.reference])
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_a_result_shares_memory_and_lies_in_it_as_numpys_does(name, data):
    """The memory order decides whether a reshape is a view, and so where a write to it lands."""
    arrays, options = data.draw(ROWS[name].cases)
    tensors = [am.Tensor(x) for x in arrays]
    ours, theirs = (ROWS[name].function(*xs, **options) for xs in (tensors, arrays))
    assert (alias_of(ours) is SCALAR) == isinstance(theirs, np.generic)
    if theirs.size and not isinstance(theirs, np.generic):
        shared = [np.shares_memory(theirs, x) for x in arrays]
        assert [base_of(ours) is tensor for tensor in tensors] == shared
        if not any(shared):
            assert memory_order(array_of(ours)) == memory_order(theirs)


class Applied(Observer):
    def __init__(self):
        self.ops = set()

    def applied(self, op, inputs, params, out):
        self.ops.add(op)


def test_every_op_and_every_numpy_function_has_a_row(monkeypatch):
    # Some answer questions about a tensor, and have their own test in test_numpy_code.py.
    expected = {key for key, value in REGISTRY.items() if "answer" not in repr(value)}
    expected -= {None, np.shape, np.ndim}
    ops, called = all_ops(), set()
    for key, function in REGISTRY.items():

        def spy(*args, key=key, function=function, **kwargs):
            called.add(key)
            return function(*args, **kwargs)

        spy.apply = lambda inputs, params, spy=spy: spy(*inputs, **params)  # as operators call it
        monkeypatch.setitem(REGISTRY, key, spy)

    with observing(heard := Applied()):
        for row in ROWS.values():
            for arrays, options in examples(row.name):
                out = row.function(*(am.Tensor(x, x.dtype.kind == "f") for x in arrays), **options)
                if out.requires_grad:
                    out.backward(out.detach(), create_graph=True)
    assert ops - heard.ops == set()
    assert expected - called == set()
