"""Compiled against eager, over the op table and over random programs."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import autograd_mini as am
from tests.compiler.comparing import assert_same, check_pure, strict
from tests.ops.programs import programs
from tests.ops.table import ROWS

pytestmark = strict
# Each example builds kernels. Hypothesis starts with the most trivial one, so that is skipped.
few = settings(max_examples=1 + settings.default.max_examples // 20, phases=[Phase.generate])


def for_examples(strategy, check):
    examples = []
    few(given(strategy)(lambda example: examples.append(example)))()
    for example in examples[1:] or examples:
        check(example)


@pytest.mark.parametrize("name", ROWS)
def test_row(name):
    row = ROWS[name]

    def check(case):
        arrays, options = case

        def value_and_gradients(*inputs):
            leaves = [am.Tensor(x, requires_grad=x.dtype == np.float64) for x in inputs]
            out = row.function(*leaves, **options)
            if out.requires_grad:
                out.backward(out.detach())
            return out.detach(), [leaf.grad for leaf in leaves]

        if not row.value_sets_shape:
            check_pure(value_and_gradients, *arrays)
            return
        step = am.compile(value_and_gradients)
        with pytest.warns(am.CompileWarning):
            assert_same([step(*arrays) for _ in range(3)], [value_and_gradients(*arrays)] * 3)

    for_examples(row.cases, check)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_random_programs(dtype):
    def check(program):
        inputs = [x.astype(dtype) for x in program.inputs]
        tolerance = 1e-3 if dtype == np.float32 else 1e-9
        check_pure(am.value_and_grad(program, (0, 1)), *inputs, tolerance=tolerance)

    for_examples(programs(), check)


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

    for_examples(strided_sums(), check)
