"""NumPy as people write it: it gives NumPy's result on tensors, or an error that names it."""

import math

import numpy as np
import pytest

import autograd_mini as am

X = np.random.default_rng(0).uniform(0.5, 2, (2, 3))

WORKS = """
np.sum(x, axis=1, keepdims=True); x.sum(0, np.float64); np.mean(x, dtype=np.float32)
x.var(ddof=1, dtype=float); x.std(axis=-1, keepdims=True); x.prod(1, dtype=float)
x.cumsum(axis=1, dtype=float); x.max(axis=(0, 1)); np.exp(x, dtype=np.float64)
np.add(x, 1, dtype=np.float32); np.stack([x, x], dtype=float); np.concatenate((X, x), axis=-1)
X * x; X - x; X / x; X ** x; X @ x.T; X[0] @ x[1]; [1, 2, 3] * x; (1, 2) @ x; 5 % x; 7 // x
np.float32(2) * x; np.float64(2) + x; np.int64(2) - x; x / np.sqrt(3); x ** np.int8(2); x + True
x * np.arange(3); x ** -1; x ** 0.5; 2 ** x; -x; +x; abs(x); x.mT; x.T.flatten(); x.copy()
sum(x); sum(row @ row for row in x); max(x[0]); math.prod(x[0]); np.stack(list(reversed(x)))
np.stack([x[0, 0], 1.0]); np.hstack([x[0], 1.0]); np.vstack([x, X[0]]); np.append(x, 1.0)
np.stack(x); np.concatenate(x); x[0, 0][None]; x[0, 0][...]; x[0, 0][()]; x[0, 0].sum()
x[0, 0].reshape(1, 1); x[0, 0].max(); x[0, 0].T; np.cumsum(x[0, 0]); np.prod(x[0, 0])
x.reshape(-1); x.reshape((3, 2)); x.reshape(3, -1); x.transpose(1, 0); x.transpose((1, 0))
x[x > 1]; x[:, np.array([True, False, True])]; x[np.arange(2), x.argmax(1)]; x[0][x[0].argsort()]
x[np.where(x > 1)]; x[np.ix_([0, 1], [0, 2])]; x[:, range(2)]; x[(x > 1).nonzero()]; x[:0].sum()
x * (x > 1); x * ~(x > 1); np.where((x > 1) & (X < 1.5), x, -np.inf).clip(-9); np.where(X > 1, 0, x)
np.clip(x, 1, 1.5); x.clip(max=1); np.clip(x, a_min=1, a_max=None); np.clip([0.0, 1, 3], x[0], 2)
np.maximum(0, x); x.astype("float32"); x.astype(float); x + np.zeros_like(x); x * np.ones_like(x)
x / np.shape(x)[0] / np.size(x) / np.ndim(x) / len(x); x.take([0, 2], axis=1); x.repeat(2, 0)
np.dot(X, x.T); x.dot(X.T); np.dot(x[0, 0], x); np.outer(x[0], [1, 2]); np.einsum("ij,ij", X, x)
np.einsum("ij -> j", x, optimize=True); np.linalg.norm(x, axis=1, keepdims=True); x.trace()
np.linalg.solve(np.eye(2) * 2, x); np.linalg.solve(x @ x.T, [1, 2]); np.linalg.inv(a=x @ x.T)
np.linalg.slogdet(x @ x.T).logabsdet; np.split(x, 3, axis=1)[1]; np.pad(x, 1); np.polyval([1, 2], x)
np.add.outer(X[0], x); np.average(X, weights=x); np.trapezoid(X[0], x[0]); np.median(x)
np.add.accumulate(x); np.reshape(x, 6, order='F'); x.ravel('F'); np.sum(a=x); x.sum(out=None)
np.reshape(x, 6, order='C'); np.exp(x, out=None); np.sum(x, 0, None, None, True)
np.max(a=x, axis=0); x * [x[0, 0], x[1, 1], 1.0]; np.dot(x, [x[0, 0], 2, 3])
x[0] ** (x[1, 0], 1, 2); divmod(x, 1)[1]
np.stack([x[0], [x[0, 0], 1, 2]]); np.hstack([[x[0, 0]], x[0]]); np.where(X > 1, x, [x[0, 0], 0, 0])
np.linalg.solve([[x[0, 0], 1], [0, 2]], x); np.block([[x], [X]]); np.sum(x, where=X > 1)
np.diff(x, prepend=0); np.linspace(0, x[0, 0], 4); np.interp(x, [0, 1, 3], [1, 0, 2])
np.cross(x, x[::-1], axis=1); np.average(x, (1, 0), X.T); np.median(x, (0, 1), keepdims=True)
np.take(x, [True, False]); np.nanmean(x * [1, np.nan, 1]); x[:, ::-1].cumprod(1); x.round(1) + x
"""


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_matches_numpy_and_stays_in_the_graph(dtype):
    for code in WORKS.strip().replace("\n", "; ").split("; "):
        x, names = am.Tensor(X, True, dtype), {"np": np, "math": math, "X": X}
        out, expected = eval(code, {**names, "x": x}), eval(code, {**names, "x": X.astype(dtype)})
        np.testing.assert_allclose(out.numpy(), expected, rtol=2e-4, strict=True, err_msg=code)
        out.sum().backward()
        assert (x.grad.shape, x.grad.dtype) == (x.shape, dtype), code


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.float16])
def test_other_dtypes_follow_numpy(dtype):
    x = (X * 100).astype(dtype)
    for f in (np.sum, np.mean, np.max, np.cumsum, np.sort, np.tril, lambda x: x / 2):
        np.testing.assert_allclose(f(am.Tensor(x)).numpy(), f(x), rtol=1e-3, err_msg=repr(f))
        assert f(am.Tensor(x)).dtype == f(x).dtype, f


def test_a_mean_of_float16_does_not_overflow():
    assert am.Tensor(np.full(1000, 100, np.float16)).mean().item() == 100


@pytest.mark.parametrize(
    "code",
    """np.shape(x); np.ndim(x); np.size(x, 1); np.result_type(x, 1)
    np.iscomplexobj(x); np.isrealobj(x)
    np.nonzero(x); np.argwhere(x); np.flatnonzero(x); np.count_nonzero(x)
    np.searchsorted([1, 2], x); np.allclose(x, X); np.isclose(x, 1); np.array_equal(x, X)
    np.isin(x, X[0]); round(x[0, 0], 2)
    """.strip().replace("\n    ", "; ").split("; "),
)  # fmt: skip
def test_questions_about_a_tensor_get_numpy_answers(code):
    ours, theirs = (eval(code, {"np": np, "X": X, "x": x}) for x in (am.Tensor(X, True), X))
    np.testing.assert_equal(ours, theirs)


UNSUPPORTED = {
    "np.histogram(x)": "histogram",
    "np.pad(x, 1, 'mean')": "pad with mode='mean'",
    "np.polynomial.polynomial.polyval(2, x)": "numpy.polynomial.polynomial.polyval",
    "np.r_[x, X]": "numpy",
    "np.add.reduceat(x, [0, 1])": "add.reduceat",
    "np.exp(x, out=X.copy())": "writing into an array",
    "np.take(x, [7], mode='wrap')": "numpy.take .*mode",
    "np.asarray(x)": "np.asarray",
    "np.array([x[0, 0], x[0, 1]])": "np.stack",
    "np.sum([x, x], axis=0)": "np.stack",
    "math.exp(x[0, 0])": "math",
    "am.Tensor(x).numpy()": "Tensor",
}


@pytest.mark.parametrize(("code", "name"), UNSUPPORTED.items())
def test_what_is_unsupported_is_named_and_works_without_a_gradient(code, name):
    def run(x):
        return eval(code, {"np": np, "am": am, "math": math, "X": X, "x": x})

    with pytest.raises(TypeError, match=name):
        run(am.Tensor(X, True))
    np.testing.assert_equal(run(am.Tensor(X)), run(X))


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("x.sum(dim=1)", "numpy.sum .*dim"),
        ("am.relu(x * 1j)", "real numbers"),
        ("x * np.ma.masked_less([1.0, 2.0, 3.0], 2)", "masked array"),
        ("np.ma.masked_less([1.0, 2.0, 3.0], 2) * x", "lose this tensor's gradient"),
        ("np.pad(x, 1.5)", "numpy.pad"),
        ("total = np.zeros(3); total += x[0]", r"array \+= tensor"),
        ("np.zeros((2, 3))[:] = x", "np.asarray"),
        ("np.full(3, x[0, 0])", "numpy.full .*like=x"),
    ],
)
def test_other_refusals(code, name):
    with pytest.raises(TypeError, match=name):
        exec(code, {"np": np, "am": am, "x": am.Tensor(X, True)})


def test_an_element_of_an_array_cannot_swallow_a_gradient():
    with pytest.raises((TypeError, ValueError)):
        np.zeros(3)[0] = am.Tensor(1.0, True)


@pytest.mark.parametrize(
    ("f", "name"),
    [(np.add, "add"), (np.matmul, "matmul"), (np.dot, "matmul"), (np.maximum, "maximum"),
     (lambda a, b: np.concatenate([a, b]), "concatenate"),
     (lambda a, b: np.stack([a, b]), "stack")],
)  # fmt: skip
def test_a_shape_mismatch_names_the_op_and_both_shapes(f, name):
    with pytest.raises(ValueError, match=rf"{name} .*\(2, 3\) and \(4, 5\)"):
        f(am.Tensor(X), am.Tensor(np.ones((4, 5))))
