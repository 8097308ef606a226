"""`has_aux`, `vjp`, `gradients`, hooks, and modules as arguments."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_mini as am
from autograd_mini import nn
from tests.compiler.comparing import assert_same, strict, warmed

pytestmark = strict
X = np.array([[1.0, 2.0], [3.0, -1.0]])


def network():
    return nn.Sequential(nn.Linear(2, 3, dtype=float), nn.Tanh(), nn.Linear(3, 1, dtype=float))


def test_has_aux():
    def f(x):
        return np.sum(x**2), {"twice": 2 * x, "note": "text"}

    slope, aux = am.grad(f, has_aux=True)(X)
    (value, _), again = am.value_and_grad(f, has_aux=True)(X)
    assert_same([slope, again, aux["twice"], value], [2 * X] * 3 + [np.float64(15)])
    assert aux["note"] == "text"
    with pytest.raises(TypeError, match="must return a pair"):
        am.grad(np.sum, has_aux=True)(X)
    with pytest.raises(TypeError, match="has_aux=True"):
        am.grad(f)(X)


def test_an_aux_stays_in_the_graph_of_a_weight():
    weight = am.Tensor(3.0, True)
    am.grad(lambda x: (x * x, x * weight), has_aux=True)(2.0)[1].backward()
    assert weight.grad.item() == 2


def test_vjp():
    value, pull_back = am.vjp(lambda a, b: {"p": a * b, "s": a.sum()}, X, 2.0)
    assert_same(value, {"p": 2 * X, "s": np.float64(5)})
    for _ in range(2):
        assert_same(
            pull_back({"s": 1.0, "p": np.ones((2, 2))}), (np.full((2, 2), 3.0), np.float64(5))
        )
    with pytest.raises(ValueError, match="shapes"):
        pull_back({"s": 1.0, "p": 1.0})
    slope = am.grad(lambda v: am.vjp(np.sin, X)[1](v)[0].sum())(np.ones((2, 2)))
    assert_allclose(slope, np.cos(X))


def test_gradients_of_a_graph():
    x, unused = am.Tensor([1.0, 2.0], True), am.Tensor(1.0, True)
    h = x * x
    y = (h * x).sum()
    assert [g.tolist() for g in am.gradients(y, [h, x, unused])] == [[1, 2], [3, 12], 0]
    assert am.gradients(h, x, grad=[1, 0]).tolist() == [2, 0]
    assert x.grad is None
    am.gradients(y, {"x": x}, create_graph=True)["x"].sum().backward()
    assert x.grad.tolist() == [6, 12]
    with pytest.raises(RuntimeError, match="no graph"):
        am.gradients(y, am.Tensor(1.0))


def test_gradients_of_a_weight_that_has_changed_are_refused():
    w = am.Tensor(2.0, True)
    y = w * w
    w.assign(3.0)
    with pytest.raises(RuntimeError, match="changed after the forward pass"):
        am.gradients(y, w)


def test_a_hook_sees_and_may_replace_an_output():
    model, seen = network(), []
    plain = model(X).numpy()
    with model[1].register_forward_hook(lambda *call: seen.append(call)):
        am.gradients(model(X).sum(), seen[0][2])
    (module, (given,), out), zeroing = *seen, model[1].register_forward_hook(lambda m, i, o: o * 0)
    assert module is model[1] and np.array_equal(np.tanh(given), out)
    assert_allclose(copy.deepcopy(model)(X).numpy(), np.tile(model[2].bias.numpy(), (2, 1)))
    zeroing.remove()
    assert np.array_equal(model(X), plain) and len(seen) == 1 and "hook" not in repr(model)


def test_a_compiled_model_follows_its_hooks():
    model = network()
    with am.no_grad():
        step = warmed(model, X)
        with model[0].register_forward_hook(lambda module, inputs, out: out + 1):
            assert_same([step(X) for _ in range(3)], [model(X)] * 3)
        assert_same(step(X), model(X))


def loss(model, x):
    return np.sum(model(x) ** 2)


def test_a_module_has_a_dict_of_gradients():
    model = network()
    model[2].bias.requires_grad = False
    found, slope = am.grad(loss, (0, 1))(model, X)
    assert all(weight.grad is None for weight in model.parameters()) and slope.shape == X.shape
    loss(model, X).backward()
    assert_same(found, {n: w.grad for n, w in model.named_parameters() if w.requires_grad})
    assert am.jacobian(lambda m: m(X))(model)["0.weight"].shape == (2, 1, 3, 2)
    along = am.jvp(lambda m: loss(m, X), (model,), (dict(reversed(found.items())),))[1]
    assert along.item() == pytest.approx(sum((g * g).sum().item() for g in found.values()))
    assert am.hessian(loss)(model, X)["0.bias"]["2.weight"].shape == (3, 1, 3)


def test_a_modules_gradients_have_gradients():
    def sharpness(model):
        return sum(np.sum(g**2) for g in am.grad(loss)(model, X).values())

    model = network()
    am.gradcheck(lambda: sharpness(model))
    sharpness(model).backward()
    assert_same(am.grad(sharpness)(model), {n: w.grad for n, w in model.named_parameters()})


def test_gradcheck_finds_a_rule_that_is_wrong_in_forward_mode_only():
    def rule(grad, out, x):
        return 2 * (grad.detach() if isinstance(grad, am.Tensor) else grad)

    with pytest.raises(am.GradcheckError, match="forward mode is wrong for double"):
        am.gradcheck(lambda x: np.sin(am.Op("double", lambda x: 2 * x, rule)(x)), X)
