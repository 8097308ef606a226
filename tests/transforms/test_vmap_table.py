"""Every op and random programs, under vmap and in forward mode, against a loop and reverse mode."""

import itertools

import numpy as np
import pytest
from hypothesis import given

import autograd_mini as am
from tests.compiler.comparing import assert_same, strict, warmed
from tests.compiler.test_ops import for_examples, other_values
from tests.ops import writing_programs
from tests.ops.programs import programs
from tests.ops.table import ROWS

pytestmark = strict


def looped(f, axes):
    def loop(*inputs):
        pairs = list(zip(inputs, axes, strict=True))
        return np.stack([f(*(x if axis is None else x[n] for x, axis in pairs)) for n in range(3)])

    return loop


def value_and_gradients(f):
    def run(*arrays):
        leaves = [am.Tensor(x, requires_grad=x.dtype.kind in "fc") for x in arrays]
        out = f(*leaves)
        if out.requires_grad:
            out.backward(np.cos(out.detach()))
        return out.detach(), [np.zeros_like(x) if x.grad is None else x.grad for x in leaves]

    return run


def three(x):
    second = other_values(x)
    return np.stack([x, second, other_values(second)])


def check_against_a_loop(f, arrays, compiles=True):
    """With each choice of mapped inputs; and with the first, compiled too."""
    choices = [axes for axes in itertools.product([0, None], repeat=len(arrays)) if 0 in axes]
    for axes in choices[:7]:
        inputs = [x if axis is None else three(x) for x, axis in zip(arrays, axes, strict=True)]
        expected = value_and_gradients(looped(f, axes))
        assert_same(value_and_gradients(am.vmap(f, axes))(*inputs), expected(*inputs), 1e-6)
        if compiles and axes == choices[0]:
            step = warmed(value_and_gradients(am.vmap(f, axes)), *inputs)
            others = [np.ascontiguousarray(x[::-1]) for x in inputs]
            assert_same(step(*others), expected(*others), 1e-6)


@pytest.mark.parametrize("name", ROWS)
def test_row(name):
    row = ROWS[name]

    def check(case):
        arrays, options = case

        def f(*inputs):
            return row.function(*inputs, **options)

        if row.value_sets_shape:
            with pytest.raises(TypeError, match="mapped value"):
                am.vmap(f)(*map(three, arrays))
            return
        check_against_a_loop(f, arrays, compiles=not row.value_sets_form)
        if row.differentiable:
            check_derivatives(f, arrays)

    for_examples(row.cases, check)


def check_derivatives(f, arrays):
    """The rules are mapped too, and forward mode is their transpose."""
    floats = [n for n, x in enumerate(arrays) if x.dtype.kind in "fc"]
    tensors = list(map(am.Tensor, arrays))

    def of_floats(*inputs):
        given = dict(zip(floats, inputs, strict=True))
        return f(*(given.get(n, x) for n, x in enumerate(tensors)))

    slopes = am.grad(lambda *inputs: np.sum(np.sin(np.real(f(*inputs)))), floats)
    batches = [am.Tensor(three(x)) for x in arrays]
    each = [slopes(*(x[n] for x in batches)) for n in range(3)]
    assert_same(am.vmap(slopes)(*batches), tuple(map(np.stack, zip(*each, strict=True))), 1e-6)

    primals = [arrays[n] for n in floats]
    steps = [np.cos(7 * x) for x in primals]
    value, pushed = am.jvp(of_floats, primals, steps)
    seed = np.cos(3 * value)
    pulled = am.vjp(of_floats, *primals)[1](seed)
    total = sum(np.sum(a * b).real for a, b in zip(pulled, steps, strict=True))
    assert np.sum(seed * pushed).real == pytest.approx(total, rel=1e-6, abs=1e-9)


@given(programs() | writing_programs.programs(6))
def test_random_programs(program):
    check_against_a_loop(program, program.inputs, compiles=False)
    check_derivatives(program, program.inputs)


@pytest.mark.parametrize("kind", [programs, writing_programs.programs])
def test_random_programs_compiled(kind):
    for_examples(kind(), lambda program: check_against_a_loop(program, program.inputs), 4)


@pytest.mark.parametrize("step", writing_programs.STEPS)
def test_each_write(step):
    inputs = tuple(np.random.default_rng(0).normal(size=(2, 3, 3)))
    program = writing_programs.Program(inputs, [("new = a.T", 0, 0), (step, 0, 2)])
    check_against_a_loop(program, inputs, compiles=False)
    check_derivatives(program, inputs)
