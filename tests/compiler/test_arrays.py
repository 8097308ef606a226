"""An array argument answers as an array would, and an array from outside is read on each call."""

import collections
import copy
import functools
import itertools
import numbers
import pickle
import types

import numpy as np
import pytest
import scipy.sparse

import autograd_mini as am
from tests.compiler.comparing import assert_same, check_pure, strict, warmed

pytestmark = strict
A = np.array([[3.0, 1.0, 2.0], [0.5, 6.0, 4.0]])


@functools.singledispatch
def dispatched(x):
    return x * 1


dispatched.register(np.ndarray, lambda x: x / 255)


def matched(x):
    match x:
        case np.ndarray():
            return x / 255
    return x * 1


COMPILED = """
dispatched(x); matched(x); x * np.isscalar(x.sum()); x * np.isscalar(x)
x * isinstance(x.sum(), numbers.Real); x * isinstance(x[0, 0], float); x * hasattr(x, "detach")
x * isinstance(x.sum(), collections.abc.Iterable); x * np.iterable(x.sum()); x * x.nbytes
x.real * x.itemsize; divmod(x, 2); divmod(7, x); np.add(x, 1, out=x.copy()); x.max(axis=0)
[row + 1 for row in x]; np.sort(x)[:, ::-1] * 1; x.T.flatten(); x.max(initial=5)
am.one_hot(x.argmax(1), 3); A[0][x.argmax(1)]; np.take(A, x.argmin()); x * len(A) + A.mean()
np.argsort(x); x * (x.__class__ is np.ndarray); x[A > 1]; x.sum() * float(A[0, 0]); x is x
"""
EAGER = """
x / 255 if type(x) is np.ndarray else x; np.ndarray.sum(x); x.tobytes()
x * x.flags.c_contiguous; np.asarray(x) * 2; x.view(np.int64); x * (3.0 in x); x * bool(x[0, 0] > 4)
pickle.loads(pickle.dumps(x)); np.unique(x.round()); x[x > 2]; bytes(memoryview(x))
f"{x[0, 0]:.1f}"; copy.copy(x); copy.deepcopy(x)
np.apply_over_axes(np.sum, x, 0); x[: x.argmax()] * 1; np.add(x, 1, out=np.empty((2, 3)))
"""


def functions(text):
    codes = text.strip().replace("\n", "; ").split("; ")
    return pytest.mark.parametrize("f", [eval(f"lambda x: {code}") for code in codes], ids=codes)


@functions(COMPILED)
def test_question(f):
    assert collections and copy and numbers and pickle  # which the questions use
    step = warmed(f, A + 1)
    assert_same(step(A[::-1] * 2), f(A[::-1] * 2))
    assert step.is_compiled


@functions(EAGER)
def test_question_that_only_the_real_array_can_answer(f):
    step = am.compile(f)
    with pytest.warns(am.CompileWarning):
        for x in (A + 1, A + 1, A + 1, A[::-1] * 2):
            assert_same(step(x), f(x))


def test_argsort_of_random_numbers():
    step = warmed(lambda: np.argsort(am.rand(9)))
    am.manual_seed(0)
    order = step()
    am.manual_seed(0)
    assert_same(order, np.argsort(am.rand(9)))


def test_out_on_an_argument():
    step, x = am.compile(lambda x: np.add(x, 1, out=x)), np.zeros(2)
    with pytest.warns(am.CompileWarning, match="in place"):
        assert all(step(x) is x for _ in range(4))
    assert x.tolist() == [4, 4]


def test_a_captured_array_that_is_written_to():
    count = np.zeros(1)
    step = am.compile(lambda: np.add(count, 1, out=count)[0])
    with pytest.warns(am.CompileWarning, match="count"):
        assert [step() for _ in range(5)] == [1, 2, 3, 4, 5]


def test_no_tracer_is_left_behind():
    kept, box = collections.deque(), types.SimpleNamespace()

    def keep(x):
        kept.append((x.sum(), [x * A]))
        box.last = x + 1
        return types.SimpleNamespace(inner=x * 2)

    step = am.compile(keep)
    with pytest.warns(am.CompileWarning):
        results = [step(A + 1) for _ in range(2)]
    found = [box.last, results[1].inner, kept[1][1][0], A]
    assert [type(x) for x in (*found, kept[1][0])] == [np.ndarray] * 4 + [np.float64]


def test_large_captured_data_is_neither_copied_nor_compared():
    data = (np.zeros((6000, 785), np.float32)[:, 1:], np.arange(6000))
    step = warmed(lambda rows: data[0][rows].sum(1) / len(data[0]) + data[1][rows], np.arange(3))
    data[0][5] = 6000
    assert_same(step(np.array([5, 0, 1])), np.array([789.0, 0, 1]))
    assert step.is_compiled


def test_large_data_that_python_reads_would_cost_more_to_check_than_to_run():
    data = np.ones(1_000_000)
    step = am.compile(lambda x: x * float(data[0]))
    with pytest.warns(am.CompileWarning, match="`data`.*would cost more"):
        step(A), step(A)


def test_an_array_that_is_both_an_argument_and_captured():
    step = check_pure(lambda x: x - A, A)
    assert_same(step(A + 1), np.ones_like(A))
    assert step.is_compiled


@pytest.mark.parametrize("kind", [np.array, am.Tensor])
def test_which_arguments_are_the_same_object(kind):
    a, b, c = (kind(A) for _ in range(3))

    def f(x, y):
        return x * (1 + (x is y) + 2 * (x is c))

    for recorded, then in itertools.permutations([(a, b), (a, a), (c, b)], 2):
        assert_same(warmed(f, *recorded)(*then), f(*then))


@pytest.mark.parametrize(
    "use", [am.Tensor, lambda f: f.to_numpy() * 2, lambda f: f.values + len(f)]
)
def test_a_data_frame(use):
    frame = pytest.importorskip("pandas").DataFrame
    step = warmed(lambda table: use(table), frame(A))
    assert_same(step(frame(A * 2)), use(frame(A * 2)))
    assert step.is_compiled


def test_a_data_frame_that_is_used_as_one():
    frame = pytest.importorskip("pandas").DataFrame
    step = am.compile(lambda table: am.Tensor(table["a"]) * 2)
    with pytest.warns(am.CompileWarning):
        for columns in ("abc", "abc", "abc", "cba"):
            got = step(frame(A, columns=list(columns)))
    assert got.tolist() == [4, 8]


def test_a_sparse_matrix_as_an_ops_setting():
    multiply = am.Op("by", lambda x, by: by @ x, lambda g, out, x, by: by.T @ g)
    matrix = scipy.sparse.csr_array(A)
    f = am.grad(lambda x: (multiply(x, by=matrix) ** 2).sum())
    step = warmed(f, np.ones(3))
    matrix.data *= 2
    assert_same(step(np.arange(3.0)), f(np.arange(3.0)))


def test_an_op_is_not_known_by_its_name():
    op = am.Op("exp", np.exp2, None, kind="elementwise")
    assert warmed(op, am.Tensor([3.0]))(am.Tensor([4.0])).tolist() == [16]


def test_a_users_forward_runs_once_in_each_call(capsys):
    op = am.Op("noisy", lambda x: print(end=".") or x * 2, None)
    step = warmed(lambda x: op(x) + 1, am.Tensor(A))
    assert_same(step(am.Tensor(A + 1)), am.Tensor(2 * A + 3))
    assert capsys.readouterr().out == "...."


@pytest.mark.parametrize("kind", [np.array, am.Tensor])
def test_results_that_are_views_stay_views(kind):
    def views(x):
        y = x * 2
        return x[0], y, y.T, y

    x = kind(A)
    row, y, flipped, again = warmed(views, x)(x)
    row += 1
    y[0, 1] = 9
    assert (x[0, 0], flipped[1, 0]) == (4, 9) and again is y


def test_a_write_whose_reach_depends_on_the_memory_order():
    def f(x):
        y = x * 1
        y.reshape(-1)[0] = 9
        return y

    step = warmed(f, A.copy())
    assert_same(step(np.asfortranarray(A)), f(np.asfortranarray(A)))


def test_a_result_lies_in_memory_as_eagers_does():
    assert warmed(lambda x: x.T * 2, A + 1)(A + 1).flags.f_contiguous


def test_a_tensors_views_see_a_compiled_write():
    buffer = am.Tensor(np.zeros((2, 2)))

    def bump(x):
        buffer[0] += x
        return x * 1

    step, one = warmed(bump, am.Tensor([1.0, 1.0])), am.Tensor([1.0, 1.0])
    view, snapshot = buffer[0], buffer.detach()
    step(one)
    assert step.is_compiled and (view.tolist(), snapshot[0].tolist()) == ([4, 4], [3, 3])
    assert step(view).tolist() == view.tolist() == [8, 8]


def test_an_error_that_the_function_catches():
    def inverse(x):
        try:
            return np.linalg.inv(x)
        except np.linalg.LinAlgError:
            return x * 0

    for kind in (np.array, am.Tensor):
        step = am.compile(inverse)
        with pytest.warns(am.CompileWarning, match="error"):
            results = [step(kind(x)) for x in [np.zeros((2, 2))] * 3 + [np.eye(2)]]
        assert_same(results[-1], kind(np.eye(2)))


def test_seterr_is_followed():
    step = warmed(lambda x: 1 / x, A)
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        step(A * 0)
    with np.errstate(all="ignore"):
        assert np.isinf(step(A * 0)).all() and step.is_compiled
