"""What the compiler does to save work: it must keep eager's results, and it must happen."""

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini.scipy.linalg import solve_triangular
from tests.compiler.comparing import assert_same, check_pure, strict, warmed

pytestmark = strict
rng = np.random.default_rng(0)


def test_a_repeated_product_is_computed_once():
    a = rng.standard_normal((4, 4))
    step = check_pure(lambda a: np.tanh(a @ a) + (a @ a) ** 2, a)
    assert step.source.count("product of") == 1


def test_equal_numbers_of_another_sign_or_type_are_no_repeats():
    def f(x, n):
        return np.copysign(1, x * 0.0) - np.copysign(1, x * -0.0), (n + 1) // 2 + (n + 1.0) / 2

    check_pure(f, rng.standard_normal(5), np.arange(5))


def test_equal_results_stay_apart():
    first, second = warmed(lambda x: (x + 1, x + 1), np.ones(3))(np.ones(3))
    first[0] = 7
    assert second[0] == 2


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("batch", "width"), [(1, 21), (19, 83), (9, 470)])
def test_a_recurrence_has_one_product_for_its_weight(batch, width, transposed, threads):
    def loss(weight, inputs):
        state = inputs[0]
        for x in inputs[1:]:
            state = np.tanh(x + state @ (weight.T if transposed else weight))
        return np.square(state).sum()

    weight, inputs = rng.standard_normal((width, width)), rng.standard_normal((11, batch, width))
    step = check_pure(am.value_and_grad(loss, (0, 1)), weight / width**0.5, inputs)
    assert f"x {batch} and {batch} x" not in step.source


def test_a_weight_that_changes_is_packed_again(threads):
    def f(x, weight):
        weight = weight * 1
        for row in range(9):
            x = x @ weight
            weight[row] *= 0.5
        return x

    check_pure(f, rng.standard_normal((12, 40)), rng.standard_normal((40, 40)) / 6)


@pytest.mark.parametrize("shape", [(100, 2), (37, 3), (5, 41, 4), (9000, 3)])
def test_short_rows(shape, threads):
    def f(x, bias):
        return (am.log_softmax(x + bias) * x.sum(-2, keepdims=True)).max(-2).sum()

    check_pure(am.value_and_grad(f, (0, 1)), rng.standard_normal(shape), rng.random(shape[-1]))


FACTORED = {
    "solve": lambda a, b: np.linalg.solve(a, b),
    "inv": lambda a, b: np.linalg.inv(a),
    "cholesky": lambda a, b: np.linalg.cholesky(a @ a.mT + np.eye(len(b), dtype=a.dtype)),
    "slogdet": lambda a, b: np.multiply(*np.linalg.slogdet(a)),
    "lower": lambda a, b: solve_triangular(a + 9 * np.eye(len(b), dtype=a.dtype), b, lower=True),
    "upper": lambda a, b: solve_triangular(a + 9 * np.eye(len(b), dtype=a.dtype), b),
}


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (19, 19), (48, 48), (1100, 3, 3), (2, 3, 9, 9)])
@pytest.mark.parametrize("name", FACTORED)
def test_small_matrices_are_factored_without_python(name, shape, threads):
    def draw():  # well conditioned, and with rows that need exchanging
        a = np.linalg.qr(rng.standard_normal(shape)).Q * rng.uniform(1, 2, shape[-1])
        return a, rng.standard_normal((shape[-1], 11))

    f = am.value_and_grad(lambda a, b: np.sin(FACTORED[name](a, b)).sum(), (0, 1))
    step, others = warmed(f, *draw()), draw()
    assert_same(step(*others), f(*others))
    assert step.is_compiled
    assert "NumPy forward" not in step.source


@pytest.mark.parametrize("f", [np.linalg.inv, np.linalg.cholesky, np.linalg.slogdet])
@pytest.mark.parametrize(
    "bad",
    [np.ones((3, 3)), np.arange(9.0).reshape(3, 3), -np.eye(3), np.diag([1, np.nan, 1]),
     np.diag([1, np.inf, 1]), np.diag([1e-200, 1, 1e200])],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_numpy_decides_on_a_bad_matrix(f, bad):
    step = warmed(lambda a: f(a), np.eye(3))
    try:
        expected = f(bad)
    except np.linalg.LinAlgError:
        with pytest.raises(np.linalg.LinAlgError):
            step(bad)
    else:
        np.testing.assert_allclose(step(bad), expected, 1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(131, 947, 219), (1001, 53, 100), (300, 64, 251)])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_skipping_zeros_changes_no_result(shape, order, dtype, threads):
    def draw(density):
        x = rng.standard_normal(shape[:2]) * (rng.random(shape[:2]) < density)
        return x.astype(dtype, order=order)

    weight = rng.standard_normal(shape[1:]).astype(dtype)
    skipping, dense = (warmed(lambda a, b: a @ b, draw(p), weight) for p in (0.05, 1))
    assert "survey" in skipping.source and "survey" not in dense.source
    for x in map(draw, (0, 0.05, 1)):
        assert skipping(x, weight).tobytes() == dense(x, weight).tobytes()
    x = draw(0.05)
    x[7, 9], weight[20, 3], weight[-1, -1] = np.nan, np.inf, np.nan
    assert_same(skipping(x, weight), x @ weight)
    assert skipping.is_compiled


@pytest.mark.parametrize("part", [np.s_[::-1, 3], np.s_[:, :7]], ids=["even", "uneven"])
def test_a_weights_gradient_is_right_however_its_sparse_inputs_are_spaced(part, threads):
    x, w = np.maximum(rng.standard_normal((150, 8, 90)) - 1, 0), rng.standard_normal((90, 128))
    check_pure(am.grad(lambda w, x: np.tanh(x[part] @ w).sum()), w, x)


def test_a_program_holds_one_element_of_a_filled_array():
    signs = np.array([0.0, -0.0] * 150)
    step = check_pure(
        lambda x: np.pad(x, 1, constant_values=2)[1:-1] * am.Tensor(signs[:, None]),
        np.ones((300, 300)),
    )
    assert all(
        x.size <= 300 or not any(x.strides) for x in step._latest().program.constants.values()
    )
    assert (np.signbit(step(np.ones((300, 300))).numpy()[:, 0]) == np.signbit(signs)).all()


def test_zeros_are_skipped_in_the_products_of_sequences_and_their_gradients(threads):
    x, w = np.maximum(rng.standard_normal((7, 40, 90)), 0), rng.standard_normal((90, 128))
    step = check_pure(am.value_and_grad(lambda w, x: np.tanh(x @ w).sum()), w, x)
    assert step.source.count("for zeros") == 2 * am.get_num_threads()


def test_products_that_skip_zeros_and_others_share_a_right_operand(threads):
    dense, weight = rng.standard_normal((2, 100, 200)), rng.standard_normal((200, 256))
    sparse = dense * (dense > 1)
    step = check_pure(
        lambda a, b, w: [a[0] @ w, b[0] @ w, a[1] @ w, b[1] @ w], dense, sparse, weight
    )
    assert "survey" in step.source
