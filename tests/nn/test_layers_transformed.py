"""Each layer passes gradcheck, maps under vmap, and compiles."""

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.core.trees import leaves
from tests.compiler.comparing import assert_same, strict, warmed
from tests.nn.layers import LAYERS, SEQUENCE_LAYERS

pytestmark = strict
rng = np.random.default_rng(0)
CASES = [(code, "f(a)", [shape]) for code, shape in LAYERS] + SEQUENCE_LAYERS


@pytest.mark.parametrize(("code", "call", "shapes"), CASES)
def test_layer(code, call, shapes):
    am.manual_seed(0)
    layer = eval(code, vars(nn)).eval()
    run = eval(f"lambda f, {', '.join('abc'[: len(shapes)])}: {call}", {"np": np, "T": am.Tensor})

    def loss(layer, *inputs):
        return sum(np.sin(out).sum() for out in leaves(run(layer, *inputs)) if out is not None)

    def draw(*leading):
        if "Embedding" in code:
            return [rng.integers(2, 5, (*leading, *shapes[0]))]
        return [rng.standard_normal((*leading, *shape), np.float32) for shape in shapes]

    am.gradcheck(loss, layer, *draw())

    def gradients(*inputs):
        with am.no_grad():
            return am.value_and_grad(loss, (0,) if "Embedding" in code else (0, 1))(layer, *inputs)

    batches = draw(3)
    mapped = am.vmap(gradients)(*map(am.Tensor, batches))
    step = warmed(gradients, *draw())
    for number in range(3):
        inputs = [batch[number] for batch in batches]
        expected = leaves(gradients(*inputs))
        assert_same([x[number] for x in leaves(mapped)], expected, 1e-4)
        assert_same(leaves(step(*inputs)), expected, 1e-4)
    assert step.is_compiled


@pytest.mark.parametrize(
    "draw",
    [lambda: am.randn(50, 41), lambda: am.randint(-3, 10**12, (7, 300)), lambda: am.randperm(999)],
)
def test_noise_compiles_to_eagers_numbers(draw):
    def five(f):
        am.manual_seed(1)
        return [f().tolist() for _ in range(5)]

    step = am.compile(draw)
    assert five(step) == five(draw)
    assert step.is_compiled and five(draw)[0] != five(draw)[1]


def test_noise_has_its_distribution():
    am.manual_seed(0)
    normal, dice = am.randn(200_000).numpy(), am.randint(1, 7, 60_000).numpy()
    assert normal.dtype == np.float32
    np.testing.assert_allclose([np.mean(normal**k) for k in (1, 2, 3, 4)], [0, 1, 0, 3], atol=0.05)
    np.testing.assert_allclose(np.bincount(dice), [0, *[10_000] * 6], rtol=0.04)
    assert sorted(am.randperm(100).tolist()) == list(range(100))
