"""Tensors beside pandas, SciPy and other kinds of array."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose

import autograd_mini as am
from autograd_mini.scipy import special, stats
from tests.compiler.comparing import warmed

X = np.array([[1.0, 2], [3, 4]])


@pytest.mark.parametrize("other", [pd.Series([5.0, 7]), pd.DataFrame(X + 3)])
def test_pandas_counts_as_an_array(other):
    for f in (lambda a, t: a - t, lambda a, t: t / a, np.subtract, lambda a, t: t @ a):
        ours, theirs = (
            am.value_and_grad(lambda t, a=a, f=f: np.sum(f(a, t) ** 2))(X)
            for a in (other, other.to_numpy())
        )
        np.testing.assert_equal(ours, theirs)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_does_not_multiply_by_element():
    for product in (lambda m, t: m * t, lambda m, t: t * m):
        with pytest.raises(TypeError, match="write `@`"):
            product(np.matrix(X), am.Tensor(X))


def test_a_type_that_opts_out_of_ufuncs_gets_its_turn():
    class Unit:
        __array_ufunc__ = None

        def __rmul__(self, other):
            return "mine"

    assert am.Tensor(X) * Unit() == "mine"
    assert am.Tensor(X).__add__(Unit()) is NotImplemented


@pytest.mark.parametrize(
    "kind", ["csr_array", "csc_matrix", "coo_array", "dia_matrix", "lil_array"]
)
@pytest.mark.parametrize("shape", [(2,), (2, 2), (3, 2, 2)])
def test_a_sparse_matrix_multiplies_as_a_dense_one(kind, shape):
    x, matrix = (
        np.arange(np.prod(shape), dtype=float).reshape(shape),
        getattr(scipy.sparse, kind)(np.triu(X)),
    )
    for f in (lambda a, t: a @ t, lambda a, t: t @ a):
        ours, theirs = (
            am.value_and_grad(lambda t, a=a, f=f: np.sin(f(a, t)).sum())(x)
            for a in (matrix, np.triu(X))
        )
        assert_allclose(ours[0], theirs[0])
        assert_allclose(ours[1], theirs[1])


def test_star_with_a_sparse_matrix_means_what_it_does_in_scipy():
    assert_allclose((scipy.sparse.csr_matrix(X) * am.Tensor(X)).numpy(), X @ X)
    with pytest.raises(TypeError, match="toarray"):
        am.Tensor(X) * scipy.sparse.csr_array(X)


@pytest.mark.filterwarnings("error")
def test_a_compiled_function_sees_a_sparse_matrix_change():
    matrix, x = scipy.sparse.csr_array(X), am.Tensor(X)
    step = warmed(lambda x: (matrix @ x, am.grad(lambda w: np.sum(w @ matrix))(x)), x)
    matrix.data[0] = 10
    assert_allclose(step(x)[0], matrix.toarray() @ X)
    assert step.is_compiled
    matrix.data = matrix.data * 2
    assert_allclose(step(x)[1], [matrix.toarray().sum(1)] * 2)


def test_scipys_ufuncs_work_without_our_importing_scipy():
    code = """if True:
        import sys, numpy as np, autograd_mini as am
        assert "scipy" not in sys.modules
        from scipy.special import gammaln
        step = am.compile(lambda x: gammaln(x + 1))
        assert [step(np.ones(1))[0] for _ in range(3)] == [0, 0, 0] and step.is_compiled
        print(am.grad(gammaln)(1.0))"""
    printed = subprocess.check_output([sys.executable, "-W", "error", "-c", code], text=True)
    assert float(printed) == pytest.approx(-np.euler_gamma)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (
            scipy.stats.norm.logpdf,
            "scipy.stats.norm.logpdf .* Use autograd_mini.scipy.stats.norm.logpdf",
        ),
        (
            lambda t: scipy.stats.multivariate_normal.pdf(t, X[0]),
            "Use autograd_mini.scipy.stats.multivariate_normal.pdf",
        ),
        (scipy.stats.gamma(2).cdf, "Use autograd_mini.scipy.stats.gamma.cdf"),
        (
            scipy.special.logsumexp,
            "scipy.special.logsumexp .* Use autograd_mini.scipy.special.logsumexp",
        ),
        (lambda t: scipy.special.polygamma(1, t), "Use autograd_mini.scipy.special.polygamma"),
        (scipy.linalg.expm, "scipy.linalg.expm .* Use autograd_mini.scipy.linalg.expm"),
        (
            lambda t: scipy.linalg.solve_triangular(t, X),
            "Use autograd_mini.scipy.linalg.solve_triangular",
        ),
        (scipy.linalg.sqrtm, "scipy.linalg.sqrtm .*am.Op"),
        (scipy.stats.laplace.logpdf, "scipy.stats.laplace.logpdf .*am.Op"),
        (scipy.special.airy, "airy is not supported"),
        (lambda t: scipy.special.gammainc(t, 1.0).sum().backward(), "by its last argument only"),
    ],
)
def test_the_error_names_the_function_and_its_replacement(f, message):
    with pytest.raises(TypeError, match=message):
        f(am.Tensor(X, True))


@pytest.mark.parametrize(
    ("family", "shapes"),
    {"norm": [], "t": [3], "gamma": [2.5], "chi2": [3], "beta": [2, 1.5]}.items(),
)
@pytest.mark.parametrize("name", ["pdf", "logpdf", "cdf", "sf", "logcdf", "logsf"])
def test_distributions_outside_their_support_and_range(family, shapes, name):
    x, scale = np.array([-30, -1, 0.5, 0.7, 4, 30, np.nan]), np.array([[2.0], [-1]])
    ours, theirs = (
        getattr(getattr(m, family)(*shapes, scale=scale), name) for m in (stats, scipy.stats)
    )
    with np.errstate(all="ignore"):
        assert_allclose(ours(x), theirs(x), 1e-9, 1e-300, strict=True)
    slope = am.grad(lambda x: np.nan_to_num(ours(x)[0], neginf=0).sum())(x[:-1])
    assert np.isfinite(slope).all()


def test_poisson_between_and_below_the_counts():
    k, mu = np.array([-1, 0, 0.5, 3]), np.array([[0], [2.5]])
    for name in ("pmf", "logpmf", "cdf", "sf"):
        assert_allclose(
            getattr(stats.poisson, name)(k, mu), getattr(scipy.stats.poisson, name)(k, mu)
        )


def test_a_singular_normal_distribution():
    points, cov = np.array([[1.0, 1], [1, 2]]), np.ones((2, 2))
    ours, theirs = (
        m.multivariate_normal.logpdf(points, [0, 0], cov, True) for m in (stats, scipy.stats)
    )
    assert_allclose(ours, theirs)


def test_logsumexp_with_signs():
    options = {"b": [1, -2], "axis": 1, "return_sign": True}
    assert_allclose(special.logsumexp(X, **options), scipy.special.logsumexp(X, **options))
    assert special.logsumexp([am.Tensor(0.0), 0]).item() == pytest.approx(np.log(2))
