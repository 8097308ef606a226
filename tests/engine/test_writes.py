"""Writes act as in NumPy, and have gradients."""

import copy
import traceback
import weakref

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.core.graph import ancestors
from autograd_mini.core.tensor import array_of, node_of
from autograd_mini.ops.primitives.shapes import concatenate


def normalize(a):
    a /= a.sum()


def by_a_helper(x):
    y = np.exp(x)
    normalize(y)
    return y[0]


def by_two_names(x):
    y = z = 2 * x
    y += 1
    return np.sum(z * z)


def through_a_view(x):
    y = 2 * x
    v = y[:1]
    v *= 3
    return np.sum(y * y)


def under_a_view(x):
    y = 2 * x
    v = y[:1]
    y += 1
    return np.sum(v)


def after_a_use(x):
    y = 2 * x
    s = np.sum(y * y)
    y[0] = 0
    return s + np.sum(y)


def by_filling(x):
    out = np.zeros_like(x)
    out[1:] = x[:-1] * x[1:]
    return np.sum(out)


def to_a_repeated_index(x):
    y = 1 * x
    y[[0, 0]] = x[1:]
    return np.sum(y)


def by_add_at(x):
    y = 1 * x
    np.add.at(y, [0, 0], x[1:])
    return np.sum(y)


def to_the_argument(x):
    x[0] *= x[1]
    return np.sum(x * x)


def to_the_best_row(x):
    y = np.outer(x, x)
    row = y[y.sum(axis=1).argmax()]
    row *= 0
    return y.sum()


def to_a_diagonal(x):
    y = np.outer(x, x)
    np.einsum("ii->i", y)[:] = x
    return y.sum()


def by_sorting(x):
    y = -x
    y.sort()
    return y[0] * 10 + y[1]


@pytest.mark.parametrize(
    ("f", "x", "value", "gradient"),
    [
        (by_a_helper, [1, 2], 0.268941, [0.196612, -0.196612]),
        (by_two_names, [1, 2], 34, [12, 20]),
        (through_a_view, [1, 2], 52, [72, 16]),
        (under_a_view, [1, 2], 3, [2, 0]),
        (after_a_use, [1, 2], 24, [8, 18]),
        (by_filling, [1, 2, 3], 8, [2, 4, 2]),
        (to_a_repeated_index, [1, 2, 3], 8, [0, 1, 2]),
        (by_add_at, [1, 2, 3], 11, [1, 2, 2]),
        (to_the_argument, [1, 2], 8, [8, 8]),
        (to_the_best_row, [1, 2], 3, [4, 1]),
        (to_a_diagonal, [1, 2], 7, [5, 3]),
        (by_sorting, [1, 2], -21, [-1, -10]),
    ],
)
def test_write(f, x, value, gradient):
    given = np.array(x, float)
    assert f(given.copy()) == pytest.approx(value, abs=1e-6)
    ours = am.value_and_grad(f)(given)
    assert ours[0] == pytest.approx(value, abs=1e-6)
    np.testing.assert_allclose(ours[1], gradient, atol=1e-6)
    assert given.tolist() == x
    am.gradcheck(f, given, order=2)
    loss = f((leaf := am.Tensor(given, True)).copy())
    loss.backward()
    np.testing.assert_allclose(leaf.grad.numpy(), gradient, atol=1e-6)
    assert "<svg" in am.draw(loss).svg()


@pytest.mark.parametrize("size", [2, 50])
def test_a_weights_rows(size):
    weight = am.Tensor(np.ones((size, size)), True)
    before = weight.detach()
    with am.no_grad():
        for row in weight:
            row *= 2
    assert (weight == 2).all() and (before == 1).all()
    assert weight.requires_grad and node_of(weight) is None


@pytest.mark.parametrize(
    "write", ["w += 1", "w[0] = 1", "w.T[0] *= 2", "np.exp(w, out=w)", "np.add.at(w, 0, 1)"]
)
def test_a_weight_changes_only_under_no_grad(write):
    w = am.Tensor(np.zeros((2, 2)), True)
    with pytest.raises(RuntimeError, match="no_grad"):
        exec(write, {"w": w, "np": np})
    assert not w.any()


@pytest.mark.parametrize("write", ["v *= 0.9", "v[0] = 1", "v.T[0] += 1", "v.assign(0.0)"])
def test_a_state_dict_refuses_a_write_that_would_not_reach_the_model(write):
    model = nn.Linear(2, 2)
    for v in (model.state_dict()["weight"], optim.Adam([model.weight]).state_dict()["0.exp_avg"]):
        with pytest.raises(RuntimeError, match=r"parameters\(\).*\.copy\(\)"):
            exec(write, {"v": v})
        for own in (v.copy(), copy.deepcopy(v)):
            exec(write, {"v": own})


def test_detach_is_a_value_of_its_own():
    w = am.Tensor([1.0, 2.0], True)
    y = w * 2
    cut, average = y.detach(), w.detach()
    cut[0] = 9
    y[1] = 7
    average *= 0.5
    average[0] = 3
    assert [t.tolist() for t in (w, y, cut, average)] == [[1, 2], [2, 7], [9, 4], [3, 1]]
    with pytest.raises(RuntimeError, match="would not change the weight"):
        w.detach()[0] = 5


@pytest.mark.parametrize("size", [2, 2000])
@pytest.mark.parametrize(
    "change",
    [
        lambda layer: layer.bias.assign(5.0),
        lambda layer: optim.SGD([layer.bias], 1).step(),
        lambda layer: optim.Adam([layer.bias], 1).step(),
        lambda layer: layer.load_state_dict({k: v + 1 for k, v in layer.state_dict().items()}),
    ],
)
def test_assigning_leaves_earlier_values(change, size):
    layer = nn.Linear(1, size, bias_init=nn.init.zeros)
    layer.bias.grad = np.ones(size)
    with am.no_grad():
        stale = layer.bias[:2]
        layer.bias[0] = 0
        earlier = [stale, layer.bias[:2], layer.bias.detach()]
    change(layer)
    assert layer.bias.all() and not any(value.any() for value in earlier)
    earlier[0][0] = 3  # they are still views of each other
    assert (earlier[1][0].item(), (layer.bias == 3).any().item()) == (3, False)


@pytest.mark.parametrize(
    "fill",
    ["out[0] = x[0]", "out[:] = x", "out += x", "np.copyto(out, x)", "np.add.at(out, 0, x[0])"],
)
def test_a_plain_array_cannot_be_filled(fill):
    with pytest.raises((TypeError, ValueError)) as caught:
        exec(fill, {"np": np, "out": np.zeros(2), "x": am.Tensor([1.0, 2.0], True)})
    shown = "".join(traceback.format_exception(caught.value))
    assert "np.zeros_like(x) or np.zeros(shape, like=x)" in shown


@pytest.mark.parametrize(
    "make",
    """np.zeros_like(x); np.ones_like(x, int); np.full_like(x, 2.5); np.zeros_like(x, shape=(4, 1))
    np.zeros(2, like=x); np.ones((1, 2), like=x); np.eye(2, like=x); np.arange(3.0, like=x)
    np.full(2, x[0, 0], like=x); np.array([x[0, 0], 1], like=x); np.asarray([[1.0]], like=x)
    np.empty(0, like=x); np.empty_like(x[:0])""".replace("\n    ", "; ").split("; "),
)  # fmt: skip
def test_like_gives_a_tensor(make):
    x = np.ones((2, 3), np.float32)
    ours, theirs = (eval(make, {"np": np, "x": x}) for x in (am.Tensor(x, True), x))
    np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)


@pytest.mark.parametrize(
    ("write", "error", "message"),
    [
        ("y += np.ones((2, 2))", ValueError, r"\(2, 2\) into shape \(2,\)"),
        ("y[0] = y", ValueError, r"\(2,\) into shape \(\)"),
        ("y[[0, 2]] = 1", IndexError, "out of bounds"),
        ("y[np.array([True])] = 1", IndexError, "mask"),
        ("np.broadcast_to(y, (2, 2))[0] = 1", ValueError, "read-only"),
        ("n = y.astype(int); n += 0.5", TypeError, "float64 into int64"),
    ],
)
def test_what_numpy_refuses_changes_nothing(write, error, message):
    y = am.Tensor([1.0, 2.0], True) * 1
    view = y[:]
    with pytest.raises(error, match=message):
        exec(write, {"np": np, "y": y})
    assert y.tolist() == view.tolist() == [1, 2]


def test_a_constant_may_change_between_forward_and_backward():
    x, c = am.Tensor([1.0, 1.0], True), am.Tensor([2.0, 3.0])
    y = (x * c).sum()
    c *= 5
    c.assign(0.0)
    y.backward()
    assert x.grad.tolist() == [2, 3]


def test_what_is_written_under_no_grad_is_a_constant():
    x = am.Tensor([1.0, 2.0], True)
    y = x * 2
    with am.no_grad():
        y[0] = y[1]
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([4, 4], [0, 2])


def test_a_write_that_a_transform_cannot_follow_is_refused():
    def to_both(a, b):
        a += 1
        return np.sum(b)

    def around_the_graph(x):
        out = np.zeros_like(x)
        np.asarray(out)[0] = 1
        return np.sum(out * x)

    x = np.ones(2)
    with pytest.raises(ValueError, match="shares its memory"):
        am.grad(to_both)(x, x)
    with pytest.raises(ValueError, match="read-only"):
        am.grad(around_the_graph)(x)


ROW = {
    "rows": lambda out, t: out[t],
    "columns of a transpose": lambda out, t: out.T[:, t],
    "rows of a reshape": lambda out, t: out.reshape(-1, 2, 4)[t].reshape(8),
}


@pytest.mark.parametrize("row", ROW)
def test_a_loop_over_rows_keeps_one_array(row):
    x = am.Tensor(np.full((400, 8), 0.5), True)
    out, rows = np.zeros_like(x), []
    out[0] = x[0]
    memory = weakref.ref(array_of(out))
    for t in range(1, 400):
        rows.append(ROW[row](out, t - 1))
        ROW[row](out, t)[...] = rows[-1] * x[t] + 1
    assert array_of(out) is memory()
    held = [v for node in ancestors(node_of(out)) for v in getattr(node, "values", ())]
    roots = {id(root := v if v.base is None else v.base): root for v in held if np.ndim(v)}
    assert sum(getattr(root, "nbytes", 0) for root in roots.values()) < 12 * x.numpy().nbytes
    assert rows[0].tolist() == [0.5] * 8
    out[-1].sum().backward()
    np.testing.assert_allclose(x.grad[-3:, 0].numpy(), [0.5, 1, 2])
    assert "not kept" in am.draw(out).source


def test_backward_through_a_loop_that_reads_rows_makes_one_array(monkeypatch):
    x, made = am.Tensor(np.ones((4000, 8)), True), []
    total = sum(t * x[t] for t in range(len(x))).sum()
    for name in ("zeros_like", "copy"):
        make = getattr(np, name)
        monkeypatch.setattr(np, name, lambda *a, make=make, **k: made.append(1) or make(*a, **k))
    total.backward()
    assert len(made) == 1
    assert x.grad[:, 0].tolist() == list(range(4000))


def test_backward_through_a_long_stack_never_copies_its_list_of_inputs(monkeypatch):
    parts, (rule,), lists = [am.Tensor(1.0, True) for _ in range(40_000)], concatenate.rules, set()

    def spy(index, grad, out, inputs, **params):
        lists.add(id(inputs))
        return rule(index, grad, out, inputs, **params)

    monkeypatch.setattr(concatenate, "rules", (spy,))
    stack = np.stack(parts)
    recorded = node_of(stack).values
    stack.backward(np.arange(40_000.0))
    assert lists == {id(recorded)}
    assert [part.grad.item() for part in parts] == list(range(40_000))
