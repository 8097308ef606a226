"""The kernels at sizes that threads share, their accuracy, and their cache."""

import os
import subprocess
import sys

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.compiler.runtime import cache
from tests.compiler.comparing import Trainer, check_pure, check_story, strict, train, warmed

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


def test_same_seed_and_threads_give_the_same_bits(threads):
    def bits():
        trainer = Trainer(compiled=True, layers=convolutional)
        train(trainer, 12, size=41, shape=(2, 11, 11))
        return [weight.numpy().tobytes() for weight in trainer.model.parameters()]

    assert bits() == bits()


def test_long_float32_sum_keeps_its_precision():
    x = np.full(3_000_001, 0.1, np.float32)
    check_pure(np.sum, x, tolerance=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_are_within_a_few_ulp(dtype):
    info, functions = np.finfo(dtype), (np.exp, np.expm1, np.log, np.log1p, np.tanh)
    sizes = np.geomspace(float(info.smallest_subnormal), float(info.max) / 2, 20_000)
    sizes = np.concatenate([sizes, np.linspace(0, 3, 5000), np.linspace(3, 760, 20_000)])
    x = np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan, -1, 1, info.max]]).astype(dtype)
    with np.errstate(all="ignore"):
        results = warmed(lambda x: [function(x) for function in functions], x)(x)
        for function, got in zip(functions, results, strict=True):
            exact = function(x.astype(np.longdouble)).astype(dtype)
            finite = np.isfinite(exact)
            np.testing.assert_array_equal(got[~finite], exact[~finite])
            assert (abs(got - exact)[finite] <= 4 * np.spacing(abs(exact[finite]))).all(), function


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
        return subprocess.Popen(command, env=os.environ | plain, stdout=subprocess.PIPE, text=True)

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
