from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_mini as am
from autograd_mini.core.context import Observer, current_observer, setting
from autograd_mini.core.dispatch import REGISTRY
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


class Applied(Observer):
    def __init__(self):
        self.ops = set()

    def applied(self, op, inputs, params, out):
        self.ops.add(op)


def test_every_op_and_every_numpy_function_has_a_row(monkeypatch):
    # Some answer questions about a tensor, and have their own test in test_numpy_code.py.
    expected = {key for key, value in REGISTRY.items() if "answer_without" not in repr(value)}
    ops, called = all_ops(), set()
    for key, function in REGISTRY.items():

        def spy(*args, key=key, function=function, **kwargs):
            called.add(key)
            return function(*args, **kwargs)

        spy.apply = lambda inputs, params, spy=spy: spy(*inputs, **params)  # as operators call it
        monkeypatch.setitem(REGISTRY, key, spy)

    with setting(current_observer, heard := Applied()):
        for row in ROWS.values():
            for arrays, options in examples(row.name):
                row.function(*map(am.Tensor, arrays), **options)
    assert ops - heard.ops == set()
    # Every binary ufunc gets its `outer` from one line, which one row covers.
    assert {key for key in expected - called if "'outer')" not in repr(key)} == set()
