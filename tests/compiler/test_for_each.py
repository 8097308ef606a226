"""`for_each` gives what the same calls give one by one."""

import threading

import numpy as np
import pytest

import autograd_mini as am
from tests.compiler.comparing import Trainer, assert_same, batch, check_story, strict, warmed

pytestmark = strict


def batches(sizes):
    return zip(*(batch(size, seed) for seed, size in enumerate(sizes)), strict=True)


@pytest.mark.parametrize("form", [np.array, list, iter, lambda rows: am.Tensor(np.array(rows))])
@pytest.mark.parametrize("options", [{}, {"dropout": 0.3}, {"zero_grad": False}])
def test_steps(form, options):
    check_story(lambda trainer: am.for_each(trainer.step, *map(form, batches([5] * 9))), **options)


def test_batches_of_several_sizes_and_large_ones():
    sizes = [5] * 5 + [2000] * 6 + [5, 2000, 5, 5]
    check_story(lambda trainer: am.for_each(trainer.step, *batches(sizes)))


def test_state_is_checked_once_for_a_run(monkeypatch):
    trainer = Trainer(True)
    am.for_each(trainer.step, *batches([5] * 4))
    calls, call = [], type(trainer.step).__call__
    monkeypatch.setattr(type(trainer.step), "__call__", lambda *a: calls.append(a) or call(*a))
    assert len(am.for_each(trainer.step, *batches([5] * 20))) == 20
    assert len(calls) == 1


def test_an_error_leaves_the_steps_before_it_done():
    def story(trainer):
        xs, labels = batches([5] * 9)
        labels[7][0] = 3
        with pytest.raises((IndexError, ValueError), match="3"):
            am.for_each(trainer.step, xs, labels)
        return am.for_each(trainer.step, xs[:3], labels[:3])

    check_story(story)


def test_a_generator_may_change_the_state():
    def story(trainer):
        def inputs():
            for number, x in enumerate(xs):
                trainer.optimizer.eps = 1e-3 if number < 5 else 0.5
                yield x

        xs, labels = batches([5] * 10)
        return am.for_each(trainer.step, inputs(), labels)

    check_story(story)


def test_numbers_among_the_arguments():
    rows, factors = np.arange(36.0).reshape(12, 3), [2] * 6 + [3] * 6
    found = am.for_each(am.compile(lambda row, factor: row * factor), rows, factors)
    np.testing.assert_array_equal(found, rows * np.array(factors)[:, None])


def test_what_was_handed_out_does_not_change():
    def outcome(wrap):
        total = am.Tensor(np.zeros(3))

        def add(row):
            total.assign(total + row)
            return total[:2]

        before = total.numpy()
        return before, am.for_each(wrap(add), np.ones((8, 3)))

    assert_same(outcome(am.compile), outcome(lambda function: function))


def test_another_thread_sees_whole_steps():
    total, seen, done = am.Tensor(np.zeros(50_000)), set(), threading.Event()

    def add(row):
        total.assign(total + row)

    def watch():
        while not done.is_set():
            seen.add(np.ptp(total.numpy()))

    step = warmed(add, np.ones(1))
    (watcher := threading.Thread(target=watch)).start()
    am.for_each(step, np.ones((300, 1)))
    done.set()
    watcher.join()
    assert seen == {0} and (total.numpy() == 303).all()


def test_sequences_must_be_equally_long_and_then_nothing_runs():
    step = am.compile(lambda x, y: 1 / 0)
    with pytest.raises(ValueError, match="shorter"):
        am.for_each(step, [1, 2], [1])
    with pytest.raises(TypeError, match="at least one"):
        am.for_each(step)
    assert am.for_each(step, [], []) == []


def test_a_compiled_method():
    class Adder:
        def __init__(self):
            self.total = am.Tensor(np.zeros(2))

        @am.compile
        def add(self, row):
            self.total.assign(self.total + row)

    for adder in Adder(), Adder():
        assert am.for_each(adder.add, np.ones((9, 2))) == [None] * 9
        assert adder.add.is_compiled and (adder.total.numpy() == 9).all()
