"""The graph against backpropagation derived by hand, with samples as columns."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_mini as am
from autograd_mini import nn, optim

# The layer, its value from z, and its slope from z and that value.
ACTIVATIONS = {
    "sigmoid": (nn.Sigmoid, lambda z: 1 / (1 + np.exp(-z)), lambda z, h: h * (1 - h)),
    "relu": (nn.ReLU, lambda z: np.maximum(z, 0), lambda z, h: z > 0),
}


def problem(activation, widths, samples, seed):
    am.manual_seed(seed)
    layers = []
    for sizes in itertools.pairwise(widths):
        layers += [nn.Linear(*sizes, dtype=np.float64), ACTIVATIONS[activation][0]()]
    random = np.random.default_rng(seed)
    images, labels = (
        random.normal(size=(samples, widths[0])),
        random.integers(widths[-1], size=samples),
    )
    return nn.Sequential(*layers[:-1], nn.LogSoftmax()), images, labels


def by_hand(activation, weights, images, labels):
    """The mean loss, and its gradient for each of [W₁, b₁, W₂, b₂, ...]."""
    _, value, slope = ACTIVATIONS[activation]
    zs, hs = [], [images.T]
    for w, b in zip(weights[::2], weights[1::2], strict=True):
        zs.append(w @ hs[-1] + b[:, None])
        hs.append(value(zs[-1]))
    p = np.exp(zs[-1]) / np.exp(zs[-1]).sum(axis=0)
    y, m = np.eye(len(p))[labels].T, len(labels)
    delta, grads = p - y, []
    for layer in reversed(range(len(zs))):
        grads = [delta @ hs[layer].T / m, delta.sum(axis=1) / m, *grads]
        if layer:
            delta = (weights[2 * layer].T @ delta) * slope(zs[layer - 1], hs[layer])
    return -(y * np.log(p)).sum() / m, grads


PROBLEMS = st.tuples(
    st.lists(st.integers(1, 12), min_size=3, max_size=5), st.integers(1, 8), st.integers(0, 999)
)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@given(PROBLEMS, st.booleans())
def test_gradients_match_the_formulas(activation, sizes, one_hot):
    model, images, labels = problem(activation, *sizes)
    loss = am.nll_loss(model(images), np.eye(sizes[0][-1])[labels] if one_hot else labels)
    loss.backward()
    expected, grads = by_hand(activation, [p.numpy() for p in model.parameters()], images, labels)
    assert loss.item() == pytest.approx(expected, abs=1e-10)
    for parameter, grad in zip(model.parameters(), grads, strict=True):
        assert_allclose(parameter.grad.numpy(), grad, rtol=0, atol=1e-10, strict=True)


@given(st.sampled_from(list(ACTIVATIONS)), PROBLEMS)
def test_gradients_match_finite_differences(activation, sizes):
    model, images, labels = problem(activation, *sizes)
    report = am.gradcheck(lambda: am.nll_loss(model(images), labels))
    assert [row.name for row in report.rows] == [name for name, _ in model.named_parameters()]


def momentum_by_hand(w, g, state, step):
    state["v"] = g if step == 1 else 0.9 * state["v"] + 0.1 * g
    return w - 0.1 * state["v"]


def clipped_adam_by_hand(w, g, state, step):
    g = np.clip(g, -5, 5)
    state["m"] = 0.9 * state.get("m", 0) + 0.1 * g
    state["v"] = 0.999 * state.get("v", 0) + 0.001 * g * g
    mean, square = state["m"] / (1 - 0.9**step), state["v"] / (1 - 0.999**step)
    return w - 0.001 * mean / (np.sqrt(square) + 1e-8)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_training_run_follows_a_numpy_loop(activation):
    model, images, labels = problem(activation, [12, 8, 4], 60, seed=0)
    parameters, clips = model.parameters(), activation == "relu"
    if clips:
        images *= 100  # so that clipping has work to do
        optimizer, update = optim.Adam(parameters, lr=0.001), clipped_adam_by_hand
    else:
        optimizer, update = optim.SGD(parameters, 0.1, 0.9, dampening=0.9), momentum_by_hand
    weights, states, steepest = [p.numpy() for p in parameters], [{} for _ in parameters], 0
    random = np.random.default_rng(1)
    batches = [batch for _ in range(30) for batch in np.split(random.permutation(60), 4)]

    for step, batch in enumerate(batches, 1):
        optimizer.zero_grad()
        loss = am.nll_loss(model(images[batch]), labels[batch])
        loss.backward()
        if clips:
            optim.clip_grad_value(parameters, 5)
        optimizer.step()

        expected, grads = by_hand(activation, weights, images[batch], labels[batch])
        weights = [update(*each, step) for each in zip(weights, grads, states, strict=True)]
        steepest = max(steepest, np.abs(grads[0]).max())
        assert loss.item() == pytest.approx(expected, abs=1e-9)
        for parameter, weight in zip(parameters, weights, strict=True):
            assert np.abs(parameter.numpy() - weight).max() < 1e-10
    assert (steepest > 5) == clips


def test_the_jacobian_of_softmax_is_more_than_its_diagonal():
    logits = np.array([0.5, -1.0, 2.0])
    s = am.softmax(logits).numpy()
    assert_allclose(am.jacobian(am.softmax)(logits), np.diag(s) - np.outer(s, s), atol=1e-15)
    diagonal_only = am.Op(
        "softmax", lambda x: np.exp(x) / np.exp(x).sum(), lambda g, s, x: g * s * (1 - s)
    )
    with pytest.raises(am.GradcheckError, match="of softmax is wrong"):
        am.gradcheck(diagonal_only, logits)


def test_softmax_shifts_each_sample_by_its_own_maximum():
    logits = np.array([[1000.0, 1001.0], [-1000.0, -999.0]])
    expected = [[1 / (1 + np.e), np.e / (1 + np.e)]] * 2
    assert_allclose(am.softmax(logits).numpy(), expected)
    assert_allclose(am.log_softmax(logits).numpy(), np.log(expected))


@pytest.mark.parametrize("target", [np.arange(4), np.eye(10)[:4]])
def test_the_loss_is_averaged_over_samples_and_not_over_classes(target):
    assert am.cross_entropy(np.zeros((4, 10)), target).item() == pytest.approx(np.log(10))
