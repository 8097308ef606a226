import csv
import hashlib
import importlib.util
import io
import os
import pty
import re
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from autograd_mini.data import Dataset, Split, downloads, load_sample
from autograd_mini.training import demo, open_run, train
from autograd_mini.training.recipe import load_model, model_names
from tests.data.making import csv_rows, csv_text, idx_bytes, write
from tests.training.making import (
    COMMAND,
    assert_same_run,
    metrics,
    stripes,
    tiny_dataset,
    write_model,
    write_npz,
)

pytestmark = pytest.mark.usefixtures("no_report")


def write_csv(path, split):
    return write(Path(path), csv_text(csv_rows(split.images, split.labels)))


def write_idx(folder, dataset, packed=False):
    arrays = (dataset.train.images, dataset.train.labels, dataset.test.images, dataset.test.labels)
    files = zip(downloads.FILES, arrays, strict=True)
    return [write(Path(folder, name), idx_bytes(a.astype("u1")), packed) for name, a in files]


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_models_lists_the_folder(command):
    listed = [line.split()[0] for line in command("models").splitlines()[1:]]
    assert listed == model_names() and {"fashion_sigmoid", "mnist_relu"} <= set(listed)


def test_train_writes_the_run_and_says_which_path_ran(command, data):
    said = command("train", "mnist_relu", "--data", data, "--epochs", 2, "--eager", "--out", "run")
    epochs = metrics("run")["epochs"]
    names = {"train_loss", "train_accuracy", "test_loss", "test_accuracy", "seconds"}
    assert [epoch["epoch"] for epoch in epochs] == [1, 2] and names <= set(epochs[0])
    assert f"Test accuracy {epochs[-1]['test_accuracy']:.2%}" in said and "; eager" in said


def test_without_llvmlite_train_runs_eagerly_and_says_so(monkeypatch, command, model, data):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda n: None if n == "llvmlite" else find_spec(n)
    )
    said = command("train", model, "--data", data)
    assert "[fast]" in said and "; eager" in said


def test_a_terminal_gets_a_progress_bar(tmp_path, data):
    model = write_model(tmp_path / "[red]odd[blink].py")
    ours, theirs = pty.openpty()
    command = [*COMMAND, "train", model, "--data", data, "--eager"]
    subprocess.run(command, stdout=theirs, check=True, env=os.environ | {"TERM": "xterm"})
    os.set_blocking(ours, False)
    with open(ours, "rb") as terminal, open(theirs):
        shown = terminal.read().decode()
    assert "━" in shown and "runs/[red]odd[blink]/report.html" in shown


def test_idx_csv_and_npz_train_alike(command, model, data):
    dataset = tiny_dataset()
    write_idx("idx", dataset)
    files = write_csv("a.csv", dataset.train), "--test-data", write_csv("b.csv", dataset.test)
    for out, given in {"1": [data], "2": ["idx"], "3": files}.items():
        command("train", model, "--eager", "--out", out, "--data", *given)
        assert_same_run(out, "1")


def test_a_lone_csv_is_split_and_shared_images_are_counted(command, model):
    lone = write_csv("lone.csv", stripes(50, 0))
    assert "5 of the 50 images are held out" in command("train", model, "--data", lone, "--eager")
    assert "0 of the 5 test images also occur" in command("evaluate", "runs/plain")
    assert "45 of the 50 test images also occur" in command(
        "evaluate", "runs/plain", "--data", lone
    )
    said = command("train", model, "--data", lone, "--test-data", lone, "--eager")
    assert re.search(r"Test accuracy .*%\. 50 of the 50 test images also occur", said)


def test_without_data_it_is_downloaded_once(monkeypatch, tmp_path, command, refused):
    files = write_idx("mirror", tiny_dataset(), packed=True)
    checksums = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    monkeypatch.setitem(downloads.SHA256, "mnist", checksums)
    monkeypatch.setenv("AUTOGRAD_MINI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with HTTPServer(("127.0.0.1", 0), partial(handler, directory="mirror")) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        mirror = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setattr(downloads, "MIRRORS", {"mnist": [mirror]})
        assert "50 training" in command("train", "mnist_relu", "--epochs", 1, "--eager")
        files[0].unlink()
        assert "Accuracy" in command("evaluate", "runs/mnist_relu")
        monkeypatch.setenv("AUTOGRAD_MINI_CACHE", str(tmp_path / "empty"))
        with pytest.raises(ValueError, match=r"--data PATH.*demo"):
            train("mnist_relu")
        server.shutdown()


def test_fashions_names_go_only_to_what_could_be_fashion():
    def names(images):
        split = Split(images, np.arange(len(images)) % 10)
        dataset = Dataset(split, split, tuple("0123456789"))
        return train("fashion_sigmoid", dataset, epochs=1, eager=True).record.data.class_names

    clothes = load_sample().test.images[:20]
    assert names(clothes)[9] == "Ankle boot"
    assert names(np.pad(clothes[:, 4:-4, 4:-4], ((0, 0), (4, 4), (4, 4))))[9] == "9"
    assert names(clothes[:, ::2, ::2])[9] == "9"


def test_evaluate_and_predict_agree_after_the_model_file_has_gone(command, refused, model, data):
    command("train", model, "--data", data, "--eager", "--epochs", 1, "--lr", 0.02, "--out", "old")
    model.unlink()
    run, test = Path("old").rename("new"), tiny_dataset().test
    rows = table(command("predict", run, write_csv("test.csv", test)))
    right = np.array([int(row["class"]) for row in rows]) == test.labels
    assert 0 < right.mean() < 1
    assert right.mean() == metrics(run)["epochs"][0]["test_accuracy"]
    lines = command("evaluate", run).splitlines()
    assert f"Accuracy {right.mean():.2%}" in lines[-1]
    for label, line in enumerate(lines[1:-1]):
        assert line.split()[2:4] == [str(right[test.labels == label].sum()), "7"]

    write_npz(data, tiny_dataset(count=51))
    assert "has changed" in refused("evaluate", run)
    assert "not counted" in command("evaluate", run, "--data", "test.csv")


def test_predict_takes_every_form_and_keeps_names_text(command, refused, model, data):
    names = '=1+1,@"x",é'
    command("train", model, "--data", data, "--eager", "--out", "run", "--class-names", names)
    test = tiny_dataset().test
    labelled, idx = write_csv("=cmd.csv", test), write(Path("x.idx"), idx_bytes(test.images))
    bare = write(Path("bare.csv"), csv_text(r[1:] for r in csv_rows(test.images, test.labels)))
    command("predict", "run", labelled, idx, bare, "-o", "out.csv")
    rows = table(Path("out.csv").read_text("utf-8"))
    assert [row["file"] for row in rows[::21]] == ["'=cmd.csv", "x.idx", "bare.csv"]
    assert [row["name"] for row in rows[:3]] == ["'=1+1", '\'@"x"', "é"]
    expected = np.tile(open_run("run").predict(test.images).max(axis=1), 3)
    np.testing.assert_allclose([float(row["probability"]) for row in rows], expected, atol=1e-6)
    assert "also an input" in refused("predict", "run", bare, "-o", bare)
    assert "belongs to a run" in refused("predict", "run", bare, "-o", "run/metrics.json")
    assert "no labels" in refused("evaluate", "run", "--data", bare)
    as_floats = open_run("run").predict(test.images.astype(float))
    np.testing.assert_allclose(np.tile(as_floats.max(axis=1), 3), expected, atol=1e-6)


def test_a_persons_picture_is_prepared_as_the_training_images_were(command, model):
    def shape(size, box, label, ink, paper, width):
        picture = Image.new("L", size, paper)
        pen = ImageDraw.Draw(picture)
        (pen.line if label else pen.ellipse)(box, width=width, **{["outline", "fill"][label]: ink})
        return picture

    images = [shape((28, 28), (7, 4, 18 + n // 2 % 4, 23), n % 2, 255, 0, 3) for n in range(32)]
    split = Split(np.array(images), np.arange(32) % 2)
    train(model, Dataset(split, split, ("ring", "stroke")), out="run", eager=True)
    shape((640, 480), (40, 60, 160, 250), 0, 30, 230, 6).save("a.jpg")
    shape((300, 900), (150, 500, 260, 700), 1, 0, 255, 5).save("b.png")
    rows = table(command("predict", "run", "a.jpg", "b.png"))
    assert [row["name"] for row in rows] == ["ring", "stroke"]


def test_a_run_of_a_recipe_made_in_python_opens_with_that_recipe(refused, model):
    recipe, dataset = load_model(model).recipe, tiny_dataset()
    run = train(recipe, dataset, out="run", eager=True)
    assert open_run("run", recipe).evaluate(dataset.test).accuracy == run.record.kept.test_accuracy
    assert "has no model.py" in refused("evaluate", "run")


def test_draw_writes_the_loss_graph(command):
    command("draw", "mnist_relu", "-o", "graph.svg")
    picture = Path("graph.svg").read_text("utf-8")
    assert all(word in picture for word in ("relu", "1.weight", "nll_loss", "grad"))


def test_gradcheck_passes_a_right_model_and_fails_a_wrong_one(
    tmp_path, command, refused, stateful, data
):
    assert "5.weight" in command("gradcheck", stateful, "--data", data)
    extra = (
        "class Wrong(nn.Module):\n"
        "    forward = am.Op('square', lambda x: x * x, lambda g, out, x: g * x).__call__"
    )
    wrong = write_model(tmp_path / "wrong.py", layers="Wrong()", extra=extra)
    assert "wrong" in refused("gradcheck", wrong, "--data", data)


def test_the_demo_leaves_the_pictures_that_it_names(monkeypatch, command):
    monkeypatch.setattr(demo, "EPOCHS", 2)
    said = command("demo", "--out", "demo")
    assert (
        "sample of Fashion-MNIST" in said and "gradcheck passed" in said and "µs compiled" in said
    )
    for name in ("graph.svg", "graph.html", "curves.png"):
        assert f"demo/{name}" in said and Path("demo", name).stat().st_size > 1000
    assert "Ankle boot" in command("evaluate", "demo")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train nonesuch --data stripes.npz", "mnist_relu"),
        ("train plain.py", "--data PATH"),
        ("train plain.py --data missing", "missing"),
        ("train plain.py --data plain.py", "plain.py"),
        ("train plain.py --test-data stripes.npz", "needs --data"),
        ("train plain.py --data stripes.npz --epochs 0", "--epochs"),
        ("train plain.py --data stripes.npz --epochs many", "--epochs"),
        ("train plain.py --data stripes.npz --batch-size -1", "--batch-size"),
        ("train plain.py --data stripes.npz --lr nan", "--lr"),
        ("train plain.py --data stripes.npz --seed -1", "--seed"),
        ("train plain.py --data stripes.npz --threads 0", "--threads"),
        ("train plain.py --data stripes.npz --validation 1", "--validation"),
        ("train plain.py --data stripes.npz --patience 2", "needs --validation"),
        ("train plain.py --data stripes.npz --class-names a,b", "2 for 3"),
        ("train plain.py --data stripes.npz --out stripes.npz", "stripes.npz"),
        ("evaluate .", "no run folder"),
        ("draw plain.py -o graph.bmp", ".svg"),
        ("draw plain.py -o nowhere/graph.svg", "nowhere"),
        ("dance", "dance"),
    ],
)
def test_a_users_mistake_is_one_line(refused, model, data, arguments, cause):
    assert cause in refused(*arguments.split())
    assert not Path("runs/plain").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"extra": "def ("}, "line 8"),
        ({"extra": "import nonesuch"}, "m.py, line 8: ModuleNotFoundError"),
        ({"layers": "nn.Tanh"}, "m.py, line 12: TypeError"),
        ({"layers": "nn.Linear(9, 8)"}, "takes 9 features"),
        ({"options": "loss=3,"}, "m.py does not work as a recipe"),
        ({"extra": "Recipe = dict"}, "declares no `recipe"),
    ],
)
def test_a_fault_in_a_model_file_is_one_line(tmp_path, refused, data, change, cause):
    model = write_model(tmp_path / "m.py", **change)
    assert cause in refused("train", model, "--data", data, "--eager")
