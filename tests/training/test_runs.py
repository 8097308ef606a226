"""Opening runs: whose they are, how old they are, and what other programs do to their files."""

import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from autograd_mini.training import RunError, Watcher, loop, open_run, train
from tests.training.making import COMMAND, assert_same_run, history, metrics, write_model

pytestmark = pytest.mark.usefixtures("no_report")
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("arguments", [["evaluate", "run"], ["predict", "run", "stripes.npz"]])
def test_a_model_file_runs_only_if_trained_here_or_trusted(
    monkeypatch, tmp_path, command, refused, data, arguments
):
    train(write_model(Path("m.py"), extra="open('ran', 'w').close()"), data, out="run", eager=True)
    expected = command(*arguments)
    Path("ran").unlink()
    with monkeypatch.context() as patch:
        patch.setenv("AUTOGRAD_MINI_CACHE", str(tmp_path / "another user"))
        assert "--trust" in refused(*arguments) and not Path("ran").exists()
        assert command(*arguments, "--trust") == expected
        assert "--trust" in refused(*arguments)  # it held for that once
    Path("run/model.py").write_text(Path("m.py").read_text() + "# changed")
    assert "--trust" in refused(*arguments)


def test_a_run_cannot_pass_its_model_file_off_as_a_shipped_one(refused):
    file = Path(shutil.copytree(FIXTURES / "run_format_1", "run"), "metrics.json")
    Path("run/model.py").write_text("open('ran', 'w')")
    file.write_text(json.dumps(metrics("run") | {"built_in": True, "model": "run/model.py"}))
    assert "--trust" in refused("evaluate", "run") and not Path("ran").exists()


def test_a_run_of_format_1_goes_on_reading_its_data_verbatim(monkeypatch):
    # Its file has a header of numbers, 16 columns, pixels up to 16 and EMNIST's name, each of
    # which is read otherwise for a new run. The figures are those of the version that stored it.
    monkeypatch.chdir(shutil.copytree(FIXTURES / "run_read_verbatim", "run"))
    assert metrics(".")["format"] == 1
    answers = open_run(".", trust=True).evaluate()
    np.testing.assert_allclose(answers.probabilities[0], [0.330595, 0.291275, 0.37813], atol=1e-6)
    last = train("model.py", out=".", resume=True, epochs=4).record.epochs[-1]
    assert (last.train_loss, last.test_loss) == pytest.approx((0.951315, 1.034323), abs=1e-5)
    assert metrics(".")["format"] == 2 and open_run(".").evaluate().accuracy == last.test_accuracy


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("model", "evaluate run"), ("checkpoint", "train mnist_relu --out run --resume")],
)
def test_a_stretch_of_zeros_in_the_weights_is_an_error(refused, data, name, arguments):
    train("mnist_relu", data, out="run", epochs=1, eager=True)
    whole = (file := Path(f"run/{name}.safetensors")).read_bytes()
    file.write_bytes(whole[:-9000] + bytes(8000) + whole[-1000:])
    assert f"{name}.safetensors is damaged" in refused(*arguments.split())


def test_a_second_run_in_the_folder_is_refused(model, data):
    class Intruder(Watcher):
        def epoch_done(self, record):
            with pytest.raises(RunError, match="another process"):
                train(model, out="run", resume=True)

    assert train(model, data, out="run", eager=True, watcher=Intruder()).record.finished
    assert train(model, out="run", resume=True).record.finished  # the lock has gone


@pytest.fixture
def held_open(monkeypatch):
    """Names of files that cannot be replaced, as on Windows while a program has them open."""
    names, replace = set(), os.replace

    def guarded(source, target):
        if Path(target).name in names and os.path.exists(target):
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", guarded)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    return names


@pytest.mark.parametrize("name", ["metrics.json", "model.safetensors", "checkpoint.safetensors"])
def test_a_run_goes_on_while_a_file_is_open_elsewhere(held_open, model, data, name):
    class Reader(Watcher):
        def epoch_done(self, record):
            (held_open.discard if record.finished else held_open.add)(name)

    assert train(model, data, out="run", eager=True, watcher=Reader()).stale_files == []
    train(model, data, out="whole", eager=True)
    assert_same_run("run", "whole")


def test_a_file_that_stays_open_is_named_and_written_later(
    held_open, command, refused, model, data
):
    held_open.add("metrics.json")
    arguments = ["train", model, "--data", data, "--eager"]
    assert "metrics.json is out of date" in command(*arguments)
    held_open.clear()
    command(*arguments, "--resume")
    assert len(history("runs/plain")) == 3
    held_open.add("model.safetensors")
    assert "model.safetensors is open in another program" in refused(*arguments)


def test_a_console_that_lacks_the_letters(model, data):
    def run(*arguments):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        return subprocess.check_output([*COMMAND, *arguments], env=environment)

    options = ["--eager", "--out", "試験", "--class-names", "犬,猫,鳥"]
    assert rb"\u8a66\u9a13" in run("train", model, "--data", data, *options)
    assert ",猫," in run("predict", "試験", data).decode()
