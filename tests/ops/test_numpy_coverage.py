"""Each of NumPy's public functions is supported, free of gradients, or refused with a remedy."""

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini.core.operators import REGISTRY
from autograd_mini.ops.numpy_api.refusals import REFUSED

X = np.array([[0.5, 2], [3, -1]])
OF_ONE_ARRAY = """signbit iscomplex isreal isneginf isposinf nanargmax nanargmin matrix_rank
array2string array_repr array_str diag_indices_from tril_indices_from triu_indices_from"""
# Arguments for those whose results are integers, booleans or text.
FREE_OF_GRADIENTS = {
    "argpartition": (X, 1), "digitize": (X, [0, 1]), "array_equiv": (X, X), "lexsort": (X,),
    "may_share_memory": (X, X.copy()), "shares_memory": (X, X.copy()), "einsum_path": ("ii", X),
    **dict.fromkeys(OF_ONE_ARRAY.split(), (X,)),
}  # fmt: skip
TAKE_NO_FLOATS = """bitwise_count gcd lcm isnat busday_count busday_offset datetime_as_string
is_busday ix_ packbits unpackbits ravel_multi_index unravel_index""".split()  # noqa: SIM905
# All that NumPy lets a tensor answer. The rest make arrays, or are no mathematics.
FUNCTIONS = {
    f"{module.__name__}.{name}": function
    for module in (np, np.linalg, np.fft)
    for name in module.__all__
    if type(function := getattr(module, name)) in (type(np.sum), np.ufunc)
}


def test_no_function_is_forgotten():
    known = {*FREE_OF_GRADIENTS, *TAKE_NO_FLOATS, *REFUSED}
    missing = {f.__name__ for f in FUNCTIONS.values() if f not in REGISTRY}
    assert missing == known
    assert len(FUNCTIONS) > 350


@pytest.mark.parametrize("name", FREE_OF_GRADIENTS)
def test_with_no_gradient_at_stake_it_is_numpys_result(name):
    function, given = getattr(np, name, None) or getattr(np.linalg, name), FREE_OF_GRADIENTS[name]
    tracked = am.Tensor(X, True)
    ours = function(*(tracked if item is X else item for item in given))
    np.testing.assert_equal(ours, function(*given))


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_function_and_a_remedy(name):
    function, x = getattr(np, name), am.Tensor([1.0, 2, 4], True)
    others = {"polyfit": (x, 1), "piecewise": ([x > 1], [1.0]), "ldexp": (1,)}.get(name)
    takes_two = name.endswith(("1d", "2d", "add", "sub", "mul", "div", "after"))
    given = (np.sum, x, 0) if name == "apply_over_axes" else (x, *(others or [x] * takes_two))
    with pytest.raises(TypeError) as caught:
        function(*given)
    assert name in str(caught.value)
    assert REFUSED[name] in str(caught.value)
    with am.no_grad():
        assert function(*given) is not None
