"""Whatever the pattern of calls, recording stops where it does not pay."""

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini.compiler.frontend.kinds import Kind
from tests.compiler.comparing import assert_same, strict

pytestmark = strict


def recurrent(x):
    h = x[0]
    for row in x:
        h = np.tanh(h * 0.5 + row)
    return h.sum()


@pytest.fixture
def recordings(monkeypatch):
    record, made = Kind.record, []
    monkeypatch.setattr(Kind, "record", lambda *args: made.append(None) or record(*args))
    return made


def test_many_lengths_are_each_recorded_once_at_most(recordings):
    step, inputs = am.compile(am.grad(recurrent)), [np.ones((n, 4)) for n in range(5, 30)]
    for x in inputs * 6:
        got = step(x)
    assert_same(got, am.grad(recurrent)(x))
    assert 10 <= len(recordings) <= 25


def test_lengths_that_never_return_stop_being_recorded(recordings):
    step = am.compile(am.grad(recurrent))
    with pytest.warns(am.CompileWarning, match="pad"):
        for n in np.repeat(range(100, 130), 3):
            step(np.ones((n, 4)))
    assert len(recordings) < 12


def test_the_warning_about_changing_sizes_offers_padding():
    step = am.compile(recurrent)
    with pytest.warns(am.CompileWarning, match="shape.*changes on every call; pad") as caught:
        for n in range(1, 40):
            step(np.ones((1, n)))
    assert [each.filename for each in caught] == [__file__]


def test_a_line_that_does_not_run_is_no_reason():
    verbose = False

    def f(x):
        if verbose:
            print(type(x), np.random.rand())
        return x * 2

    step = am.compile(f)
    for _ in range(3):
        step(np.ones(2))
    assert step.is_compiled
    verbose = True
    with pytest.warns(am.CompileWarning, match="print") as caught:
        step(np.ones(2)), step(np.ones(2))
    assert [each.filename for each in caught] == [__file__]
