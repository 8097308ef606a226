"""Masks, singular matrices, the tips of cones, tails, and long sums."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.core.sums import summed

rng = np.random.default_rng(0)
MASK = np.array([[0, 0], [-np.inf, -np.inf]])


@pytest.mark.parametrize("f", [am.softmax, am.log_softmax])
@pytest.mark.parametrize(
    "pick", [lambda p: p[0, 0], lambda p: np.where(MASK == 0, p, 0)[:, 0].sum()]
)
def test_a_row_that_is_all_masked_passes_nothing_on(f, pick):
    x, w = rng.normal(size=(2, 2, 2))
    by_x, by_w = am.grad(lambda x, w: pick(f(x @ w + MASK)), (0, 1))(x, w)
    assert_array_equal(by_x[1], 0)
    assert_allclose(by_w, am.grad(lambda w: f(x[:1] @ w)[0, 0])(w))


def test_softmax_of_a_row_that_is_all_masked_is_zero():
    assert am.softmax(MASK).tolist() == [[0.5, 0.5], [0, 0]]


def test_sums_of_only_impossible_terms():
    nothing = np.full(3, -np.inf)
    for f in (am.logsumexp, lambda x: np.logaddexp(x[0], x[1])):
        value, slope = am.value_and_grad(f)(nothing)
        assert (value, slope.tolist()) == (-np.inf, [0, 0, 0])


def test_the_hessian_of_a_chain_with_unreachable_states():
    allowed = np.where(np.eye(4) + np.eye(4, k=1), 0, -np.inf)

    def likelihood(scores, impossible=-np.inf):
        state = np.array([0, *[impossible] * 3])
        for _ in range(2):
            state = am.logsumexp(state[:, None] + np.maximum(allowed, impossible) + scores, axis=0)
        return am.logsumexp(state)

    scores = rng.normal(size=(4, 4))
    assert_allclose(
        am.hessian(likelihood)(scores), am.hessian(likelihood)(scores, -1e3), atol=1e-12
    )


def test_det_at_singular_matrices():
    near = np.arange(1, 10).reshape(3, 3) / 10
    assert am.hessian(np.linalg.det)(near)[0, 0, 1, 1] == pytest.approx(0.9, abs=1e-14)
    assert_allclose(am.grad(np.linalg.det)([[1.0, 2], [2, 4]]), [[4, -2], [-2, 1]], atol=1e-14)


@pytest.mark.parametrize("rank", [0, 1, 2, 3])
def test_det_has_the_derivatives_of_its_polynomial(rank):
    def triple(a):
        return a[0] @ np.cross(a[1], a[2])

    ours, theirs = np.linalg.det, triple
    a = rng.normal(size=(3, rank)) @ rng.normal(size=(rank, 3))
    for _ in range(3):
        ours, theirs = am.jacobian(ours), am.jacobian(theirs)
        assert_allclose(ours(a), theirs(a), atol=1e-12)


LENGTHS = [np.linalg.norm, np.std, lambda x: np.hypot(x[0], x[1]), lambda x: abs(x[0] + 1j * x[1])]


@pytest.mark.parametrize("length", LENGTHS)
def test_a_squared_length_at_zero_has_no_false_curvature(length):
    def f(x):
        return length(x) ** 2

    assert_array_equal(am.grad(f)(np.zeros(2)), 0)
    assert_array_equal(am.jvp(f, [np.zeros(2)], [np.ones(2)])[1], 0)
    assert np.isnan(am.hessian(f)(np.zeros(2))).any()
    assert np.isnan(am.grad(lambda x: am.grad(f)(x)[0])(np.zeros(2))).any()


def test_a_distance_that_is_always_zero_spoils_no_hessian():
    def by_norm(x):
        return np.sum(np.exp(-(np.linalg.norm(x[:, None] - x, axis=-1) ** 2)))

    def by_squares(x):
        return np.sum(np.exp(-np.sum((x[:, None] - x) ** 2, axis=-1)))

    x = rng.normal(size=(3, 2))
    assert_allclose(am.hessian(by_norm)(x), am.hessian(by_squares)(x))
    assert_allclose(
        am.grad(lambda x: am.grad(by_norm)(x)[0, 0])(x), am.hessian(by_squares)(x)[0, 0]
    )


def test_special_points():
    assert_allclose(am.grad(np.linalg.norm)([0.0, 1, 4], 0.5), [0, 3, 1.5])
    assert am.grad(np.arctan2, (0, 1))(0.0, 0.0) == (0, 0)
    assert am.grad(am.grad(np.sinc))(0.0) == pytest.approx(-(np.pi**2) / 3)


def test_no_gradient_goes_to_the_padding_of_a_pool():
    x = am.Tensor(np.full((1, 1, 2, 2), -np.inf), requires_grad=True)
    am.max_pool2d(x, 2, padding=1).backward(np.ones((1, 1, 2, 2)))
    assert_array_equal(x.grad.numpy(), 1)


def test_integers_do_not_overflow_in_averages():
    assert np.mean(am.Tensor(np.full(10, 17 * 10**17))).item() == pytest.approx(1.7e18)
    values, weights = am.Tensor([200, 100], dtype=np.uint8), np.array([3, 1], np.uint8)
    assert np.average(values, weights=weights).item() == 175
    assert np.var(values).item() == 2500


@pytest.mark.parametrize("run", [lambda f: f, am.compile])
def test_tails_in_float32(run):
    def tails(x):
        loss, slope = am.value_and_grad(am.cross_entropy)(x[None, :2] * [1, 0], np.array([0]))
        return am.grad(am.sigmoid)(x[1]), am.grad(np.tanh)(x[2]), loss, slope[0, 0]

    step = run(tails)
    for _ in range(4):
        found = step(np.array([20, 17.5, 10], np.float32))
        assert_allclose(found, [2.511e-8, 8.2446e-9, 2.0612e-9, -2.0612e-9], 1e-4)
    assert am.cross_entropy(np.float32([[20, 0]]), [0]).item() == pytest.approx(2.0612e-9, 1e-4, 0)


def test_long_float32_columns():
    x = np.full((2_000_000, 2), 0.1, np.float32)
    for columns in (x, x[::2]):
        assert_allclose(am.Tensor(x)[:: len(x) // len(columns)].mean(0).numpy(), 0.1, 1e-5)
    assert_allclose(am.grad(lambda b: np.sum((x + b) * x))(x[0]), 2e5, 1e-5)
    assert_array_equal(nn.BatchNorm1d(2)(np.full((1024, 2), 1000.1, np.float32)).numpy(), 0)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0), (2, 1, 0)])
def test_large_sums_in_every_layout(order):
    x = rng.normal(size=(333, 5, 7)).transpose(order)
    for axis in [(), (0,), (1,), (2,), (0, 1), (2, 0), (1, 2)]:
        for keepdims in (False, True):
            assert_allclose(
                summed(x, axis, keepdims), x.sum(axis, keepdims=keepdims), atol=1e-11, strict=True
            )


@pytest.mark.parametrize(
    "values",
    [
        np.linalg.eigvalsh,
        np.linalg.svdvals,
        np.linalg.eigvals,
        lambda a: np.linalg.eigh(a)[0],
        lambda a: np.linalg.svd(a)[1],
    ],
)
def test_a_loss_of_repeated_eigenvalues(values):
    slope = am.grad(lambda a: np.sum(values(a @ a.T).real ** 2))(np.eye(3))
    assert_allclose(slope, 4 * np.eye(3), atol=1e-12)


def test_one_eigenvector_has_its_gradient_while_others_repeat():
    am.gradcheck(lambda a: np.linalg.eigh(a).eigenvectors[:, -1] ** 2, np.diag([1.0, 1, 3]))


def test_a_loss_that_depends_on_an_arbitrary_basis_gets_nan():
    assert np.isnan(am.grad(lambda a: np.linalg.svd(a).Vh[-1, 0])(rng.normal(size=(2, 4)))).all()


def test_least_squares_of_less_than_full_rank():
    def solution(u):
        return np.linalg.lstsq(u @ np.ones((1, 2)), np.arange(3.0))

    u = rng.normal(size=(3, 1))
    assert solution(am.Tensor(u))[1].shape == (0,)
    am.gradcheck(lambda u: solution(u)[0], u, order=2)


def test_complex_gradients_follow_jax():
    assert am.grad(lambda z: abs(z) ** 2)(3 + 4j) == pytest.approx(6 - 8j)
    assert am.grad(lambda z: np.real(np.sin(z)))(1j) == pytest.approx(np.cos(1j))
    assert am.jvp(np.conj, [1 + 1j], [2j])[1] == -2j


def test_the_parts_of_a_complex_tensor_follow_it():
    z = am.Tensor([1 + 2j])
    parts = z.real, z.imag
    z *= 1j
    assert [part.item() for part in parts] == [-2, 1]
    with pytest.raises(ValueError, match="read-only"):
        z.real[0] = 0


@pytest.mark.parametrize("size", [35, 71])
def test_cholesky_of_a_matrix_that_is_inverted_by_halves(size):
    root = np.random.default_rng(0).standard_normal((2, size, size))
    a = root @ root.mT + size * np.eye(size)
    half_log_det = am.grad(lambda a: np.log(np.linalg.diagonal(np.linalg.cholesky(a))).sum())
    expected = np.tril(np.linalg.inv(a)) * (1 - np.eye(size) / 2)
    np.testing.assert_allclose(half_log_det(a), expected, atol=1e-14)


@pytest.mark.parametrize(
    ("kinked", "smooth"),
    [
        (lambda x: abs(x) ** 2, lambda x: x**2),
        (lambda x: abs(x) @ abs(x), lambda x: x @ x),
        (lambda x: np.cosh(abs(x)), np.cosh),
        (lambda x: np.exp(-np.square(abs(x) / x[1])), lambda x: np.exp(-np.square(x / x[1]))),
        (lambda x: np.log1p((abs(x[::-1]) ** 2).sum()), lambda x: np.log1p((x * x).sum())),
        (lambda x: (x / abs(x).max()) ** 2, lambda x: (x / x[1]) ** 2),
        (lambda x: (abs(x) * [0, 1, 0, 0]).sum() ** 2, lambda x: x[1] ** 2),
    ],
)
def test_a_function_that_is_smooth_around_abs_has_its_true_derivatives_at_zero(kinked, smooth):
    x = np.array([0.0, 2.0, 0.0, -1.0])

    def derivatives(function):
        def total(x):
            return function(x).sum()

        twice_back = am.grad(lambda x: am.grad(total)(x) @ np.arange(1.0, 5.0))
        compiled = am.compile(am.hessian(total))
        return [
            am.grad(total)(x),
            am.hessian(total)(x),
            twice_back(x),
            am.vmap(am.hessian(total))(np.stack([x + 0.5, x]))[1],
            [compiled(x + 0.5 * (call < 3)) for call in range(4)][-1],
        ]

    for found, expected in zip(derivatives(kinked), derivatives(smooth), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)
