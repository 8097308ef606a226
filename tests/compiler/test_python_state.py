"""A compiled function follows the Python state that it reads, or says that it runs eagerly."""

import cProfile
import dataclasses
import functools
import itertools
import random
import time
import types
from collections import deque

import numpy as np
import pytest

import autograd_mini as am
from tests.compiler.comparing import assert_same, strict, warmed

pytestmark = strict
X = am.Tensor([1.0, 2.0, 3.0])
SCALE = 2.0
config = types.SimpleNamespace(scale=2.0)


def assert_scaled(step, factor, *args):
    """Right on the very next call, and compiled again after two."""
    for _ in range(3):
        assert_same(step(X, *args), X * factor)
    assert step.is_compiled


def test_number_as_argument():
    step = warmed(lambda x, k: x * k, X, 2.0)
    for factor in (5.0, 2.0, -0.0, 3, np.float64(4)):
        assert_scaled(step, factor, factor)
    assert_same(step(X, k=7.0), X * 7)


def test_global(monkeypatch):
    step = warmed(lambda x: x * SCALE, X)
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert_scaled(step, 5)


def test_closure():
    scale = 2.0
    step = warmed(am.no_grad()(lambda x: x * scale), X)
    scale = 5.0
    assert_scaled(step, 5)


def test_attribute_read_by_a_called_function(monkeypatch):
    def scaled(x):
        return x * config.scale

    step = warmed(lambda x: scaled(x), X)
    monkeypatch.setattr(config, "scale", 5.0)
    assert_scaled(step, 5)


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: float = 2.0


def holders():
    class Base:
        scale = 2.0

        @property
        def derived(self):
            return self.scale

        def __call__(self):
            return self.scale

    class Child(Base):
        pass

    def reader(table={"k": 2.0}):  # noqa: B006
        return table["k"]

    def on(item, name="scale"):
        return functools.partial(setattr, item, name)

    def at(item, key):
        return functools.partial(item.__setitem__, key)

    child, slotted, module = Child(), Slotted(), types.ModuleType("settings")
    module.scale, nested, queue, array = 2.0, {"a": [0, {"b": 2.0}]}, deque([2.0]), np.array([2.0])
    name, get = "".join(["sca", "le"]), nested["a"][1].get
    return {
        "class attribute": (lambda: child.scale, on(Base)),
        "shadowing attribute": (lambda: child.scale, on(child)),
        "attribute of a subclass": (lambda: child.scale, on(Child)),
        "property": (lambda: child.derived, on(child)),
        "callable object": (child, on(child)),
        "slot": (lambda: slotted.scale, on(slotted)),
        "computed name": (lambda: getattr(slotted, name), on(slotted)),
        "module": (lambda: module.scale, on(module)),
        "nested containers": (lambda: nested["a"][1]["b"], at(nested["a"][1], "b")),
        "method of a dict": (lambda: get("b"), at(nested["a"][1], "b")),
        "deque": (lambda: queue[0], at(queue, 0)),
        "default argument": (reader, at(reader.__defaults__[0], "k")),
        "partial": (functools.partial(lambda s: s.scale, slotted), on(slotted)),
        "array": (lambda: array, at(array, 0)),
        "number from an array": (lambda: float(array.sum()), at(array, 0)),
    }


@pytest.mark.parametrize("kind", holders())
def test_number_behind(kind):
    read, write = holders()[kind]
    step = warmed(lambda x: x * read(), X)
    write(5.0)
    assert_scaled(step, 5)


def test_number_in_a_users_op():
    scale = [2.0]
    op = am.Op("scaled", lambda x: x * scale[0], lambda g, out, x: g * scale[0])
    step = warmed(lambda x: op(x), X)
    scale[0] = 5.0
    assert_scaled(step, 5)


def test_object_as_argument_and_method():
    class Scaler:
        scale = 2.0

        @am.compile
        def apply(self, x):
            return x * self.scale

    scaler = Scaler()
    for scaler.scale in (2.0, 2.0, 2.0, 5.0, 5.0, 5.0):
        assert_same(scaler.apply(X), X * scaler.scale)
    assert Scaler.apply.is_compiled


def test_global_that_shares_an_attributes_name_is_not_watched(monkeypatch):
    step = warmed(lambda x: x * config.scale, X)
    monkeypatch.setitem(globals(), "scale", 1)
    step(X)
    assert step.is_compiled


def test_number_that_never_settles():
    step = am.compile(lambda x, k: x * k)
    with pytest.warns(am.CompileWarning, match="an argument changes on every call"):
        for k in range(80):
            assert_same(step(X, k + 0.5), X * (k + 0.5))
    for _ in range(32):
        step(X, 2.0)
    assert_scaled(step, 2, 2.0)


def restless():
    rng, counter = np.random.default_rng(0), itertools.count()
    return {
        "np.random": lambda x: x + np.random.rand(3),
        "a generator": lambda x: x + rng.random(),
        "a fresh generator": lambda x: x + np.random.default_rng().random(),
        "random": lambda x: x + random.random(),
        "the clock": lambda x: x + time.perf_counter_ns() % 10**9,
        "an iterator": lambda x: x + next(counter),
    }


@pytest.mark.parametrize("kind", restless())
def test_fresh_numbers_stay_fresh(kind):
    step = am.compile(restless()[kind])
    with pytest.warns(am.CompileWarning, match="test_python_state.py"):
        results = {step(X).sum().item() for _ in range(6)}
    assert len(results) == 6


def test_rare_random_branch_is_not_frozen():
    step = am.compile(lambda x: x * 2 if np.random.rand() < 1e-9 else x)
    with pytest.warns(am.CompileWarning, match="numpy.random"):
        step(X), step(X)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 2 if x.sum() > 7 else x,
        lambda x: x * x.sum().item(),
        lambda x: x * len(x[x > 2.5]),
        lambda x: x * np.histogram(x)[1][1],
    ],
)
def test_value_taken_into_python(function):
    step = am.compile(function)
    with pytest.warns(am.CompileWarning, match=r"test_python_state.py:\d+: lambda x"):
        for shift in (0, 0, 0, 0, 1, 2):
            assert_same(step(X + shift), function(X + shift))


def test_side_effects_happen_on_each_call(capsys):
    losses, calls = [], 0

    def appends(x):
        losses.append(x.sum())

    def counts(x):
        nonlocal calls
        calls += 1

    for function in (appends, counts, lambda x: print("step")):
        step = am.compile(function)
        with pytest.warns(am.CompileWarning):
            for shift in range(6):
                step(X + shift)
    assert [loss.item() for loss in losses] == [6, 9, 12, 15, 18, 21]
    assert (calls, capsys.readouterr().out) == (6, "step\n" * 6)


def test_array_argument_changed_in_place():
    def bump(array):
        array += 1

    step, array = am.compile(bump), np.zeros(2)
    with pytest.warns(am.CompileWarning, match="in place"):
        for _ in range(5):
            step(array)
    assert array.tolist() == [5, 5]


def test_state_made_on_the_first_call():
    state = {}

    def count(x):
        if not state:
            state["total"] = am.Tensor(np.zeros(3))
        state["total"] += x

    step = am.compile(count)
    for _ in range(6):
        step(X)
    assert step.is_compiled
    assert_same(state["total"], X * 6)


def test_a_profiler_survives_recording():
    with cProfile.Profile() as profile:
        warmed(lambda x: x * 2.0, X)
        holders()
    assert "holders" in {getattr(entry.code, "co_name", "") for entry in profile.getstats()}


def test_list_argument_is_the_callers_own():
    def descend(weights, x):
        weights[0] = weights[0] - x

    step, weights = am.compile(descend), [np.zeros(3)]
    with pytest.warns(am.CompileWarning, match="a list or a dict"):
        for _ in range(5):
            step(weights, np.ones(3))
    assert_same(weights, [np.full(3, -5.0)])


def test_array_argument_passes_for_an_array():
    def prepare(x):
        x = am.Tensor(x / 2) if isinstance(x, np.ndarray) else x
        y = x.numpy() if not isinstance(x, am.Tensor) else x
        return y if isinstance(np.ones(1) + 1, np.ndarray) else None

    assert_same(warmed(prepare, np.ones(3))(np.arange(3.0)), am.Tensor([0, 0.5, 1]))
    untouched = warmed(lambda x: x * 1.0 if isinstance(x, am.Tensor) else x * 2.0, np.ones(3))
    assert_same(untouched(np.ones(3)), np.full(3, 2.0))


def test_write_through_a_view_of_an_array():
    def centre(x):
        x = x.copy()
        for row in x:
            row -= row.mean()
        return x

    x = np.arange(6.0).reshape(2, 3)
    assert_same(warmed(centre, x)(x**2), centre(x**2))


def test_users_op_that_writes_through_a_view():
    def forward(x):
        y = x * 2
        head = y[:2]
        head += 1
        return y

    op = am.Op("bump", forward, None)
    assert_same(warmed(op, X)(X), am.Tensor([3.0, 5.0, 6.0]))


@pytest.mark.parametrize("lookup", [dict.get, dict.__getitem__])
def test_dict_with_attribute_access(lookup):
    settings = type("Settings", (dict,), {"__getattr__": lookup})(scale=2.0)
    step = warmed(lambda x: x * settings.scale, X)
    settings["scale"] = 5.0
    assert_scaled(step, 5)


def test_module_handed_to_a_helper():
    module = types.ModuleType("settings")
    module.factor = 2.0

    def scaled(x, settings):
        return x * settings.factor

    step = warmed(lambda x: scaled(x, module), X)
    module.factor = 5.0
    assert_scaled(step, 5)


def test_counter_named_like_a_method_is_not_watched():
    trainer = types.SimpleNamespace(sum=0, scale=2.0)
    step = warmed(lambda x: x.sum() * trainer.scale, X)
    trainer.sum += 1
    step(X)
    assert step.is_compiled


def test_writing_to_a_file_goes_on(tmp_path):
    with open(tmp_path / "log", "w") as log, pytest.warns(am.CompileWarning):
        step = am.compile(lambda x: log.write("."))
        for _ in range(5):
            step(X)
    assert (tmp_path / "log").read_text() == "....."


@pytest.mark.parametrize(
    "copy", [np.copy, lambda x: x.copy(), lambda x: x.flatten(), lambda x: x.astype(x.dtype)]
)
def test_write_into_a_copy_leaves_the_argument_alone(copy):
    def bumped(x):
        y = copy(x)
        y += 1
        return y

    step, x = am.compile(bumped), np.zeros(3)
    assert_same([step(x) for _ in range(3)], [np.ones(3)] * 3)
    assert step.is_compiled and not x.any()


def test_write_into_one_gradient_leaves_the_other_alone():
    def doubled(a, b):
        first, second = am.grad(lambda a, b: np.square(a + b).sum(), (0, 1))(a, b)
        first *= 2
        return first, second

    step, x = am.compile(doubled), np.ones(3)
    assert_same([step(x, x + 1) for _ in range(3)], [doubled(x, x + 1)] * 3)
    assert step.is_compiled
