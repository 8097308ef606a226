import numpy as np
import pytest

import autograd_mini as am


def test_an_op_in_three_lines_differentiates_to_any_order():
    power = am.Op("power", lambda x, n: x**n, lambda g, out, x, n: g * n * power(x, n=n - 1))
    third = am.grad(am.grad(am.grad(lambda x: power(x, n=4))))
    assert third(2.0) == 48
    assert power(np.array([2.0]), n=3).tolist() == [8]


def test_the_engine_sums_over_broadcast_axes_and_restores_the_dtype():
    mix = am.Op("mix", lambda x, y: x + 2 * y, lambda g, *_: g, lambda g, *_: 2 * g)
    x, y = am.Tensor(np.ones((2, 3)), True), am.Tensor([1], True, np.float32)
    mix(x, y).sum().backward()
    np.testing.assert_array_equal(y.grad.numpy(), np.float32([12]), strict=True)


def test_a_forward_cannot_write_into_its_input():
    def careless(x):
        x[x < 0] = 0
        return x

    x = am.Tensor([-1.0, 1.0], True)
    with pytest.raises(ValueError, match="careless must not write into its inputs"):
        am.Op("careless", careless, None)(x)
    assert x.tolist() == [-1, 1]


def test_a_rule_cannot_write_into_a_gradient_that_others_share():
    double = am.Op("double", lambda x: 2 * x, lambda g, out, x: np.multiply(g, 2, out=g))
    x = am.Tensor([1.0, 1.0], True)
    with pytest.raises(ValueError, match="read-only"):
        ((double(x) + x) * 3).sum().backward()


def test_a_forward_may_reuse_its_buffer():
    buffer = np.zeros(2)
    exp = am.Op("exp", lambda x: np.exp(x, out=buffer), lambda g, out, x: g * out)
    first = exp(am.Tensor([0.0, 0.0]))
    exp(am.Tensor([1.0, 1.0]))
    assert first.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("forward", "rules", "message"),
    [
        (np.sin, [], "mine got 1 inputs but has 0 rules"),
        (np.modf, [None], "mine must return one array, not tuple"),
        (lambda x: x.astype(str), [None], "mine gave <U"),
        (np.sin, [lambda g, out, x: None], "mine .* returned None"),
        (
            np.sin,
            [lambda g, out, x: np.ones(3)],
            r"mine .* shape \(3,\) for an input of shape \(2,\)",
        ),
    ],
)
def test_a_mistake_names_the_op(forward, rules, message):
    with pytest.raises((TypeError, ValueError), match=message):
        am.Op("mine", forward, *rules)(am.Tensor([1.0, 2.0], True)).sum().backward()


def test_a_setting_cannot_swallow_a_gradient():
    scale = am.Op("scale", lambda x, by: x * by, lambda g, out, x, by: g * by)
    x = am.Tensor(1.0, True)
    with pytest.raises(TypeError, match="by keyword"):
        scale(x, by=x)
