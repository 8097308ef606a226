from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_mini as am
from autograd_mini.testing import check_op
from tests.ops.table import ROWS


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
