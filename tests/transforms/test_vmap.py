import itertools
import tracemalloc

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

import autograd_mini as am
from autograd_mini import nn
from tests.compiler.comparing import assert_same, strict, warmed

pytestmark = strict
rng = np.random.default_rng(0)
A, B = rng.normal(size=(2, 4, 3))


def test_axes_follow_the_nesting_of_arguments_and_results():
    def f(pair, scale, *, shift):
        return {"sum": pair["a"] * scale + pair["b"] + shift, "same": (scale * 2, None, 1.0)}

    mapped = am.vmap(f, ({"b": None, "a": -1}, None), {"sum": 1, "same": (None, 0, 0)})
    out = mapped({"a": A, "b": B[:, 0]}, 3.0, shift=B[0])
    assert_same(out, {"sum": A * 3 + B[:, :1] + B[0], "same": (6.0, None, np.ones(3))})


def test_arrays_give_arrays_and_weights_keep_their_graph():
    layer = nn.Linear(3, 1, dtype=float)
    assert type(am.vmap(np.sum)(A)) is np.ndarray and type(am.vmap(np.sum)([1, 2])) is np.ndarray
    assert type(am.vmap(np.sum)(am.Tensor(A))) is am.Tensor
    am.vmap(layer)(A).sum().backward()
    assert_allclose(layer.weight.grad.numpy()[0], A.sum(0))
    with am.no_grad():
        assert type(am.vmap(layer)(A)) is np.ndarray


def test_a_result_is_a_value_of_its_own():
    x = am.Tensor(A)
    for out in am.vmap(lambda row: (row, np.ones(3)))(x):
        out[0] = 7
    assert_same(x.numpy(), A)


@pytest.mark.parametrize("size", [0, 1])
def test_few_examples(size):
    assert am.vmap(am.grad(lambda x: am.cross_entropy(x, 1)))(A[:size]).shape == (size, 3)


def test_it_nests_with_itself():
    distances = am.vmap(am.vmap(lambda a, b: np.linalg.norm(a - b), (None, 0)), (0, None))
    assert_allclose(distances(A, B), np.linalg.norm(A[:, None] - B, axis=-1))
    assert_allclose(am.vmap(lambda a: am.vmap(lambda b: a @ b)(B))(A), A @ B.T)
    cubes = rng.normal(size=(2, 3, 4, 4))
    assert_allclose(am.vmap(am.vmap(lambda m: m @ m))(cubes), cubes @ cubes)


# Each takes an elementwise function of a vector to itself or its derivative.
TRANSFORMS = {
    "vmap": (0, lambda f: lambda x: am.vmap(lambda x: f(x[None])[0])(x)),
    "grad": (1, lambda f: am.grad(lambda x: f(x).sum())),
    "jvp": (1, lambda f: lambda x: am.jvp(f, (x,), (np.ones(x.shape),))[1]),
    "vjp": (1, lambda f: lambda x: am.vjp(f, x)[1](np.ones(x.shape))[0]),
    "jacobian": (1, lambda f: lambda x: am.jacobian(f)(x).sum(0)),
    "hessian": (2, lambda f: lambda x: am.hessian(lambda x: f(x).sum())(x).sum(0)),
}


@pytest.mark.parametrize("outer", TRANSFORMS)
def test_every_transform_nests_in_any_order(outer):
    for inner in itertools.product(TRANSFORMS, repeat=2):
        f, order = lambda x: np.sin(2 * x), 0
        for name in (*inner, outer):
            f, order = TRANSFORMS[name][1](f), order + TRANSFORMS[name][0]
        expected = 2**order * np.sin(2 * B[0] + order * np.pi / 2)
        assert_allclose(f(B[0]), expected, err_msg=str(inner))
        if "vmap" in inner and "hessian" not in inner:
            assert_allclose(warmed(f, A[0])(B[0]), expected, err_msg=str(inner))


def small_cnn():
    layers = nn.Conv2d(1, 3, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
    return nn.Sequential(*layers, nn.LayerNorm(27), nn.Linear(27, 4))


def test_per_example_gradients():
    model, images, labels = small_cnn(), rng.random((5, 1, 6, 6), np.float32), rng.integers(0, 4, 5)

    def loss(model, image, label):
        return am.cross_entropy(model(image[None]), label[None])

    each = am.no_grad()(am.vmap(am.grad(loss), in_axes=(None, 0, 0)))
    compiled = warmed(each, model, images[::-1].copy(), labels[::-1].copy())
    for found in (each(model, images, labels), compiled(model, images, labels)):
        for n in range(5):
            model.zero_grad()
            loss(model, images[n], labels[n]).backward()
            expected = {name: weight.grad for name, weight in model.named_parameters()}
            assert list(found) == list(expected)
            assert_same({name: grads[n] for name, grads in found.items()}, expected, 1e-4)


def test_each_example_draws_its_own_numbers():
    draw = am.vmap(am.vmap(lambda x: x + am.rand(50)))
    am.manual_seed(0)
    first, second = draw(np.zeros((20, 20))), draw(np.zeros((20, 20)))
    assert len(np.unique([first, second])) > 39_800 and abs(first.mean() - 0.5) < 0.01
    assert abs(np.corrcoef(first.reshape(20, -1)) - np.eye(20)).max() < 0.15
    step = warmed(draw, np.zeros((20, 20)))
    am.manual_seed(0)
    assert_same(step(np.zeros((20, 20))), first)


def test_a_dropout_mask_is_the_same_in_an_examples_value_and_gradient():
    values, slopes = am.vmap(am.value_and_grad(lambda x: am.dropout(x).sum()))(np.ones((8, 30)))
    assert_allclose(values, slopes.sum(1))
    assert len(np.unique(slopes, axis=0)) == 8


USERS_OPS = {
    "of NumPy": am.Op("mix", lambda x, y: np.sin(x) * y.sum(), lambda g, out, x, y: 7 * g,
                      lambda g, out, x, y: np.sum(g * np.sin(x))),
    "of SciPy": am.Op("mix", lambda x, y: scipy.special.dawsn(np.asarray(x)) * y[0],
                      lambda g, out, x, y: np.asarray(g) * 3, None),
    "that branches": am.Op("mix", lambda x, y: x * y if x[0] > 0 else x - y,
                           lambda g, out, x, y: g if x[0] > 0 else -g, lambda g, out, x, y: g * x),
}  # fmt: skip


@pytest.mark.parametrize("axes", [(0, 0), (0, None), (None, 0)])
@pytest.mark.parametrize("name", USERS_OPS)
def test_a_users_op_keeps_its_rules(name, axes):
    op, inputs = (
        USERS_OPS[name],
        [x if axis == 0 else x[0] for x, axis in zip((A, B), axes, strict=True)],
    )

    def loop(f, *inputs):
        return [
            f(*(x if a is None else x[n] for x, a in zip(inputs, axes, strict=True)))
            for n in range(4)
        ]

    def loss(x, y):
        return np.sum(op(am.Tensor(x) if type(x) is np.ndarray else x, y) ** 2)

    outside = am.value_and_grad(lambda *xs: am.vmap(loss, axes)(*xs).sum(), (0, 1))
    expected = am.value_and_grad(lambda *xs: sum(loop(loss, *xs)), (0, 1))(*inputs)
    assert_same(outside(*inputs), expected)
    inside = am.vmap(am.grad(lambda x, y: np.sum(op(x, y) ** 2)), axes)
    each = np.stack(loop(am.grad(lambda x, y: np.sum(op(x, y) ** 2)), *inputs))
    assert_same(inside(*inputs), each)
    assert_same(warmed(inside, *(x + 1 for x in inputs))(*inputs), each)


def test_a_users_op_of_numpy_is_not_looped():
    calls = []
    op = am.Op("twice", lambda x: calls.append(1) or 2 * x, None)
    assert_allclose(am.vmap(op)(np.arange(100.0)), 2 * np.arange(100))
    assert len(calls) < 4


SHARED, KEPT = am.Tensor(np.zeros(3)), []


def add_to_shared(x):
    SHARED[:] += x


@pytest.mark.parametrize(
    ("f", "line"),
    [
        (lambda x: x if x[0] > 0 else -x, r"lambda x: x if x\[0\]"),
        (lambda x: x[x > 0], r"x\[x > 0\]"),
        (lambda x: x * x[0].item(), "item"),
        (add_to_shared, r"SHARED\[:\] \+= x"),
        (lambda x: SHARED.assign(x), "SHARED.assign"),
        (lambda x: np.zeros(3).__setitem__(slice(None), x), "__setitem__"),
        (lambda x: KEPT.append(x * 2), "KEPT.append"),
        (lambda x, n=nn.BatchNorm1d(1): n(x[:, None]), "BatchNorm1d"),  # noqa: B008
        (lambda x, n=nn.Linear(3, 1): n(x).backward(), "backward"),  # noqa: B008
    ],
)
def test_what_cannot_be_mapped_names_the_line(f, line):
    with pytest.raises(TypeError, match=rf"(?s)mapped value.*test_vmap.py:\d+: .*{line}"):
        am.vmap(f)(A)
    assert not SHARED.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: am.vmap(np.add)(A, B[:2]), r"sizes \[4, 2\]"),
        (lambda: am.vmap(np.add)(A, 1.0), "a float; give it None"),
        (lambda: am.vmap(np.add, (0,))(A, B), "does not match"),
        (lambda: am.vmap(np.sin, 2)(A), r"axis 2 of shape \(4, 3\)"),
        (lambda: am.vmap(np.sin, None)(A), "in_axes"),
        (lambda: am.vmap(np.sin, 0, None)(A), "out_axes has None"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_bad_label_in_any_example_is_found():
    with pytest.raises(IndexError, match="label 3"):
        am.vmap(am.cross_entropy)(A, np.array([0, 1, 3, 2]))


@pytest.mark.parametrize(("inputs", "outputs"), [(300, 200), (200, 300)])
def test_a_jacobians_memory_follows_its_result(inputs, outputs):
    weights, x = rng.normal(size=(20_000, 1)), rng.normal(size=inputs)

    def f(x):
        return np.sin(x.sum() * weights / 9).mean() * np.arange(outputs)

    tracemalloc.start()
    found = am.jacobian(f)(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 20_000 * 8  # one intermediate, for all the unit vectors at once
    slope = np.mean(np.cos(x.sum() * weights / 9) * weights / 9)
    assert_allclose(found, np.outer(slope * np.arange(outputs), np.ones(inputs)))


def test_a_tall_jacobian_of_an_op_that_has_no_forward_mode():
    op = am.Op(
        "tile", lambda x: np.tile(x, 3), lambda g, out, x: np.asarray(g).reshape(3, -1).sum(0)
    )
    assert_allclose(am.jacobian(op)(np.ones(2)), np.tile(np.eye(2), (3, 1)))
