"""Compiled against eager, over the op table and over random programs.

A function is recorded on some values and replayed on others, so a frozen value cannot pass.
"""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import autograd_mini as am
from tests.compiler.comparing import assert_same, check_pure, strict, warmed
from tests.ops import writing_programs
from tests.ops.programs import programs
from tests.ops.table import ROWS

pytestmark = strict
rng = np.random.default_rng(0)
LARGE = 2 * 4096 + 37  # elements: past a thread's share, and no multiple of a vector


def for_examples(strategy, check, count=2):
    """Each example builds kernels. Hypothesis starts with the most trivial one, so skip that."""
    examples, count = [], 1 + count * settings.default.max_examples // 20
    few = settings(max_examples=count, phases=[Phase.generate])
    few(given(strategy)(lambda example: examples.append(example)))()
    for example in examples[1:] or examples:
        check(example)


def other_values(x):
    """Of the same kind: near enough for any domain, and for labels and masks in another order."""
    if x.dtype.kind == "f":
        return np.add(x * rng.uniform(0.97, 0.99, x.shape), 0.003, out=np.empty_like(x))
    return np.roll(x, 1)


def with_gradients(row, options):
    def value_and_gradients(*inputs):
        leaves = [am.Tensor(x, requires_grad=x.dtype.kind == "f") for x in inputs]
        out = row.function(*leaves, **options)
        if out.requires_grad:
            out.backward(out.detach())
        return out.detach(), [leaf.grad for leaf in leaves]

    return value_and_gradients


def check_on_other_values(function, arrays, tolerance=None):
    step, others = warmed(function, *arrays), list(map(other_values, arrays))
    assert_same(step(*others), function(*others), tolerance)
    assert step.is_compiled


@pytest.mark.parametrize("name", ROWS)
def test_row(name):
    row = ROWS[name]

    def check(case):
        arrays, function = case[0], with_gradients(row, case[1])
        if not (row.value_sets_shape or row.value_sets_form):
            check_on_other_values(function, arrays)
            return
        step, calls = am.compile(function), [arrays] * 3 + [list(map(other_values, arrays))]
        with pytest.warns(am.CompileWarning):
            assert_same([step(*each) for each in calls], [function(*each) for each in calls])

    for_examples(row.cases, check)


def enlargements(arrays):
    """The same case with one axis of every array, or of the first, repeated many times."""
    times = LARGE // max(x.size for x in arrays) + 1
    yield [*arrays[:-1], np.repeat(arrays[-1][None], times, 0)]
    for axis in (0, -1):
        yield [np.repeat(np.atleast_1d(x), times, axis) for x in arrays]
        yield [np.repeat(np.atleast_1d(arrays[0]), times, axis), *arrays[1:]]
        yield [np.repeat(x, times, axis) if x.ndim and x.shape[axis] > 1 else x for x in arrays]
    yield [np.repeat(x[None], times, 0) for x in arrays]


@pytest.mark.parametrize("name", [name for name, row in ROWS.items() if row.scales])
@pytest.mark.parametrize("threads", [3], indirect=True)
def test_row_past_a_vector_and_a_threads_share(name, threads):
    row, done = ROWS[name], []

    def check(case):
        function = with_gradients(row, case[1])
        for arrays in enlargements(case[0]) if not done else ():
            arrays = [other_values(x) for x in arrays]
            try:
                function(*arrays)
            except (ValueError, IndexError, TypeError):  # the function takes no such shapes
                continue
            check_on_other_values(function, arrays, 1e-6)
            return done.append(arrays)

    for_examples(row.cases, check, 4)
    assert done


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_random_programs(dtype):
    def check(program):
        inputs = [x.astype(dtype) for x in program.inputs]
        tolerance = 1e-3 if dtype == np.float32 else 1e-9
        check_on_other_values(am.value_and_grad(program, (0, 1)), inputs, tolerance)

    for_examples(programs(), check, 6)


def two_derivatives(program):
    def along(*inputs):
        first, second = am.grad(program, (0, 1))(*inputs)
        return np.sum(np.sin(first) * second)

    def everything(*inputs):
        return (
            program(*inputs),
            am.value_and_grad(program, (0, 1))(*inputs),
            am.grad(along)(*inputs),
        )

    return everything


def check_writing(program):
    """As arrays, whose writes tracers have to follow, and as variables."""
    check_on_other_values(two_derivatives(program), program.inputs)


def test_random_programs_that_write():
    for_examples(writing_programs.programs(), check_writing, 12)


@pytest.mark.parametrize("step", writing_programs.STEPS)
def test_each_write(step):
    inputs = tuple(rng.normal(size=(2, 3, 3)))
    check_writing(
        writing_programs.Program(inputs, [("new = a.T", 0, 0), (step, 0, 2), (step, 1, 2)])
    )


@st.composite
def strided_sums(draw):
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 17, 40]), min_size=2, max_size=4))
    axes = draw(st.sets(st.integers(0, len(shape) - 1)))
    key = tuple(slice(None, None, draw(st.sampled_from([1, 1, 2, -1]))) for _ in shape)
    order = draw(st.permutations(range(len(shape))))
    return shape, order, key, tuple(axes), draw(st.sampled_from([np.sum, np.max, np.min]))


def test_reductions_of_views(threads):
    def check(case):
        shape, order, key, axes, reduce = case
        x = np.random.default_rng(0).standard_normal(shape)
        check_pure(
            am.value_and_grad(lambda a: (reduce(a.transpose(order)[key], axes) ** 2).sum()), x
        )

    for_examples(strided_sums(), check, 8)
