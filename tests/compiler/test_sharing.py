"""A compiled function among threads, debuggers and profilers, and its copies."""

import copy
import io
import pdb
import pickle
import profile
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn
from tests.compiler.comparing import Trainer, assert_same, batch, strict, train, warmed

pytestmark = strict
X = np.random.default_rng(0).random((200, 64))


@pytest.fixture(autouse=True)
def hasty_switching():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def at_once(*jobs):
    start = threading.Barrier(len(jobs))
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [
            job.result() for job in [pool.submit(lambda j=j: (start.wait(), j())[1]) for j in jobs]
        ]


@pytest.mark.parametrize("trial", range(10))
def test_four_threads_from_the_first_call_on(trial):
    step = am.compile(lambda a, k: np.tanh(a * k + X).sum(1))

    def job(number):
        calls = [(X + n + number, 1.0 + number % 2) for n in range(30)]
        return lambda: [np.allclose(step(a, k), np.tanh(a * k + X).sum(1)) for a, k in calls]

    assert all(map(all, at_once(*map(job, range(4)))))
    assert type(X) is np.ndarray


def while_stepping(step, look, steps=300):
    done, seen = threading.Event(), []

    def run():
        try:
            for _ in range(steps):
                step()
        finally:
            done.set()

    def watch():
        while not done.is_set():
            seen.append(look())

    at_once(run, watch)
    return seen


def test_a_snapshot_that_another_thread_takes_never_changes():
    trainer = Trainer(True, layers=lambda: [nn.Linear(4, 3000), nn.Linear(3000, 3)])
    train(trainer)

    def look():
        state = [*trainer.model.state_dict().values(), trainer.model[1].weight.grad]
        return state, [tensor.numpy() for tensor in state]

    seen = while_stepping(lambda: trainer.step(*batch()), look, 100)
    assert len(seen) > 1 and type(trainer.model[0].weight) is nn.Parameter
    assert all(
        np.array_equal(a, b) for state, then in seen for a, b in zip(state, then, strict=True)
    )


def test_a_compiled_reader_never_sees_half_of_a_write():
    counts = am.Tensor(np.zeros(100_000))
    bump, spread = warmed(lambda: counts.assign(counts + 1)), warmed(lambda: np.ptp(counts))
    assert not any(while_stepping(bump, spread))
    assert counts[0] == 303


def test_two_steps_on_one_tensor_lose_no_update():
    counts = am.Tensor(np.zeros(10_000))
    steps = [warmed(lambda k=k: counts.assign(counts + k)) for k in (1, 1000)]
    at_once(*[lambda step=step: [step() for _ in range(200)] for step in steps])
    assert (counts == 203 * 1001).all()


def test_an_op_may_call_the_function_that_it_is_in():
    def inner(x):
        return step(am.Tensor(x - 1)).numpy() if x.sum() > 0 else x

    op = am.Op("inner", inner, None, kind="opaque")
    step = am.compile(lambda x: op(x) + 2)
    assert [step(am.Tensor([2.0])).item() for _ in range(4)] == [6] * 4


def test_calls_at_a_debuggers_prompt_record_nothing():
    scale = [2.0]
    step = am.compile(lambda x: x * scale[0])
    commands = io.StringIO("p [step(X) for _ in range(3)] and 1\ncontinue\n")
    pdb.Pdb(stdin=commands, stdout=io.StringIO(), nosigint=True).run("pass", {"step": step, "X": X})
    scale[0] = 5.0
    assert_same([step(X) for _ in range(3)], [X * 5] * 3)


def test_under_a_tracer_such_as_coverages():
    scale, lines = [2.0], []
    before = sys.gettrace()
    sys.settrace(trace := lambda frame, event, _: lines.append(frame.f_code.co_name))
    try:
        step = warmed(lambda x: x * scale[0], X)
        assert sys.gettrace() is trace
    finally:
        sys.settrace(before)
    scale[0] = 5.0
    assert_same(step(X), X * 5)
    assert lines.count("<lambda>") >= 2


def test_under_the_pure_python_profiler():
    assert profile.Profile().runcall(warmed, lambda x: x * 2, X).is_compiled


@pytest.mark.parametrize("name", ["pyinstrument", "torch"])
def test_under_a_profiler_in_c(name):
    library = pytest.importorskip(name)
    with (
        library.Profiler() if name == "pyinstrument" else library.profiler.profile(with_stack=True)
    ):
        assert_same(warmed(lambda x: x * 2, X)(X + 1), (X + 1) * 2)


@am.compile
def doubled(x):
    return x * 2


class Network(nn.Module):
    def __init__(self):
        self.layer = nn.Linear(64, 2)
        self.fast = am.compile(self.forward)

    @am.no_grad()
    def forward(self, x):
        return self.layer(x)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_runs_on_its_own_weights(clone):
    network = Network()
    before = [network.fast(X) for _ in range(3)][-1]
    twin, function = clone((network, doubled))
    twin.layer.bias.assign(twin.layer.bias.detach() + 1)
    assert_same([twin.fast(X) for _ in range(3)][-1], before + 1, 1e-6)
    assert_same([network.fast(X), [function(X) for _ in range(3)][-1]], [before, X * 2])
    assert twin.fast.is_compiled and function.is_compiled


def test_joblib():
    joblib = pytest.importorskip("joblib")
    step = warmed(lambda x: x * 2, X)
    assert_same(joblib.Parallel(2)(joblib.delayed(step)(X) for _ in range(2)), [X * 2] * 2)
