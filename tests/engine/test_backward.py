"""Cases that autodiff engines get wrong."""

import asyncio
import gc
import threading
import weakref

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn, optim


def leaf(data, dtype=float):
    return am.Tensor(data, requires_grad=True, dtype=dtype)


def test_a_reused_intermediate():
    x = leaf(3)
    h = x * x
    (h * h + h).backward()
    assert x.grad.item() == 114


def test_many_paths_are_walked_once():
    y = x = leaf(1)
    for _ in range(100):
        y = y + y
    y.backward()
    assert x.grad.item() == 2.0**100


def test_backward_twice():
    x = leaf(2)
    y = 3 * x * x
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.item() == 24
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        y.backward()
    assert x.grad.item() == 24


def test_backward_through_a_part_that_another_pass_freed():
    x = leaf(2)
    shared = x * x
    first, second = shared + 1, shared + x
    first.backward()
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        second.backward()
    assert x.grad.item() == 4


@pytest.mark.parametrize(("depth", "run_backward"), [(1_000_000, True), (100_000, False)])
def test_a_deep_graph_is_built_walked_and_freed(depth, run_backward):
    y = x = leaf(0)
    watch = weakref.ref(x)
    gc.disable()  # which halves the time, and shows that reference counts free it all
    try:
        for _ in range(depth):
            y = y + 1
        assert y.item() == depth
        if run_backward:
            y.backward()
            assert x.grad.item() == 1
        del x, y
        assert watch() is None
    finally:
        gc.enable()


def test_backward_frees_the_activations_and_the_batch():
    gc.disable()
    try:
        model = nn.Sequential(nn.Linear(200, 200), nn.ReLU())
        batch = am.Tensor(np.ones((200, 200), np.float32))
        hidden = model(batch)
        loss = hidden.T.sum()
        watched = [weakref.ref(item) for item in (hidden._array, batch._array)]
        del hidden, batch
        assert all(watch() is not None for watch in watched)
        loss.backward()
        assert all(watch() is None for watch in watched)
    finally:
        gc.enable()


def test_losses_that_are_kept_do_not_keep_their_activations():
    model, losses, watched = nn.Sequential(nn.Linear(40, 40), nn.ReLU()), [], []
    for _ in range(200):
        batch = am.Tensor(np.ones((40, 40), np.float32))
        hidden = model(batch)
        losses.append(hidden.T.sum())
        losses[-1].backward()
        watched += [weakref.ref(item) for item in (hidden._array, batch._array)]
    assert all(watch() is None for watch in watched[:-50])
    assert am.draw(losses[0]).source.count("|value|") == am.draw(losses[-1]).source.count("|value|")


def test_broadcasting_of_size_one_and_0d():
    a, b, c = leaf([[1], [2]]), leaf([[1, 2, 3]]), leaf(2)
    np.sum(a * b * c).backward()
    assert [t.grad.tolist() for t in (a, b, c)] == [[[12], [12]], [[6, 6, 6]], 18]


def test_broadcasting_against_an_empty_axis():
    x = leaf([[1, 2]])
    (x * np.ones((0, 2))).sum().backward()
    assert x.grad.tolist() == [[0, 0]]


def test_a_1d_matmul_operand():
    matrix, vector = leaf([[1, 2], [3, 4]]), leaf([5, 6])
    np.sum((matrix @ vector) * [1, 2]).backward()
    assert matrix.grad.tolist() == [[5, 6], [10, 12]]
    assert vector.grad.tolist() == [7, 10]


def test_an_array_on_the_left():
    x = leaf([1, 1])
    np.sum(np.array([2, 3]) * x).backward()
    assert x.grad.tolist() == [2, 3]


@pytest.mark.parametrize("use", [lambda x, c: x * c, np.dot, lambda x, c: am.Tensor(c) * x])
def test_an_input_changed_after_forward(use):
    x, c = leaf([1, 1]), np.array([2.0, 3.0])
    y = np.sum(use(x, c))
    c[:] = 9
    y.backward()
    assert x.grad.tolist() == [2, 3]


def subtract_in_place(w):
    with am.no_grad():
        w -= 1


@pytest.mark.parametrize(
    "change", [lambda w: optim.SGD([w], 0.1).step(), lambda w: w.assign(5.0), subtract_in_place]
)
def test_a_weight_changed_after_forward(change):
    w = leaf(2)
    w.grad = 1.0
    loss = w * w
    change(w)
    with pytest.raises(RuntimeError, match=r"(?s)multiply .*loss = w \* w.* was changed"):
        loss.backward()


def test_gradients_share_no_memory():
    a, b = leaf([0, 0]), leaf([0, 0])
    np.sum((a + b) * [1, 2]).backward()
    optim.clip_grad_value([a], 1)
    a.grad *= 3
    a.grad.numpy()[:] = 9
    assert (a.grad.tolist(), b.grad.tolist()) == ([3, 3], [1, 2])


def test_a_weight_listed_twice():
    w = leaf(2)
    (3 * w * w).backward()
    optim.SGD([w, w], lr=0.1).step()
    assert w.item() == pytest.approx(0.8)


def test_gradients_have_the_dtype_of_their_leaves():
    narrow, wide = leaf([1, 2], np.float32), leaf([1, 2])
    assert (narrow * 2.5 + 1).dtype == np.float32
    (narrow * wide * np.arange(2)).sum().backward()
    assert (narrow.grad.dtype, wide.grad.dtype) == (np.float32, np.float64)


@pytest.mark.parametrize("data", [1, [1, 2], True, np.ones(2, np.uint8)])
def test_an_integer_leaf_cannot_require_gradients(data):
    with pytest.raises(TypeError, match="floating-point"):
        am.Tensor(data, requires_grad=True)


@pytest.mark.parametrize("leave", [np.asarray, np.array, float, np.i0, np.trim_zeros, am.Tensor])
def test_nothing_leaves_the_graph_unnoticed(leave):
    with pytest.raises(TypeError, match="would lose this tensor's gradient"):
        leave(leaf(1) * 2)
    with am.no_grad():
        leave(leaf(1))


def test_no_grad_holds_in_its_own_thread_only():
    x, results = leaf(1), []
    other = threading.Thread(target=lambda: results.append(x * 2))
    with am.no_grad():
        other.start()
        other.join()
        results.append(x * 2)
    assert [y.requires_grad for y in results] == [True, False]


def test_no_grad_decorates_and_survives_an_error():
    @am.no_grad()
    def double(x):
        return x * 2

    assert not double(leaf(1)).requires_grad
    with pytest.raises(TypeError):
        double(None)
    assert (leaf(1) * 2).requires_grad


def test_no_grad_decorates_a_generator():
    @am.no_grad()
    def doubles(x):
        try:
            while True:
                x = yield x * 2
        except KeyError:
            yield x * 3

    x = leaf(1)
    items = doubles(x)
    for resume in (lambda: next(items), lambda: items.send(x), lambda: items.throw(KeyError())):
        assert not resume().requires_grad
        assert (x * 2).requires_grad


def test_no_grad_decorates_asynchronous_functions():
    @am.no_grad()
    async def double(x):
        await asyncio.sleep(0)
        return x * 2

    @am.no_grad()
    async def doubles(x):
        yield await double(x) + x

    async def main(x):
        return [await double(x), *[y async for y in doubles(x)], x * 2]

    assert [y.requires_grad for y in asyncio.run(main(leaf(1)))] == [False, False, True]


@pytest.mark.parametrize(
    "ask", [am.Tensor.retain_grad, lambda h: setattr(h, "requires_grad", True)]
)
def test_an_intermediate_gets_its_gradient_if_asked(ask):
    x = leaf([1, 2])
    h, other = x * 3, x * 1
    ask(h)
    (h * h + other).sum().backward()
    assert (h.grad.tolist(), x.grad.tolist()) == ([6, 12], [19, 37])
    with pytest.warns(UserWarning, match="retain_grad"):
        assert other.grad is None


def test_freezing_a_weight_for_a_while_is_no_change():
    w = leaf(2)
    loss = w * w
    w.requires_grad = False
    w.requires_grad = True
    loss.backward()
    assert w.grad.item() == 4


def test_create_graph_gives_a_differentiable_gradient():
    x = leaf(3)
    (x**3).backward(create_graph=True)
    slope, x.grad = x.grad, None
    slope.backward()
    assert (slope.item(), x.grad.item()) == (27, 18)


def test_backward_says_what_it_needs():
    with pytest.raises(RuntimeError, match="no graph"):
        am.Tensor(1.0).backward()
    with pytest.raises(ValueError, match="needs `grad`"):
        leaf([1, 2]).backward()
    with pytest.raises(ValueError, match=r"\(3,\) for shape \(2,\)"):
        leaf([1, 2]).backward(np.ones(3))
