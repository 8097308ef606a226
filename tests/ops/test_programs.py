import numpy as np
import pytest
from hypothesis import given

import autograd_mini as am
from tests.ops.programs import STEPS, Program, programs


@given(programs(ties=True))
def test_two_derivatives_match_finite_differences(program):
    am.gradcheck(program, *program.inputs, order=2)


def derivatives(program, inputs, gradients, **library):
    """The value, the gradient, and the Hessian times the inputs."""
    value = program(*inputs, **library)
    first = gradients(value, inputs)
    along = sum((grad * x.detach()).sum() for grad, x in zip(first, inputs, strict=True))
    return [t.detach().numpy() for t in (value, *first, *gradients(along, inputs))]


def our_gradients(output, inputs):
    output.backward(create_graph=True)
    grads = [x.grad for x in inputs]
    for x in inputs:
        x.grad = None
    return grads


def assert_matches_pytorch(program):
    torch = pytest.importorskip("torch")
    ours = derivatives(program, [am.Tensor(x, True) for x in program.inputs], our_gradients)
    theirs = derivatives(
        program,
        [torch.tensor(x, requires_grad=True) for x in program.inputs],
        lambda output, inputs: torch.autograd.grad(output, inputs, create_graph=True),
        xp=torch,
        nn=torch.nn.functional,
    )
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-7, atol=1e-8 * np.abs(expected).max())


@given(programs())
def test_two_derivatives_match_pytorch(program):
    assert_matches_pytorch(program)


def test_each_step_matches_pytorch():
    inputs = tuple(np.random.default_rng(0).normal(size=(2, 3, 3)))
    for step in STEPS:
        assert_matches_pytorch(Program(inputs, [(step, 0, 1)]))
