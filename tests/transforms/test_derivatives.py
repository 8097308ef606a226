import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import autograd_mini as am
from autograd_mini import nn


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


START = np.array([1.3, 0.7, 0.8, 1.9])
# Each takes a function of one number to its derivative.
DERIVATIVES = [
    am.grad,
    am.jacobian,
    lambda f: lambda x: am.value_and_grad(f)(x)[1],
    lambda f: lambda x: am.jvp(f, (x,), (1.0,))[1],
]


def test_any_nesting_gives_the_third_derivative():
    for a, b, c in itertools.product(DERIVATIVES, repeat=3):
        assert a(b(c(lambda x: np.sin(2 * x))))(0.3) == pytest.approx(-8 * np.cos(0.6))


@pytest.mark.parametrize("outer", DERIVATIVES)
@pytest.mark.parametrize("inner", DERIVATIVES)
def test_nested_derivatives_keep_their_variables_apart(outer, inner):
    assert outer(lambda x: inner(lambda y: x * y**2)(x))(3.0) == 12
    assert outer(lambda x: x * inner(lambda y: x + y)(1.0))(3.0) == 1
    assert outer(lambda x: inner(lambda y: x * x)(x) + x)(3.0) == 1


def test_arrays_give_arrays_and_tensors_give_tensors():
    value, slope = am.value_and_grad(rosenbrock)(START.astype(np.float32))
    assert (type(value), type(slope), slope.dtype) == (np.float32, np.ndarray, np.float32)
    slope[:] = 0  # it is the caller's own
    x = am.Tensor(START, True)
    am.grad(rosenbrock)(x).sum().backward()
    assert_allclose(x.grad.numpy(), optimize.rosen_hess(START).sum(0))
    with am.no_grad():
        assert_allclose(am.grad(rosenbrock)(x).numpy(), optimize.rosen_der(START))


def test_integers_lists_and_containers():
    assert am.grad(lambda x: x**2)(3) == 6
    assert am.grad(np.prod)([2, 3]).tolist() == [3, 2]
    slopes = am.grad(lambda p: p["a"] * p["b"][0] + p["b"][1])({"a": 2.0, "b": (3.0, 4.0)})
    assert slopes == {"a": 3, "b": (2, 1)}


def test_argnums_and_keywords():
    def f(a, b, unused, scale=1):
        return scale * a * b**2

    assert am.grad(f, (1, 0, -1))(2.0, 3.0, 1.0, scale=2) == (24, 18, 0)
    assert am.hessian(f, (0, 1))(2.0, 3.0, None) == ((0, 6), (6, 4))
    x = am.Tensor(2.0, True)
    assert [slope.item() for slope in am.grad(f, (0, 1))(x, x, None)] == [4, 8]


def test_jacobian_and_jvp_agree_on_shapes_and_values():
    matrix, x, v = np.arange(6.0).reshape(3, 2), np.ones((2, 4)), np.arange(8.0).reshape(2, 4)

    def f(x):
        return np.sin(matrix @ x)

    jacobian, (value, pushed) = am.jacobian(f)(x), am.jvp(f, (x,), (v,))
    assert jacobian.shape == (3, 4, 2, 4)
    assert_allclose(value, f(x))
    assert_allclose(pushed, np.cos(matrix @ x) * (matrix @ v))
    assert_allclose(np.tensordot(jacobian, v), pushed)


def test_a_transform_leaves_the_gradients_of_a_model_alone():
    model = nn.Linear(2, 1, dtype=float)
    slope = am.grad(lambda x: model(x).sum())
    with am.no_grad():
        np.testing.assert_array_equal(slope(np.ones(2)), model.weight.numpy()[0], strict=True)
        assert type(slope(np.ones(2))) is np.ndarray
    assert slope(np.ones(2)).requires_grad and model.weight.grad is None
    model.weight.requires_grad = model.bias.requires_grad = False
    assert type(slope(np.ones(2))) is np.ndarray


@pytest.mark.parametrize("derivative", [*DERIVATIVES, am.hessian])
def test_a_penalty_on_an_array_trains_the_weights(derivative):
    w = am.Tensor(3.0, True)
    derivative(lambda x: w * w * np.exp(x))(0.0).backward()
    assert w.grad.item() == 6


@pytest.mark.parametrize(
    ("f", "argument"),
    [
        (lambda model, p: model(START).sum(), nn.Module.parameters),
        (lambda model, p: model(START).sum(), nn.Module.state_dict),
        (lambda model, p: model(START).sum() + (p[0] ** 2).sum(), nn.Module.parameters),
        (lambda model, p: model.bias.sum(), lambda model: model.bias),
    ],
)
def test_a_function_that_goes_around_its_argument_is_refused(f, argument):
    model = nn.Linear(4, 1)
    with pytest.raises(ValueError, match=r"uses a weight itself.*pass the module"):
        am.grad(f, 1)(model, argument(model))


def test_a_leaf_may_be_both_an_argument_and_a_constant():
    x = am.Tensor(3.0, True)
    assert am.grad(lambda y: x * y**2)(x).item() == 18


def test_a_loss_on_an_input_gradient_trains_the_weights():
    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1))
    report = am.gradcheck(lambda x: am.hessian(lambda x: model(x).sum())(x), [0.3, -0.2])
    assert [row.name for row in report.rows][:2] == ["x", "0.weight"]


def hessian_product(x, v):
    return am.jvp(am.grad(rosenbrock), (x,), (v,))[1]


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("BFGS", {"jac": am.grad(rosenbrock)}),
        ("L-BFGS-B", {"fun": am.value_and_grad(rosenbrock), "jac": True}),
        ("trust-exact", {"jac": am.grad(rosenbrock), "hess": am.hessian(rosenbrock)}),
        ("Newton-CG", {"jac": am.grad(rosenbrock), "hessp": hessian_product}),
    ],
)
def test_scipy_minimizes_with_them(method, options):
    result = optimize.minimize(**{"fun": rosenbrock, **options}, x0=START, method=method, tol=1e-9)
    assert_allclose(result.x, 1, atol=1e-3)


def test_they_match_the_derivatives_that_scipy_has():
    assert_allclose(am.grad(rosenbrock)(START), optimize.rosen_der(START))
    assert_allclose(am.hessian(rosenbrock)(START), optimize.rosen_hess(START))
    assert_allclose(hessian_product(START, START), optimize.rosen_hess_prod(START, START))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: am.grad(np.sin)(START), r"needs a scalar.*\(4,\)"),
        (lambda: am.grad(np.sum, 1)(START), "argnums=1"),
        (lambda: am.jacobian(lambda x: [x[0], x[1]])(START), "np.stack"),
        (lambda: am.jvp(np.sin, START, START), "tuples"),
        (lambda: am.jvp(np.sin, (START,), (1.0,)), "shapes"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
