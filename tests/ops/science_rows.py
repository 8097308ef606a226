"""Rows for linear algebra, signals and SciPy."""

import functools
import operator

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.special
import scipy.stats
from hypothesis import strategies as st

import autograd_mini as am
from autograd_mini.scipy import linalg, special, stats
from autograd_mini.testing import arrays
from tests.ops.rows import (
    ANY,
    BOTH,
    DEFINITE,
    MATRICES,
    POSITIVE,
    REDUCED,
    REGULAR,
    along,
    as_reals,
    complex_rows,
    flat_rows,
    given,
    integers,
    numpy_rows,
    pairs,
    row,
    together,
    twisted,
)

# Linear algebra
PRODUCTS = [[(2, 3), (3, 2)], [(3,), (3,)], [(2, 3), (3,)], [(3,), (3, 2)], [(2, 2, 3), (3, 2)]]
PRODUCTS += [[(2, 3), (2, 3, 1)], [(2, 1, 1, 2), (2, 2, 2)], [(2,), (2, 2, 3)], [(2, 1, 3), (3,)]]
numpy_rows("matmul", pairs(*PRODUCTS))
numpy_rows("dot", pairs(*PRODUCTS, [(), (2,)]))
numpy_rows("inner", pairs([(3,), (3,)], [(2, 3), (1, 3)], [(), (2,)]))
numpy_rows("outer", pairs([(2,), (3,)], [(2, 2), ()]))
numpy_rows("tensordot", given((2, 3, 2), (2, 3), axes=[1, ([1, 0], [1, 0]), ([-1, 1], [0, 1])]))
EINSUMS = {
    "ij,jk->ik": [(2, 3), (3, 2)], "ij,kj": [(2, 3), (2, 3)], "ii": [(3, 3)],
    "...i,...i->...": [(2, 1, 2), (3, 2)], "i,j,j->": [(2,), (3,), (3,)], ",i": [(), (2,)],
    "bij,bjk->kbi": [(2, 1, 2), (2, 2, 2)], "ij,ij->j": [(1, 3), (2, 3)],
    "iij->ji": [(2, 2, 3)],
}  # fmt: skip
row(
    "einsum",
    st.one_of([given(*operands, spec=[spec]) for spec, operands in EINSUMS.items()]),
    lambda *operands, spec: np.einsum(spec, *operands),
)
numpy_rows("vdot cross subtract.outer", pairs([(3,), (3,)], [(2, 3), (2, 3)]))
numpy_rows("linalg.inv linalg.det", given(REGULAR))
numpy_rows("linalg.cholesky", given(DEFINITE, upper=BOTH))
numpy_rows(
    "linalg.solve",
    REGULAR.flatmap(lambda a: pairs([st.just(a), a.shape[-1:]], [st.just(a), (a.shape[-1], 2)])),
)
row("linalg.slogdet", given(REGULAR), lambda a: operator.mul(*np.linalg.slogdet(a)))
numpy_rows(
    "linalg.norm",
    given((2, 3), ord=[None, 1, 2, 3, np.inf, -np.inf], axis=[0, -1], keepdims=BOTH)
    | given((2, 3), ord=[None, "fro", 1, -1, np.inf], axis=[None, (1, 0)], keepdims=BOTH),
)

numpy_rows("kron", pairs([(2, 2), (2, 3)], [(2,), (1, 2)], [(), (2,)]))
numpy_rows("vecdot linalg.vecdot", given((2, 3), (1, 3), axis=[-1, 1]) | given((2, 3), (3,)))
numpy_rows("matvec" * hasattr(np, "matvec"), given((2, 2, 3), (3,)))
if hasattr(np, "minmax"):
    row("minmax", given((3, 4), axis=[None, 1]), lambda x, axis: np.stack(np.minmax(x, axis)))
if hasattr(np, "top_k"):
    TOPS = given(((3, 4)), axis=[0, -1], mode=["largest", "smallest"])
    row("top_k", TOPS, lambda x, **options: np.top_k(x, 2, **options)[0])
numpy_rows("vecmat" * hasattr(np, "vecmat"), given((2,), (2, 2, 3)))
numpy_rows("linalg.matmul linalg.tensordot linalg.cross", given((3, 3), (3, 3)))
numpy_rows("linalg.outer", given((2,), (3,)))
numpy_rows("linalg.matrix_transpose linalg.diagonal linalg.trace", given((2, 2, 3)))
row(
    "einsum by lists",
    given((2, 3), (3, 2)),
    lambda a, b: np.einsum(a, [..., 0], b, [0, 30], [30, ...]),
)
row("linalg.multi_dot", given((2,), (2, 3), (3, 2)), lambda *factors: np.linalg.multi_dot(factors))
numpy_rows("linalg.matrix_power", given(REGULAR, n=[1, 2, 5, -2]))
row(
    "linalg.tensorinv and tensorsolve",
    given((2, 2, 4), (2, 2)),
    lambda a, b: (
        np.linalg.tensorinv(a := a / 4 + 3 * np.eye(4, dtype=a.dtype).reshape(2, 2, 4))[:, 0, 1]
        * np.linalg.tensorsolve(a, b)
    ),
)
row("det of any matrix", given(MATRICES), np.linalg.det)
complex_rows("linalg.inv linalg.det linalg.slogdet", given(REGULAR))
complex_rows("matmul vdot vecdot", given((3, 3), (3, 3)))
complex_rows("linalg.norm", given((2, 3), ord=[None, 1, 3], axis=[1]))
row(
    "cholesky of complex numbers",
    given(DEFINITE, upper=BOTH),
    lambda a, upper: as_reals(np.linalg.cholesky(twisted(a), upper=upper)),
)


def apart(*shape):
    """Matrices whose eigenvalues and singular values are distinct."""
    diagonal = np.eye(*shape[-2:]) * np.array([6, 3, 10, 15])[: shape[-1]]
    return arrays(shape, -0.6, 0.6, ties=False).map(lambda a: a + diagonal)


SQUARE, OBLONG = apart(3, 3) | apart(2, 2, 2), apart(3, 2) | apart(2, 4) | apart(2, 3, 2)
SPIRAL = apart(3, 3).map(lambda a: a + np.array([[0, 5, 0], [-5, 0, 0], [0, 0, 0]]))
numpy_rows("linalg.svdvals linalg.pinv", given(SQUARE | OBLONG))
row("pinv that cuts", given(apart(4, 3)), lambda a: np.linalg.pinv(a, 0.45))
numpy_rows("linalg.eigvalsh", given(SQUARE, UPLO=["L", "U"]))
numpy_rows("linalg.cond", given(SQUARE, p=[None, -2, 1, "fro"]))
numpy_rows("linalg.matrix_norm", given(SQUARE | OBLONG, ord=[2, -2, "nuc", "fro"], keepdims=BOTH))
numpy_rows("linalg.vector_norm", given(arrays((2, 3), 0.5, 2), ord=[0, 0.5, -1, 3], axis=[None, 0]))
for rows in (flat_rows, complex_rows):
    rows("linalg.eigh", given(SQUARE, UPLO=["L", "U"]))
    rows("linalg.svd", given(SQUARE) | given(OBLONG, full_matrices=[False]))
    rows("linalg.qr", given(SQUARE | OBLONG, mode=["reduced", "r"]))
complex_rows("linalg.pinv", given(OBLONG))
complex_rows("linalg.eig linalg.eigvals", given(SQUARE))
for name, f in {"eig": np.linalg.eig, "eigvals": lambda a: [np.linalg.eigvals(a)]}.items():
    row(
        f"linalg.{name}",
        given(SQUARE | SPIRAL),
        lambda a, f=f: as_reals([x + 0j for x in f(a)]),
        value_sets_form=np.linalg.eigvals(np.eye(1)).dtype.kind == "f",  # newer NumPy: complex
    )
flat_rows("linalg.lstsq", pairs([apart(3, 2), (3,)], [apart(4, 2), (4, 2)]), value_sets_form=True)
flat_rows("linalg.lstsq", given(apart(2, 3), (2,)), label=" with too few equations")


def null_space(a):
    basis = np.linalg.svd(a).Vh[2:]
    rest = np.linalg.qr(a.T, "complete").Q[:, 2:]
    return basis.T @ basis + np.sin(rest @ rest.T)


row("the rest of a basis", given(apart(2, 4) | apart(2, 3)), null_space)
row("a null vector", given(apart(2, 3)), lambda a: np.linalg.svd(a).Vh[-1])

# Signals
NORMS = [None, "ortho", "forward"]
ALONG, OVER = {"n": [None, 2, 5], "axis": [0, -1]}, {"s": [None, (2, 5)], "axes": [(0, 1), (-1, 0)]}
flat_rows("fft.fft fft.rfft fft.ihfft", given((3, 4), norm=NORMS, **ALONG))
complex_rows("fft.fft fft.ifft fft.irfft fft.hfft", given((3, 4), norm=NORMS, **ALONG))
flat_rows("fft.rfft2 fft.rfftn", given((3, 4), norm=NORMS, **OVER))
complex_rows("fft.fft2 fft.ifft2 fft.fftn fft.ifftn fft.irfft2 fft.irfftn", given((3, 4), **OVER))
numpy_rows("fft.fftshift fft.ifftshift", given((3, 4), axes=[None, 0, (-1,)]))
SIGNALS = pairs(
    [(5,), (2,)], [(2,), (5,)], [(3,), (3,)], [(4,), (5,)], mode=["full", "same", "valid"]
)
numpy_rows("convolve correlate", SIGNALS)
complex_rows("convolve correlate", SIGNALS)
KNOTS = arrays((4,), -0.3, 0.3, ties=False).map(lambda x: x + np.arange(4) - 1.5)
flat_rows("interp", given((5,), KNOTS, (4,), left=[None, 1.0], period=[None, 5.0]))
flat_rows(
    "gradient",
    pairs([(3, 4)], [(3, 4), arrays((), 1, 2)], edge_order=[1, 2])
    | given((3, 4), KNOTS, axis=[1], edge_order=[1, 2]),
)
numpy_rows("unwrap", given(arrays((2, 4), -9, 9, ties=False), axis=[0, -1]))
numpy_rows("ediff1d", pairs([(2, 3)], [(3,), (2,), ()]))
row("diff with ends", given((2, 3), (2, 1)), lambda x, y: np.diff(x, 2, prepend=y, append=y[0, 0]))

# SciPy
SPARSE = scipy.sparse.csr_array(np.array([[1, 0, 2], [0, 0, -3]], np.float32))
row("sparse matrix", pairs([(3,)], [(3, 2)]), lambda x: (SPARSE @ x).T @ SPARSE)


def special_rows(names, cases, *constants):
    for name in names.split():
        f = getattr(scipy.special, name)
        row(f"special.{name}", cases, lambda *xs, f=f: f(*constants, *xs).astype(xs[0].dtype))


SHARE = arrays(low=0.1, high=0.9)
special_rows(
    "erf erfc erfi erfcx dawsn ndtr log_ndtr expit log_expit rgamma j0 j1 i0 i1 i0e i1e", ANY
)
special_rows("gamma gammaln loggamma psi gammasgn entr y0 y1 k0 k1 k0e k1e", given(POSITIVE))
special_rows("erfinv erfcinv ndtri logit log1p expm1", given(SHARE))
special_rows("beta betaln xlogy xlog1py rel_entr", together(low=0.5, high=2.5))
special_rows("jv yv yn iv ive kv kn kve gammainc gammaincc stdtr", given(POSITIVE), 2)
special_rows("betainc betaincc", given(SHARE), 2, 1.5)


def like_scipy(path, cases, call=lambda f, *xs, **options: f(*xs, **options)):
    ours = {"linalg": linalg, "special": special, "stats": stats}
    package, _, name = path.partition(".")
    pair = (operator.attrgetter(name)(m) for m in (ours[package], getattr(scipy, package)))
    row(f"scipy.{path}", cases, *(functools.partial(call, f) for f in pair))


like_scipy("special.logsumexp", REDUCED | given((2, 3), axis=[None, 1], b=[np.float32([1, 0, 2])]))
like_scipy("special.softmax", along())
like_scipy("special.log_softmax", along())
like_scipy("special.polygamma", given(POSITIVE, n=[0, 2]), lambda f, x, n: f(n, x))
like_scipy("special.multigammaln", given(arrays(low=1.5, high=4), d=[1, 3]))
SYSTEMS = pairs([apart(3, 3), (3,)], [apart(3, 3), (3, 2)], lower=BOTH)
like_scipy(
    "linalg.solve_triangular", SYSTEMS | given(apart(3, 3), (3,), trans=["T"], unit_diagonal=BOTH)
)
like_scipy("linalg.cho_solve", SYSTEMS, lambda f, c, b, lower: f((c, lower), b))
like_scipy("linalg.cholesky", given(apart(3, 3), lower=BOTH))
like_scipy("linalg.expm", given(MATRICES))
LOC, SCALE = arrays((), -0.2, 0.05), arrays((2, 1), 1, 2)
for family, parameters in {
    "norm": [],
    "t": [3],
    "gamma": [2.5],
    "chi2": [3],
    "beta": [2, 1.5],
}.items():
    SHAPES = [arrays((3,), 1, 3, stream=n) for n in range(len(parameters))]
    for name in ("pdf", "logpdf"):
        like_scipy(f"stats.{family}.{name}", given(arrays((3,), 0.1, 0.7), *SHAPES, LOC, SCALE))
    for name in ("cdf", "sf", "logcdf", "logsf"):
        like_scipy(
            f"stats.{family}.{name}",
            given(arrays((3,), 0.1, 0.7), LOC, SCALE),
            lambda f, x, *rest, parameters=parameters: f(x, *parameters, *rest),
        )
like_scipy("stats.norm.ppf", given(arrays((3,), 0.1, 0.9), LOC, SCALE))
for name in ("pmf", "logpmf", "cdf", "sf", "logcdf", "logsf"):
    like_scipy(f"stats.poisson.{name}", given(integers((3,), 0, 5), arrays((2, 1), 0.5, 3)))
for name in ("pdf", "logpdf"):
    like_scipy(f"stats.dirichlet.{name}", given(arrays((2, 2), 0.1, 0.4), arrays((3,), 1, 3)))
    like_scipy(
        f"stats.multivariate_normal.{name}",
        pairs([(2, 3), (3,), (3, 3)], [(3,), (3,), (3, 3)], allow_singular=BOTH),
        lambda f, x, mean, a, **options: f(x, mean, a @ a.T + np.eye(3, dtype=a.dtype), **options),
    )
like_scipy("stats.multivariate_normal.entropy", given(arrays((2,), 1, 2)), lambda f, v: f(v, v))
row(
    "slope of a norm",
    given(arrays((3,), 0.5, 2)),
    am.grad(lambda x: np.linalg.norm(x) ** 3),
    lambda x: 3 * np.linalg.norm(x) * x,
)
row(
    "slopes of activations",
    ANY,
    am.grad(lambda x: np.sum(np.tanh(x) * am.sigmoid(x))),
    lambda x: 1 / np.cosh(x) ** 2 / (1 + np.exp(-x)) + np.tanh(x) / 4 / np.cosh(x / 2) ** 2,
)
row(
    "slope of det",
    given(MATRICES),
    am.grad(lambda a: np.linalg.det(a + 3 * np.eye(a.shape[-1], dtype=a.dtype)).sum()),
    lambda a: (
        np.linalg.det(b := a + 3 * np.eye(a.shape[-1]))[..., None, None] * np.linalg.inv(b).mT
    ),
)
