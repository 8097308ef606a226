"""Helpers that run one thing eagerly and compiled."""

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.core.trees import leaves

strict = pytest.mark.filterwarnings("error::autograd_mini.compiler.CompileWarning")


def assert_same(got, expected, tolerance=None):
    got, expected = leaves(got), leaves(expected)
    assert [type(item) for item in got] == [type(item) for item in expected]
    for a, b in zip(got, expected, strict=True):
        a, b = (x.numpy() if isinstance(x, am.Tensor) else np.asarray(x) for x in (a, b))
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        if a.dtype.kind != "f":
            np.testing.assert_array_equal(a, b)
            continue
        limit = tolerance or (3e-5 if a.dtype == np.float32 else 1e-10)
        scale = np.abs(b[np.isfinite(b)]).max(initial=1e-2)
        np.testing.assert_allclose(a, b, rtol=limit, atol=limit * scale)


def warmed(function, *args, **kwargs):
    """`function`, compiled and past its two recordings."""
    compiled = am.compile(function)
    for _ in range(3):
        compiled(*args, **kwargs)
    assert compiled.is_compiled
    return compiled


def check_pure(function, *args, tolerance=None):
    compiled = warmed(function, *args)
    assert_same(compiled(*args), function(*args), tolerance)
    return compiled


class Trainer:
    """A small network and its step. Two with the same arguments start out equal."""

    def __init__(self, compiled, dropout=0.0, zero_grad=True, layers=None):
        am.manual_seed(0)
        layers = layers() if layers else [nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 3)]
        self.model = nn.Sequential(*layers, *([nn.Dropout(dropout)] if dropout else []))
        self.optimizer = optim.Adam(self.model.parameters(), lr=0.01, eps=1e-3)
        self.zero_grad = zero_grad
        self.step = am.compile(self.eager_step) if compiled else self.eager_step

    def eager_step(self, x, labels):
        if self.zero_grad:
            self.optimizer.zero_grad()
        loss = am.cross_entropy(self.model(x), labels)
        loss.backward()
        optim.clip_grad_value(self.model.parameters(), 5.0)
        self.optimizer.step()
        return loss

    def state(self):
        grads = [None if p.grad is None else p.grad.numpy() for p in self.model.parameters()]
        return [self.model.state_dict(), self.optimizer.state_dict(), grads]


def batch(size=5, seed=0, shape=(4,), dtype=np.float32):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((size, *shape)).astype(dtype), rng.integers(0, 3, size)


def check_story(story, tolerance=None, **options):
    """`story(trainer)` must give, and leave behind, the same either way."""
    outcomes = []
    for compiled in (False, True):
        trainer = Trainer(compiled, **options)
        outcomes.append([story(trainer), trainer.state()])
    assert trainer.step.is_compiled
    assert_same(outcomes[1], outcomes[0], tolerance)
    return trainer


def train(trainer, steps=4, **options):
    return [trainer.step(*batch(seed=seed, **options)) for seed in range(steps)]
