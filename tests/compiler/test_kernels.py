"""The kernels at sizes that threads share, their accuracy, and their cache."""

import errno
import os
import subprocess
import sys
from subprocess import PIPE

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.compiler.runtime import cache
from autograd_mini.compiler.runtime.autotuner import Autotuner
from autograd_mini.core.operators import REGISTRY
from tests.compiler.comparing import (
    Trainer,
    assert_same,
    check_pure,
    check_story,
    strict,
    train,
    warmed,
)

pytestmark = strict
rng = np.random.default_rng(0)


@pytest.mark.parametrize(
    "shapes",
    [
        [(301, 37), (37, 53)],
        [(40, 611), (611, 53)],
        [(40, 37), (37, 211)],
        [(5, 40, 37), (5, 37, 53)],
    ],
)
def test_products_and_their_gradients(shapes, threads):
    a, b = (rng.standard_normal(shape).astype(np.float32) for shape in shapes)
    check_pure(am.value_and_grad(lambda a, b: np.square(a @ b).sum(), (0, 1)), a, b)


def convolutional():
    return [
        *(nn.RandomShift(1), nn.RandomHorizontalFlip(), nn.Conv2d(2, 18, 3, padding=1)),
        *(nn.BatchNorm2d(18), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(18, 5, 2, dilation=2)),
        *(nn.Flatten(), nn.Linear(45, 3)),
    ]


def test_convolutional_step(threads):
    check_story(lambda t: train(t, size=41, shape=(2, 11, 11)), 2e-3, layers=convolutional)


def test_same_seed_and_threads_give_the_same_bits(threads, monkeypatch):
    switch, switches = Autotuner.switch, []
    monkeypatch.setattr(Autotuner, "switch", lambda self: switches.append(switch(self)))

    def bits():
        trainer = Trainer(compiled=True, layers=convolutional)
        train(trainer, 60, size=41, shape=(2, 11, 11))
        return [weight.numpy().tobytes() for weight in trainer.model.parameters()]

    assert bits() == bits()
    assert len(switches) >= (4 if threads > 1 else 0)


def test_long_float32_sum_keeps_its_precision():
    x = np.full(3_000_001, 0.1, np.float32)
    check_pure(np.sum, x, tolerance=1e-6)


def test_long_float32_products_and_columns_keep_theirs(threads):
    p = np.full(1_000_000, 0.1, np.float32)
    exact = 1_000_000 * float(p[0]) ** 2
    assert warmed(lambda p: p @ p, p)(p) == pytest.approx(exact, rel=1e-6)
    wide = np.stack([p, p])
    np.testing.assert_allclose(warmed(lambda p: p @ p.T, wide)(wide), exact, rtol=1e-4)
    np.testing.assert_allclose(warmed(lambda p: p.mean(0), wide.T.copy())(wide.T.copy()), 0.1, 1e-6)


def test_a_batch_of_products_is_one_task_for_each_thread():
    a, b = rng.standard_normal((2, 20_000, 8, 8)).astype(np.float32)
    assert check_pure(np.matmul, a, b).source.count(": product of") <= am.get_num_threads()


FUNCTIONS = """exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos arctan
arcsinh arccosh arctanh"""


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_functions_are_within_a_few_ulp(name, dtype):
    info, function = np.finfo(dtype), getattr(np, name)
    sizes = np.geomspace(float(info.smallest_subnormal), float(info.max) / 2, 5000)
    spans = [np.linspace(0, 3, 5001), np.linspace(3, 760, 5000), np.arange(2000) * np.pi / 2]
    sizes = np.concatenate(
        [sizes, *spans, 1 + np.geomspace(1e-16, 1, 99), 1 - np.geomspace(1e-16, 1, 99)]
    )
    x = np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan, -1, 1, info.max]]).astype(dtype)
    with np.errstate(all="ignore"):
        step = warmed(function, x)
        got, exact = step(x), function(x.astype(np.longdouble)).astype(dtype)
        finite = np.isfinite(exact)
        np.testing.assert_array_equal(got[~finite], exact[~finite])
        assert (abs(got - exact)[finite] <= 5 * np.spacing(abs(exact[finite]))).all()
    assert "NumPy forward" not in step.source


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logarithms_of_powers_are_whole(dtype):
    n = np.arange(11, dtype=dtype)
    assert_same(
        warmed(lambda a, b: (np.log2(a), np.log10(b)), n + 1, n + 1)(2**n, 10**n), (n, n), 1e-30
    )


EDGES = [0.0, -0.0, 1, -1, 0.5, -2.5, 3, 7, 1e-40, 1e30, -1e30, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.uint8, np.int64, bool])
def test_every_elementwise_op_has_a_kernel_with_numpys_edges(dtype):
    info = np.iinfo(dtype) if np.dtype(dtype).kind in "iu" else None
    values = np.array([info.min, info.max, 0, 1, 2, 7, 8, 65, -1, -3] if info else EDGES).astype(
        dtype
    )
    x, y = (each.ravel() for each in np.meshgrid(values, values))
    ufuncs = [f for f, op in REGISTRY.items() if isinstance(f, np.ufunc) and op is not am.matmul]
    with np.errstate(all="ignore"):
        for ufunc in ufuncs:
            if ufunc.nout > 1 or ufunc.signature or getattr(np, ufunc.__name__, None) is not ufunc:
                continue  # the table has those that are not elementwise, and SciPy's
            operands = (x, y)[: ufunc.nin]
            try:
                expected = ufunc(*operands)
            except (TypeError, ValueError):
                continue
            if (
                expected.dtype == np.float16
                or ufunc(*map(am.Tensor, operands)).dtype != expected.dtype
            ):
                continue
            step = warmed(ufunc, *operands)
            got = step(*operands)
            np.testing.assert_allclose(
                got, expected, 1e-6, 1e-37, err_msg=ufunc.__name__, strict=True
            )
            if x.dtype.kind == "f":
                assert "NumPy forward" not in step.source, ufunc
            if x.dtype.kind == "f" and ufunc not in (np.maximum, np.minimum, np.fmax, np.fmin):
                zeros = expected == 0
                assert (np.signbit(got) == np.signbit(expected))[zeros].all(), ufunc


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint32, np.int64, np.uint64])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_cast_to_integers_is_numpys(dtype):
    step = warmed(lambda x: x.astype(dtype), np.ones(3))
    for value in (-0.9, 200.9, 2.0**63 + 2048, 2.0**64, 3e9, -1.0, np.nan, -np.inf):
        assert_same(step(np.full(3, value)), np.full(3, value).astype(dtype))


def test_einsum_of_small_integers():
    x = np.arange(100, 112, dtype=np.int8).reshape(3, 4)
    check_pure(lambda x: [np.einsum("ij,kj", x, x), np.einsum("ij->", x), x @ x.T], x)


def test_a_loop_over_rows_writes_in_place_and_shares_its_kernels():
    def kernels(steps):
        def f(x):
            out = np.zeros_like(x)
            for t in range(1, steps):
                out[t] = np.tanh(out[t - 1] + x[t])
            return out.sum()

        source = check_pure(am.value_and_grad(f), rng.standard_normal((steps, 40))).source
        assert source.count(f"loop over {steps * 40}") < 6
        return source.count("def kernel")

    assert kernels(200) <= kernels(50) + 2


def test_floating_point_mode_is_left_alone():
    train(Trainer(compiled=True))
    assert np.float32(1e-30) * np.float32(1e-10) > 0


def test_integers_wrap_and_cast_as_in_numpy():
    x = np.array([0, 1, 127, 200, 255], np.uint8)
    check_pure(lambda x: [x * 3 + 200, x.astype(np.int8) / 2, x > 300, (x > 1).sum(), -x], x)


SCRIPT = """
import sys, numpy as np, autograd_mini as am
x = np.linspace(-1, 1, 21 * 21, dtype=np.float32).reshape(21, 21)
def function(x):
    return np.exp(x @ x.T).sum(axis=1)
step = am.compile(function)
for _ in range(3):
    np.testing.assert_allclose(step(x), function(x), rtol=1e-4)
print(step.is_compiled, "autograd_mini.compiler.cpu.language" in sys.modules)
"""


def test_processes_share_the_cache_on_a_processor_without_wide_vectors(tmp_path):
    plain = {"AUTOGRAD_MINI_CACHE": str(tmp_path), "AUTOGRAD_MINI_CPU": "generic"}

    def start():
        command = [sys.executable, "-c", SCRIPT]
        try:
            return subprocess.Popen(command, env=os.environ | plain, stdout=PIPE, text=True)
        except OSError as error:
            if error.errno == errno.ENOEXEC:
                pytest.skip("an emulated Python cannot start another")
            raise

    racing = [start(), start()]
    assert all(process.communicate()[0].startswith("True") for process in racing)
    assert start().communicate()[0] == "True False\n"


@pytest.mark.parametrize("damage", [lambda code: b"", lambda code: code[:-9] + b"?" + code[-8:]])
def test_damaged_kernel_is_rebuilt(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOGRAD_MINI_CACHE", str(tmp_path))
    source = "def kernel(table):\n    return 0"
    cache.machine_code(source, "kernel_test")
    (path,) = cache.folder().iterdir()
    path.write_bytes(broken := damage(path.read_bytes()))
    code = cache.machine_code(source, "kernel_test")
    assert code != broken[32:] and path.read_bytes()[32:] == code


def test_missing_extra_is_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    with pytest.raises(ImportError, match=r"^am.compile needs llvmlite: .*fast.*$"):
        am.compile(print)
