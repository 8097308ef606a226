import errno
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from autograd_mini.training import RunError, Watcher, loop, open_run, train
from tests.training.making import (
    COMMAND,
    STATEFUL,
    assert_same_run,
    history,
    metrics,
    start,
    tiny_dataset,
    weights,
    write_model,
    write_npz,
)

pytestmark = pytest.mark.usefixtures("no_report")

# Waits for its signal in the middle of the third epoch, when an environment variable says so.
STALLING = """
import os, time
from autograd_mini.training import loop

class Stall(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        if self.calls == 10 and "STALL" in os.environ:
            print("stalled", flush=True)
            time.sleep(60)
        return nn.RandomShift(1)(x)

if "STALL" in os.environ:
    loop.CHECKPOINT_SECONDS = float(os.environ["STALL"])
"""


class Interrupter(Watcher):
    def __init__(self, steps):
        self.steps = steps

    def stepped(self, step, loss):
        self.steps -= 1
        if not self.steps:
            raise KeyboardInterrupt


def interrupted(steps, *arguments, **options):
    with pytest.raises(KeyboardInterrupt):
        train(*arguments, watcher=Interrupter(steps), **options)


@pytest.mark.parametrize(
    ("how", "pause", "status"), [(signal.SIGKILL, "0", -9), (signal.SIGINT, "1000", 130)]
)
def test_a_real_signal_loses_nothing(tmp_path, command, refused, data, how, pause, status):
    options = STATEFUL["options"].replace("nn.RandomShift(1)", "Stall()")
    model = write_model(tmp_path / "m.py", **STATEFUL | {"options": options, "extra": STALLING})
    arguments = ["train", model, "--data", data, "--eager", "--epochs", 5]
    with start(*COMMAND, *arguments, "--out", "cut", STALL=pause) as process:
        assert "stalled\n" in process.stdout
        assert "another process" in refused(*arguments, "--out", "cut", "--resume")
        process.send_signal(how)
        errors = process.communicate(timeout=30)[1]
    assert process.returncode == status and "Traceback" not in errors
    assert len(history("cut")) == 2

    assert "Resuming after epoch 2 of 5" in command("train", model, "--out", "cut", "--resume")
    command(*arguments, "--out", "whole")
    assert_same_run("cut", "whole")


@pytest.mark.parametrize("writes", range(1, 8))
def test_a_disk_that_fills_at_any_write_loses_nothing(monkeypatch, stateful, data, writes):
    def fsync(_):
        if next(calls) >= writes:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    calls, options = iter(range(1, 99)), {"validation": 0.2, "eager": True}
    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match=r"No space left.*--resume"):
            train(stateful, data, out="cut", **options)
    train(stateful, data, out="cut", resume=True, **options)
    train(stateful, data, out="whole", **options)
    assert_same_run("cut", "whole")
    assert sorted(os.listdir("cut")) == sorted(os.listdir("whole"))


def test_the_compiled_path_resumes_to_the_same_bits_and_agrees_with_eager(stateful, data):
    pytest.importorskip("llvmlite")
    options = {"batch_size": 25, "validation": None}
    interrupted(3, stateful, data, out="cut", **options)
    assert train(stateful, out="cut", resume=True).record.compiled
    train(stateful, data, out="whole", **options)
    assert_same_run("cut", "whole")
    assert not train(stateful, data, out="eager", eager=True, **options).record.compiled
    for key in ("1.weight", "2.running_var", "2.num_batches_tracked", "5.bias"):
        np.testing.assert_allclose(weights("whole")[key], weights("eager")[key], atol=1e-4)


def test_resuming_keeps_the_path_the_threads_and_the_settings(model, data):
    interrupted(5, model, data, out="cut", eager=True, threads=1, seed=3, batch_size=20, lr=0.2)
    record = train(model, out="cut", resume=True).record
    assert (record.compiled, record.threads) == (False, 1)
    assert (record.settings.seed, record.settings.batch_size, record.kept.lr) == (3, 20, 0.2)


def test_a_finished_run_can_be_made_longer_unless_it_has_a_schedule(model, stateful, data):
    train(model, data, out="cut", eager=True)
    train(model, out="cut", resume=True)
    train(model, out="cut", resume=True, epochs=5)
    train(model, data, out="whole", eager=True, epochs=5)
    assert_same_run("cut", "whole")
    train(stateful, data, out="scheduled", eager=True)
    with pytest.raises(RunError, match="began with --epochs 3"):
        train(stateful, out="scheduled", resume=True, epochs=5)


def test_a_run_is_never_overwritten_or_mixed_with_another(refused, model, stateful, data):
    train(model, data, out="run", eager=True)
    before = {file: file.read_bytes() for file in Path("run").iterdir()}
    other = write_npz(Path("other.npz"), tiny_dataset(count=51))
    again = ["train", model, "--out", "run"]
    assert "holds a run" in refused(*again, "--data", data)
    assert "other data" in refused(*again, "--resume", "--data", other)
    assert "began with --seed 0" in refused(*again, "--resume", "--seed", 1)
    assert "began with --epochs 3" in refused(*again, "--resume", "--epochs", 2)
    assert "another recipe" in refused("train", stateful, "--out", "run", "--resume")
    assert "no run to resume" in refused("train", model, "--out", "typo", "--resume")
    assert before == {file: file.read_bytes() for file in Path("run").iterdir()}

    Path("run/checkpoint.safetensors").write_bytes(b"damaged")
    assert "checkpoint.safetensors is damaged" in refused(*again, "--resume")
    Path("run/checkpoint.safetensors").unlink()
    assert "no checkpoint" in refused(*again, "--resume", "--data", data)


def test_runs_number_themselves_and_the_last_one_resumes(command, model, data):
    for _ in range(2):
        command("train", model, "--data", data, "--eager")
    command("train", model, "--resume", "--epochs", 4)
    assert [len(history(f"runs/{name}")) for name in ("plain", "plain-2")] == [3, 4]


def test_a_nan_stops_the_run_and_keeps_the_last_good_epoch(tmp_path, refused, data):
    extra = "factors = iter([1.0] * 5 + [math.nan])"
    options = "augment=lambda images: images * next(factors),"
    model = write_model(tmp_path / "m.py", extra=extra, options=options)
    line = refused("train", model, "--data", data, "--eager", "--out", "run")
    assert "nan in epoch 2, step 2" in line and "checkpoint of epoch 1" in line
    assert len(metrics("run")["epochs"]) == 1
    assert np.isfinite(open_run("run").predict(data)).all()


def test_weights_that_the_last_step_ruins_are_not_kept(refused, model, data):
    options = ["--eager", "--batch-size", 50, "--lr", 1e300, "--out", "run"]
    assert "last step of epoch 1" in refused("train", model, "--data", data, *options)
    assert "no epoch" in refused("evaluate", "run")
