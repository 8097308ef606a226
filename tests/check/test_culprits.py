"""gradcheck fails what is wrong, and says where."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import given

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.testing import arrays, check_op
from tests.check.test_gradcheck import WIDE, X

SIZES = pytest.mark.parametrize("x", [X, WIDE], ids=["small", "large"])
cube = am.Op("cube", lambda x: x * x * x, lambda g, out, x: g * 3.03 * x * x)


def failure(f, *inputs, **options):
    with pytest.raises(am.GradcheckError) as caught:
        am.gradcheck(f, *inputs, **options)
    return str(caught.value)


def test_it_names_the_op_the_input_the_line_the_element_and_both_values():
    product = am.Op("product", np.multiply, lambda g, out, a, b: g * b, lambda g, out, a, b: g * b)

    def f(x):
        hidden = product(np.full(3, 2.0) + x[0], x)
        return np.tanh(hidden / 9).sum()

    assert failure(f, [1.0, 7.0, 2.0]).splitlines() == [
        "the rule for input 1 of product is wrong",
        f"  built at {__file__}:{f.__code__.co_firstlineno + 1}: "
        "hidden = product(np.full(3, 2.0) + x[0], x)",
        "  worst element: d output[1] / d input 1[1], at input 1[1] = 7",
        "  backward gives     7",
        "  finite differences 3",
    ]
    assert issubclass(am.GradcheckError, AssertionError)


@SIZES
@pytest.mark.parametrize(
    "f",
    [
        lambda x: 1e-200 * cube(x).sum(),
        lambda x: 1e200 * cube(x).sum(),
        lambda x: cube(1e-20 * x),
        lambda x: cube(1e20 * x),
        lambda x: (np.sin(x) + 1e-15 * cube(x)).sum(),
        lambda x: 1e20 + cube(x).sum(),
        lambda x: am.softmax(cube(x)).sum(),
        lambda x: am.dropout(cube(am.relu(x))),
        lambda x: np.where(x > 0, cube(np.sqrt(abs(x))), 0),
    ],
)
def test_one_percent_is_caught_at_any_scale(f, x):
    assert "input 0 of cube is wrong" in failure(f, x)


@pytest.mark.parametrize("size", [1e-12, 1e12])
def test_an_op_with_a_scale_of_its_own(size):
    op = am.Op("scaled", lambda x: size * np.sin(x), lambda g, out, x: g * size * 1.01 * np.cos(x))
    assert "scaled is wrong" in failure(op, X)


def test_one_wrong_element_among_many_is_found():
    x, slopes = np.random.default_rng(0).uniform(1, 2, (100, 100)), np.ones((100, 100))
    slopes[17, 42] = 1.01
    op = am.Op("almost", lambda x: x, lambda g, out, x: g * slopes)
    message = failure(lambda x: op(x).sum(), x)
    assert "d output[17, 42] / d input 0[17, 42]" in message
    assert re.search(r"gives +1.01\n +finite differences (1|0.99999+\d*|1.00000+\d*)$", message)


@pytest.mark.parametrize("size", [3, 300])
def test_a_rule_that_is_wrong_only_where_the_values_are_small(size):
    op = am.Op("exp", np.exp, lambda g, out, x: g * out * np.where(x < -20, 1.01, 1))
    assert "exp is wrong" in failure(op, np.linspace(-30, 30, size))


def test_a_rule_that_ignores_the_incoming_gradient():
    op = am.Op("careless", np.sin, lambda g, out, x: np.cos(x))
    assert "careless is wrong" in failure(lambda x: op(x).sum(), X)
    assert "careless is wrong" in failure(op, 0.5)


@SIZES
def test_a_kink_is_no_excuse(x):
    op = am.Op("ramp", lambda x: np.maximum(x, 0), lambda g, out, x: g * 1.01 * (x > 0))
    assert "ramp is wrong" in failure(op, np.zeros_like(x))
    assert "ramp is wrong" in failure(op, np.zeros(1))


def test_a_rule_that_is_wrong_only_at_zero():
    op = am.Op("product", np.prod, lambda g, out, x: g * out / np.where(x == 0, 1, x))
    assert "product is wrong" in failure(op, [0.0, 4.0, 5.0])


def test_a_branch_for_one_point():
    assert "x == 0" in failure(lambda x: np.where(x == 0, 1, np.expm1(x) / x), 0.0)


def under_no_grad(x):
    with am.no_grad():
        scale = np.exp(x)
    return x * scale


@SIZES
@pytest.mark.parametrize(
    ("f", "cut"),
    [
        (lambda x: x * np.sin(x.detach()), r"\.detach\(\).*x \* np.sin"),
        (lambda x: x * x.numpy(), r"\.numpy\(\) at .*x \* x.numpy"),
        (lambda x: x / x.max().item(), r"\.item\(\) at"),
        (lambda x: 1e-30 * x * x.detach(), "detach"),
        (lambda x: 1e9 + (x * x.detach()).sum(), "detach"),
        (lambda x: x.detach().sum(), "detach"),
        (under_no_grad, r"exp under no_grad\(\) at .*scale = np.exp"),
        (am.Op("mute", np.sin, None), "input 0 of mute, which has no rule"),
    ],
)
def test_a_cut_in_the_graph_is_named(f, cut, x):
    assert re.search(f"the graph is cut by .*{cut}", failure(f, x))


def test_a_harmless_detach_is_no_fault():
    am.gradcheck(lambda x: am.softmax(x - x.max().detach()), X, order=2)


def test_a_layer_that_is_cut_off_is_found_and_batch_norm_is_not_blamed():
    class Model(nn.Module):
        def __init__(self):
            self.first, self.norm = nn.Linear(10, 3), nn.BatchNorm1d(3)

        def forward(self, x):
            return self.norm(self.first(x).detach() * self.norm.weight)

    model = Model()
    message = failure(lambda: model(WIDE))
    assert "the gradient of first.weight is wrong" in message
    assert message.count("the graph is cut") == 1


def test_a_rule_that_is_right_only_to_first_order():
    def rule(g, out, x):
        return g * 2 * (x.detach() if isinstance(x, am.Tensor) else x)

    square = am.Op("square", np.square, rule)
    am.gradcheck(square, X)
    assert re.search(
        "(?s)at order 2.*in the rule for input 0 of square", failure(square, X, order=2)
    )


@pytest.mark.parametrize(
    ("f", "x", "message"),
    [
        (lambda x: np.log(x).sum() * 2, [1.0, -1.0], r"not finite: log made nan at \[1\]"),
        (np.exp, [1.0, 1000.0], "not finite: exp made inf"),
        (np.sin, [1.0, np.nan], "not finite: it comes from an input"),
        (lambda x: np.sqrt(x @ x), [0.0, 0.0], "gradient of x is not finite.* of sqrt made inf"),
        (lambda x: np.where(x > 0, cube(np.sqrt(x)), 0), [-1.0, 1.0], "of cube passed on a NaN"),
        (am.Op("void", np.sin, lambda g, out, x: g * np.nan), 1.0, "of void made nan"),
    ],
)
def test_nan_never_passes(f, x, message):
    assert re.search(message, failure(f, x))


@pytest.mark.parametrize(
    ("f", "inputs"),
    [
        (np.square, [np.arange(3)]),
        (np.square, [np.zeros(0)]),
        (lambda: am.Tensor(1.0, True) * 2, []),
        (lambda x: x > 0, [X]),
        (lambda x: None, [X]),
        (lambda x: x[:0], [X]),
        (lambda x: am.Tensor(1.0, True) * 2, [X]),
        (lambda x: x.sum().item(), [X]),
    ],
)
def test_it_cannot_pass_with_nothing_checked(f, inputs):
    assert re.search("nothing to check|no graph", failure(f, *inputs))


def test_a_function_that_does_not_repeat_itself_is_refused():
    calls = itertools.count(1)
    assert "another result on each call" in failure(lambda x: x * next(calls), X)


@given(arrays(low=0.5))
def test_check_op_fails_for_each_kind_of_fault(x):
    widen = am.Op("widen", lambda x: x.astype(float), lambda g, out, x: g)
    for f, reference in [(cube, None), (np.sin, np.cos), (widen, None), (np.sum, np.atleast_1d)]:
        with pytest.raises(AssertionError):
            check_op(f, x, reference=reference)
