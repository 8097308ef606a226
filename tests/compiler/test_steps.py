"""A compiled training step returns and updates what the eager one does."""

import threading

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.compiler.runtime import cache
from autograd_mini.ops.neural import random
from tests.compiler.comparing import (
    Trainer,
    assert_same,
    batch,
    check_pure,
    check_story,
    strict,
    train,
    warmed,
)

pytestmark = strict


def test_learning_rate_is_followed_without_recording():
    def story(trainer):
        train(trainer)
        for step in range(5):
            trainer.optimizer.lr = 0.1 / (1 + step)
            trainer.step(*batch())
            assert getattr(trainer.step, "is_compiled", True)

    check_story(story)


def load_weights(model):
    model.load_state_dict({key: value * 0.5 for key, value in model.state_dict().items()})


def edit_a_weight(model):
    with am.no_grad():
        model[0].weight[0] = 1.0


CHANGES = {
    "load": load_weights,
    "edit": edit_a_weight,
    "replace an activation": lambda model: model.__setitem__(1, nn.LeakyReLU(0.5)),
    "replace a layer": lambda model: model.__setitem__(2, nn.Linear(6, 3)),
    "freeze": lambda model: setattr(model[2].bias, "requires_grad", False),
    "drop a bias": lambda model: setattr(model[2], "bias", None),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_model(change):
    check_story(lambda t: [train(t), CHANGES[change](t.model), train(t)])


def test_dropout_and_modes():
    def story(trainer):
        losses = [train(trainer)]
        for mode in (False, True, False, True):
            trainer.model.train(mode)
            losses.append(train(trainer, 3))
        return losses

    check_story(story, dropout=0.4)
    masks = warmed(lambda: am.rand(40))
    assert not np.array_equal(masks(), masks())


def test_other_batch_size_needs_no_new_kernel():
    trainer = Trainer(compiled=True)
    train(trainer, size=40)
    kernels = len(cache._addresses)
    train(trainer, size=33)
    assert trainer.step.is_compiled
    assert len(cache._addresses) == kernels


def test_other_dtype_and_memory_order():
    def story(trainer):
        x, labels = batch()
        forms = [x, np.asfortranarray(x), np.repeat(x, 2, 1)[:, ::2], x[::-1], x.astype(float)]
        return [trainer.step(form, labels) for form in forms for _ in range(3)]

    check_story(story, tolerance=1e-4)


def test_large_argument_in_any_order():
    x = np.random.default_rng(0).random((90, 70))
    step = check_pure(lambda a: a * 2 + 1, x)
    for form in (np.asfortranarray(x), x[::-1], np.broadcast_to(x[0], x.shape), x):
        assert_same(step(form), form * 2 + 1)
        assert step.is_compiled


def test_same_tensor_passed_twice():
    def backward(a, b):
        a.grad = b.grad = None
        (a * b * b).backward()

    x, y = (am.Tensor(2.0, requires_grad=True) for _ in range(2))
    for first, second in [((x, y), (x, x)), ((x, x), (x, y))]:
        step = warmed(backward, *first)
        for _ in range(3):
            step(*second)
            assert [t.grad.item() for t in second] == ([12, 12] if second[1] is x else [4, 8])


def test_argument_that_is_also_captured():
    total, other = am.Tensor(1.0), am.Tensor(1.0)

    def add(x):
        total.assign(total + 1)
        return x * 1.0

    for first, then in [(other, total), (total, other)]:
        step = warmed(add, first)
        assert step(then).item() == then.item()


def test_swap():
    a, b = am.Tensor(np.arange(4.0).reshape(2, 2)), am.Tensor(np.zeros((2, 2)))

    def swap():
        old = a.detach()
        a.assign(b.T)
        b.assign(old)
        return old

    step = warmed(swap)
    before = a.numpy(), b.numpy()
    assert_same([step().numpy(), a.numpy(), b.numpy()], [before[0], before[1].T, before[0]])


def test_earlier_values_are_never_overwritten():
    def story(trainer):
        kept, weight = [], trainer.model[0].weight
        takes = [lambda: weight.grad, lambda: weight.grad.T[1], weight.detach, lambda: None]
        for take in [*takes, lambda: weight.detach()[0], trainer.optimizer.state_dict]:
            kept += [train(trainer, 3), take()]
        return [kept, train(trainer)]

    check_story(story)


def test_weight_that_another_step_updates_in_another_layout():
    weight = am.Tensor(np.arange(6.0).reshape(2, 3))
    read = warmed(lambda: weight * 1.0)
    weight._array = np.asfortranarray(weight._array)  # as an eager update may leave it
    update = warmed(lambda: weight.assign(weight + 1))
    for _ in range(3):
        assert_same(read(), weight.detach())
        update()


def test_gradcheck_of_a_compiled_model():
    model = nn.Sequential(nn.Linear(4, 1), nn.Tanh())
    with am.no_grad():
        forward = warmed(model, batch()[0])
    assert len(am.gradcheck(forward, batch()[0]).rows) == 3


def test_graph_from_before_a_compiled_step_is_refused():
    trainer = Trainer(compiled=True)
    train(trainer)
    loss = trainer.model(batch()[0]).sum()
    train(trainer, 1)
    with pytest.raises(RuntimeError, match="changed after the forward pass"):
        loss.backward()


def test_gradients_accumulate_without_zero_grad():
    def story(trainer):
        kept = []
        for _ in range(3):
            trainer.optimizer.zero_grad()
            kept += [train(trainer), trainer.model[0].bias.grad, train(trainer, 1)]
        return kept

    check_story(story, zero_grad=False)


@pytest.mark.parametrize("label", [-1, 3, 2**40])
def test_bad_label_changes_no_weight(label):
    def story(trainer):
        train(trainer)
        x, labels = batch()
        labels[-1], before = label, trainer.model.state_dict()
        with pytest.raises(IndexError, match=f"label {label} is out of range"):
            trainer.step(x, labels)
        assert_same(trainer.model.state_dict(), before, 1e-30)
        return train(trainer)

    check_story(story)


def test_bad_index_into_a_resident_tensor():
    table, calls = am.Tensor(np.arange(12.0).reshape(4, 3)), am.Tensor(0)

    def lookup(rows):
        calls.assign(calls + 1)
        return table[rows].sum()

    step = check_pure(lookup, np.array([0, -4, 3]))
    for bad in (4, -5, 2**62):
        before = calls.item()
        with pytest.raises(IndexError, match="out of bounds"):
            step(np.array([0, 1, bad]))
        assert calls.item() == before + 1  # as in eager, and not twice


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity(value):
    def story(trainer):
        train(trainer)
        x, labels = batch()
        x[1, 2] = value
        return trainer.step(x, labels)

    check_story(story)


def test_result_with_a_live_graph_stays_differentiable():
    weight = am.Tensor([1.0, 2.0], requires_grad=True)
    step = am.compile(lambda x: (weight * x).sum())
    with pytest.warns(am.CompileWarning, match="no_grad"):
        for _ in range(5):
            step(np.ones(2)).backward()
    assert weight.grad.tolist() == [5, 5]
    with am.no_grad():
        assert [step(np.ones(2)).item() for _ in range(3)] == [3] * 3
    assert step.is_compiled


def test_arrays_in_give_arrays_out():
    scale = np.array([1.0, 2.0, 3.0])
    check_pure(am.value_and_grad(lambda x: (x * x).sum()), scale)
    check_pure(
        lambda pair: {"sum": pair[0] * scale, "rest": [pair[1], None, 3]}, (scale, scale + 1)
    )


def test_op_without_a_kernel_runs_through_numpy():
    median = am.Op(
        "median",
        lambda x: np.percentile(np.asarray(x), 50),
        lambda g, out, x: g * np.isclose(x, out),
    )
    step = check_pure(am.value_and_grad(lambda x: median(x * 2) * 3), np.array([3.0, 1.0, 2.0]))
    assert_same(step(np.array([5.0, 9.0, 1.0])), (np.float64(30), np.array([6.0, 0, 0])))
    assert "'median', through its NumPy forward" in step.source


def test_users_op_becomes_kernels():
    cube = am.Op("cube", lambda x: x**3, lambda g, out, x: 3 * g * x**2)
    step = check_pure(am.grad(lambda x: cube(x).sum()), np.array([3.0, 1.0, 2.0]))
    assert "multiply(" in step.source and "NumPy forward" not in step.source
    assert "float64[3] = args[0]" in step.program


def test_error_in_an_op_without_a_kernel():
    step = check_pure(np.linalg.inv, np.eye(2))
    with pytest.raises(np.linalg.LinAlgError):
        step(np.zeros((2, 2)))


def test_called_from_two_threads():
    x = np.random.default_rng(0).random((200, 64))
    steps, wrong = [warmed(lambda a: a * 2 + 1, x) for _ in range(2)], []

    def hammer(shift):
        for step in steps * 100:
            wrong.append(not np.array_equal(step(x + shift), (x + shift) * 2 + 1))

    threads = [threading.Thread(target=hammer, args=(shift,)) for shift in (1, 2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(wrong), any(wrong)) == (400, False)


class Interleaved(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()

        def layers():
            return [nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Linear(6, 3)]

        self.pair = [Trainer(compiled, 0.2, layers=layers) for compiled in (False, True)]
        self.saved = self.pair[0].model.state_dict()

    @rule(size=st.sampled_from([33, 40]), steps=st.integers(1, 4))
    def step(self, size, steps):
        losses, start = [], random.state.numpy()
        for trainer in self.pair:
            random.state.assign(start)
            losses.append(train(trainer, steps, size=size))
        assert_same(losses[1], losses[0], 1e-3)

    @rule(lr=st.sampled_from([0, 0.003, 0.01]))
    def set_lr(self, lr):
        for trainer in self.pair:
            trainer.optimizer.lr = lr

    @rule(mode=st.booleans())
    def switch_mode(self, mode):
        for trainer in self.pair:
            trainer.model.train(mode)

    @rule()
    def save(self):
        self.saved = self.pair[1].model.state_dict()

    @rule()
    def load(self):
        for trainer in self.pair:
            trainer.model.load_state_dict(self.saved)

    @invariant()
    def agree(self):
        assert_same(self.pair[1].state(), self.pair[0].state(), 1e-3)


TestInterleaved = Interleaved.TestCase
TestInterleaved.settings = settings(
    max_examples=settings.default.max_examples // 4, stateful_step_count=25
)
