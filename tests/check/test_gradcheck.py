"""gradcheck passes what is right, and leaves everything as it was."""

import random

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.ops.neural.random import state

X = np.random.default_rng(0).normal(size=5)
WIDE = np.random.default_rng(1).normal(size=(20, 10))


def names(report):
    return [row.name for row in report.rows]


def test_the_report():
    report = am.gradcheck(lambda x, w, label: (w[label] * x[0]).sum(), X, WIDE, 3, order=2)
    assert [row[:3] for row in report.rows] == [
        ("x", (5,), "every element"),
        ("w", (20, 10), "3 random projections"),
    ]
    assert all(0 <= row.error < 1e-6 for row in report.rows)
    assert "order 2" in str(report)
    assert "w      (20, 10)  3 random projections" in str(report)


@pytest.mark.parametrize("x", [0.0, 1e-7, -1e-7, 1e-12, 1e-30, 1e-310])
@pytest.mark.parametrize(
    "f",
    [am.relu, abs, np.sign, np.floor, lambda x: am.relu(x) + 1, lambda x: am.relu(x + 1 - 1) ** 2,
     lambda x: np.maximum(x + 1, 1), lambda x: np.where(x > 0, x, 3 * x), lambda x: abs(x) ** 2,
     lambda x: am.relu(x) - am.relu(-x), lambda x: np.linalg.norm(x * X)],
)  # fmt: skip
def test_no_false_alarm_at_or_near_a_kink(f, x):
    am.gradcheck(f, x, order=2)


@pytest.mark.parametrize("x", [np.zeros(3), np.ones(3), np.zeros(99), np.round(WIDE)])
@pytest.mark.parametrize(
    "f", [np.max, np.median, np.std, am.relu, lambda x: np.minimum(x, x.max())]
)
def test_no_false_alarm_at_ties(f, x):
    am.gradcheck(f, x)


@pytest.mark.parametrize("x", [X, WIDE], ids=["small", "large"])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: 1e-200 * np.sin(x).sum(),
        lambda x: 1e200 * np.sin(x).sum(),
        lambda x: 1e12 + np.sin(x).sum(),
        lambda x: (x + 1e13) - 1e13,
        lambda x: np.sin(1e6 * x),
        lambda x: np.sin(1e20 * x),
        lambda x: np.tanh(1e-9 * x) + 1,
        lambda x: np.exp(30 * x).sum(),
        lambda x: am.sigmoid(40 * x),
        lambda x: 1e6 * am.log_softmax(60 * x).max(),
        lambda x: am.softmax(x).sum(),
        lambda x: np.sin(x.astype(np.float32)),
        lambda x: np.where(x > 0, np.sqrt(x), 0),
        lambda x: am.log_softmax(np.where(x > 0.6, -np.inf, x)),
        lambda x: 0 * x,
    ],
)
def test_no_false_alarm_at_any_scale(f, x):
    am.gradcheck(f, x)


@pytest.mark.parametrize("size", [1e-100, 1e-9, 1e9, 1e100])
def test_steps_follow_the_size_of_the_input(size):
    (row,) = am.gradcheck(np.log, size * np.abs(X), order=2).rows
    assert row.method == "every element"


def test_a_transposed_float32_array():
    x = am.Tensor(WIDE[:3, :2], True, np.float32)
    for view in (x.numpy().T, x.T, am.Tensor(x.numpy().T, True)):
        assert am.gradcheck(lambda x: np.sum(x**2), view).rows[0].error < 1e-6


def test_containers_and_several_results():
    def f(p, scale):
        return {"a": p["w"] * scale, "rest": (np.sin(p["b"][0]), p["w"] > 0, None)}

    assert names(am.gradcheck(f, {"w": X, "b": [X]}, 2.0)) == ["p.w", "p.b.0", "scale"]


def test_a_tensor_passed_twice_or_also_captured_is_one_variable():
    w, constant = am.Tensor(X, True, name="w"), am.Tensor(X)
    assert names(am.gradcheck(lambda a, b, c: a * b * w * c.numpy(), w, w, constant)) == ["w"]


def test_a_captured_result_of_earlier_work_is_a_constant():
    w = am.Tensor(X, True, np.float32, name="w")
    earlier = w * 2
    assert names(am.gradcheck(lambda: earlier * w * w, order=2)) == ["w"]
    earlier.sum().backward()
    assert w.grad.tolist() == [2] * 5


def test_a_model_its_buffers_and_the_random_state_are_left_as_they_were():
    model = nn.Sequential(nn.Linear(10, 6), nn.BatchNorm1d(6), nn.Dropout(), nn.Linear(6, 3))
    model[3].bias.requires_grad = False
    x, labels = am.Tensor(WIDE, True, np.float32), np.arange(20) % 3
    model[0].weight.grad = np.ones((6, 10))
    tensors = [x, state, *(tensor for _, tensor in model.named_state())]
    before = [(tensor._array, tensor.grad) for tensor in tensors]
    expected = ["x", "0.weight", "0.bias", "1.weight", "1.bias", "3.weight"]

    assert names(am.gradcheck(model, x)) == expected
    with am.no_grad():
        assert (
            names(am.gradcheck(lambda x, y: am.cross_entropy(model(x), y), x, labels)) == expected
        )
    with pytest.raises(am.GradcheckError):
        am.gradcheck(lambda x: model(x) * x.detach().sum(), x)
    with pytest.raises(ZeroDivisionError):
        am.gradcheck(lambda x: (model(x).sum().backward(), 1 / 0), x)
    for tensor, (array, grad) in zip(tensors, before, strict=True):
        assert tensor._array is array
        assert tensor.grad is grad


def test_random_numbers_are_the_same_in_every_call():
    generator = np.random.default_rng(0)
    np.random.seed(0)
    am.gradcheck(lambda x: np.sin(x * np.random.randn(5) * random.random()), X, order=2)
    assert np.random.rand() == np.random.RandomState(0).rand()
    am.gradcheck(lambda x: np.sin(x * generator.random(5)), X)


def test_the_reference_model_takes_few_evaluations():
    model = nn.Sequential(nn.Linear(784, 128), nn.Sigmoid(), nn.Linear(128, 10), nn.LogSoftmax())
    images, calls = np.random.default_rng(0).random((16, 784), np.float32), []

    def loss():
        calls.append(None)
        return am.nll_loss(model(images), np.arange(16) % 10)

    assert sum(np.prod(row.shape) for row in am.gradcheck(loss).rows) == 101_770
    assert len(calls) < 200


@pytest.mark.parametrize("options", [{"order": 0}, {"order": 1.5}, {"rtol": 0}, {"rtol": np.nan}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        am.gradcheck(np.sin, X, **options)


def test_complex_inputs_and_outputs():
    z = np.array([1 + 2j, -0.5j], np.complex64)
    assert (
        am.gradcheck(lambda z: (np.fft.fft(z * z.conj()[::-1]), abs(z)), z, order=2).rows[0].error
        < 1e-6
    )
    conjugating = am.Op("square", np.square, lambda g, out, z: g * 2 * np.conj(z))
    with pytest.raises(am.GradcheckError, match=r"(?s)input 0 of square is wrong.*\]\.(real|imag)"):
        am.gradcheck(conjugating, z)


@pytest.mark.parametrize("rule", [lambda g, out, a, b: a @ g, lambda g, out, a, b: g])
def test_a_rule_that_raises_is_named(rule):
    product = am.Op("product", np.matmul, lambda g, out, a, b: g @ b.T, rule)
    with pytest.raises(am.GradcheckError, match=r"rule for input 1 of product \(.*test_gradcheck"):
        am.gradcheck(product, np.ones((2, 3)), np.ones((3, 4)))


class Counted(nn.Module):
    calls = 0

    def forward(self, x):
        Counted.calls += 1
        return np.tanh(x)


def deep(depth, *more):
    am.manual_seed(0)
    layers = [
        layer
        for _ in range(depth)
        for layer in (nn.Linear(4, 4, weight_init=nn.init.he_normal), Counted())
    ]
    return nn.Sequential(*layers[:3], *more, *layers[3:])


def test_the_work_grows_in_proportion_to_a_models_depth():
    for depth in (40, 120):
        Counted.calls = 0
        am.gradcheck(deep(depth), np.ones((2, 4)))
        assert Counted.calls / depth < 1000  # element by element, it is 40 times the depth


def test_a_small_leak_in_a_deep_model_is_found():
    class Leak(nn.Module):
        def __init__(self):
            self.shift = nn.Parameter(np.ones(4))

        def forward(self, x):
            return x + self.shift + self.shift.detach() * [0, 0, 1e-4, 0]

    with pytest.raises(am.GradcheckError, match=r"3\.shift is wrong"):
        am.gradcheck(deep(12, Leak()), np.ones((2, 4)))
