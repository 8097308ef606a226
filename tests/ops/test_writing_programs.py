import numpy as np
import pytest
from hypothesis import given, settings

import autograd_mini as am
from autograd_mini.core import backward, views
from autograd_mini.ops.numpy_api import indexing
from tests.ops.writing_programs import STEPS, VALUES, VIEWS, WRITES, Program, programs

INPUTS = tuple(np.random.default_rng(0).normal(size=(2, 3, 3)))


@pytest.fixture(params=["by copies", "in place"])
def way(request, monkeypatch):
    """Writes reuse memory only in large arrays, so the second way makes every array large."""
    if request.param == "in place":
        for module in (backward, views, indexing):
            monkeypatch.setattr(module, "LARGE", 0)


def assert_matches_numpy(program):
    expected = program(*program.inputs)
    value, grads = am.value_and_grad(program, (0, 1))(*program.inputs)
    assert value == pytest.approx(expected, rel=1e-12), program.steps
    assert program(*map(am.Tensor, program.inputs)).item() == pytest.approx(expected, rel=1e-12)
    return grads


def assert_derivatives_match_differences(program):
    """Against NumPy's own run of the program, and with no observer, which would stop the reuse."""
    x, step = np.array(program.inputs), 1e-5 * np.random.default_rng(1).normal(size=(2, 3, 3))

    def f(x):
        return program(*x)

    slope = np.vdot(am.grad(f)(x), step)
    assert slope == pytest.approx((f(x + step) - f(x - step)) / 2, rel=1e-4, abs=1e-11)
    curvature = am.grad(lambda x: (am.grad(f)(x) * step).sum())(x)
    measured = (am.grad(f)(x + step) - am.grad(f)(x - step)) / 2
    np.testing.assert_allclose(curvature, measured, rtol=1e-4, atol=1e-5 * abs(measured).max())


@settings(max_examples=settings().max_examples * 3)
@given(program=programs())
def test_random_programs(program, way):
    assert_matches_numpy(program)
    assert_derivatives_match_differences(program)


@given(programs(max_steps=5))
def test_gradcheck_agrees(program):
    am.gradcheck(program, *program.inputs, order=2)


@pytest.mark.parametrize("step", STEPS)
def test_each_step(step, way):
    program = Program(INPUTS, [("new = a.T", 0, 0), (step, 0, 2), (step, 1, 2)])
    assert_matches_numpy(program)
    assert_derivatives_match_differences(program)


@pytest.mark.parametrize("first", VIEWS + VALUES)
def test_each_write_through_two_steps(first):
    for number, second in enumerate(VIEWS):
        steps = [f"new = {first}", f"new = {second}", WRITES[number], WRITES[-1 - number]]
        backs = [(0, 1), (0, 1), (0, 3), (2, 3)]
        assert_matches_numpy(Program(INPUTS, [(s, *b) for s, b in zip(steps, backs, strict=True)]))
