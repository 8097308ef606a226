"""Real `mpiexec` jobs on this host."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from autograd_mini.training import mpi, train
from tests.training.making import (
    COMMAND,
    STATEFUL,
    history,
    metrics,
    start,
    weights,
    write_model,
)

MPIEXEC = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}")
needs_mpi = pytest.mark.skipif(
    not (MPIEXEC and importlib.util.find_spec("mpi4py")), reason="needs mpi4py and mpiexec"
)
pytestmark = pytest.mark.usefixtures("no_report")
CLIPPED = "clip=lambda parameters: optim.clip_grad_norm(parameters, 0.2),"

OWN_LOOP = """
import numpy as np
import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.training import mpi

model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(), nn.Linear(6, 3))  # unseeded
optimizer = optim.Adam(model.parameters(), lr=0.1)
am.manual_seed(0)

@mpi.data_parallel(model)
def backward(x, y):
    loss = am.cross_entropy(model(x), y)
    loss.backward()
    return loss

x, y = np.random.default_rng(0).random((11, 4), np.float32), np.arange(11) % 3
for size in (11, 5, 3):
    optimizer.zero_grad()
    loss = backward(x[:size], y[:size])
    optimizer.step()
extras = {"loss": loss, "mask": am.rand(9), "threads": am.get_num_threads()}
np.savez(f"rank{mpi.rank()}.npz", **model.state_dict(), **extras)
if mpi.world().allreduce(1) and mpi.rank() == 2:
    raise KeyError("my own bug")
mpi.world().Barrier()
"""


def job(ranks, *command, **environment):
    with start(MPIEXEC, "-n", ranks, *command, **environment) as process:
        try:
            out, errors = process.communicate(timeout=100)
        finally:
            process.terminate()
    return process.returncode, out, errors


def assert_close_runs(folder, expected):
    for key, value in weights(expected).items():
        np.testing.assert_allclose(weights(folder)[key], value, atol=1e-5)
    for ours, theirs in zip(history(folder), history(expected), strict=True):
        for key in ("train_loss", "train_accuracy", "test_loss", "test_accuracy"):
            assert ours[key] == pytest.approx(theirs[key], abs=1e-5)


@needs_mpi
@pytest.mark.parametrize(("ranks", "path", "batch"), [(3, "eager", 16), (2, "compiled", 25)])
def test_ranks_give_the_weights_of_one_process(tmp_path, data, ranks, path, batch):
    # 50 images in batches of 16 leave a last one of 2, and so two of three ranks idle.
    if path == "compiled":
        pytest.importorskip("llvmlite")
    model = write_model(tmp_path / "m.py", options=CLIPPED)
    options = ["--data", data, "--batch-size", batch, *["--eager"] * (path == "eager")]
    status, out, errors = job(ranks, *COMMAND, "train", model, *options)
    assert (status, errors) == (0, "")
    assert out.count("Test accuracy") == 1 and os.listdir("runs") == ["m"]
    assert f"s; {path}" in out.splitlines()[-2] and f"each of {ranks} ranks" in out
    assert metrics("runs/m")["threads"] <= max(1, os.cpu_count() // ranks)
    train(model, data, out="alone", batch_size=batch, eager=True)
    assert_close_runs("runs/m", "alone")


@needs_mpi
def test_one_ranks_failure_ends_the_job_and_any_number_of_ranks_resume_it(tmp_path, data):
    extra = (
        "import os\n"
        "from autograd_mini.training import loop, mpi\n"
        "calls = []\n"
        "def fragile(images):\n"
        "    calls.append(0)\n"
        "    if 'FAIL' in os.environ:\n"
        "        loop.CHECKPOINT_SECONDS = 0\n"
        "        assert (len(calls), mpi.rank()) != (7, 1), 'broken here'\n"
        "    return images"
    )
    model = write_model(tmp_path / "m.py", extra=extra, options="augment=fragile,")
    arguments = [*COMMAND, "train", model, "--data", data, "--eager", "--out", "cut"]
    status, _, errors = job(3, *arguments, FAIL="1")
    assert status and "rank 1" in errors and "broken here" in errors and "Traceback" not in errors
    assert len(history("cut")) == 1
    assert job(2, *arguments, "--resume")[0] == 0
    train(model, data, out="alone", eager=True)
    assert_close_runs("cut", "alone")


@needs_mpi
def test_an_error_on_all_ranks_is_said_once(tmp_path):
    model = write_model(tmp_path / "m.py", **STATEFUL)
    status, _, errors = job(2, *COMMAND, "train", model, "--data", "missing")
    assert status and errors.count("missing") == 1


@needs_mpi
def test_a_users_own_loop_keeps_the_ranks_identical_and_does_not_hang_on_a_bug():
    status, _, errors = job(3, sys.executable, "-c", OWN_LOOP)
    assert status and "my own bug" in errors
    first, *others = (dict(np.load(f"rank{rank}.npz")) for rank in range(3))
    assert first["threads"] <= max(1, os.cpu_count() // 3) and first["1.running_mean"].any()
    for other in others:
        assert not np.array_equal(other["mask"], first["mask"])
        np.testing.assert_equal(other | {"mask": 0}, first | {"mask": 0})


LEAVING = """
import sys
import numpy as np
from autograd_mini.training import mpi

for step in range(3):
    if (step, mpi.rank()) == (1, 1):
        {leave}
    mpi.all_sum(np.ones(1))
"""


@needs_mpi
@pytest.mark.parametrize("leave", ["sys.exit('no disk')", "raise SystemExit", "break"])
def test_a_rank_that_leaves_ends_the_job(leave):
    status, _, errors = job(2, sys.executable, "-c", LEAVING.format(leave=leave))
    assert status and "rank 1 has exited" in errors
    assert ("no disk" in errors) == ("no disk" in leave)


@needs_mpi
def test_a_launcher_that_sets_only_a_port_and_ranks_that_end_apart():
    code = (
        "import os, time; from autograd_mini.training import mpi; size = mpi.size(); "
        "time.sleep(mpi.rank() / 3); os.write(1, f\"{size}{'PMI_SIZE' in os.environ} \".encode())"
    )
    assert job(2, "-pmi-port", sys.executable, "-c", code) == (0, "2False 2False ", "")


def test_under_mpiexec_without_the_extra_train_says_so(monkeypatch, refused, model, data):
    monkeypatch.setenv("PMI_SIZE", "2")
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    mpi.world.cache_clear()
    assert "[mpi]" in refused("train", model, "--data", data)
    assert not Path("runs").exists()


def test_a_lone_process_pays_nothing(model, data):
    train(model, data, eager=True)
    assert mpi.data_parallel(None)(len) is len and "mpi4py.MPI" not in sys.modules
