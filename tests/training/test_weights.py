import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import autograd_mini as am
from autograd_mini import nn
from autograd_mini.data import read_csv
from autograd_mini.training import RunError, open_run, train
from autograd_mini.training.recipe import load_model

FIXTURES = Path(__file__).parents[1] / "fixtures"


def small(hidden=3):
    return nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Linear(5, hidden))


def arrays(module):
    return {key: value.numpy() for key, value in module.state_dict().items()}


def test_weights_come_back_as_they_were_with_a_format_version():
    saved, loaded = small(), small()
    saved(np.eye(4, dtype=np.float32))
    am.save(saved, "w.safetensors")
    am.load(loaded, "w.safetensors")
    np.testing.assert_equal(arrays(loaded), arrays(saved))
    with safe_open("w.safetensors", "numpy") as file:
        assert file.metadata()["autograd_mini_format"] == "1"


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda f: am.save(small(7), f), r"'2.weight' has shape \(7, 5\), not \(3, 5\)"),
        (lambda f: am.save(small()[:2], f), r"'2.bias' \(3,\) is missing"),
        (
            lambda f: save_file(arrays(small()) | {"x": np.ones(2)}, f),
            r"'x' \(2,\) is not expected",
        ),
        (lambda f: save_file({"x": np.ones(2)}, f, {"autograd_mini_format": "2"}), "upgrade"),
        (lambda f: (am.save(small(), f), f.write_bytes(f.read_bytes()[:-9])), "damaged"),
        (lambda f: f.write_bytes(pickle.dumps(arrays(small()))), "no safetensors"),
        (lambda f: f.write_bytes(b""), "damaged"),
    ],
)
def test_a_wrong_file_is_named_and_leaves_the_model_alone(write, cause):
    model, file = small(), Path("w.safetensors")
    before = arrays(model)
    write(file)
    with pytest.raises(ValueError, match=f"w.safetensors.*{cause}"):
        am.load(model, file)
    np.testing.assert_equal(arrays(model), before)


def like_reference(lib, hidden, activation):
    layers = lib.Linear(784, hidden), getattr(lib, activation)(), lib.Linear(hidden, 10)
    return lib.Sequential(lib.Flatten(), *layers, lib.LogSoftmax(dim=1))


def convolutional(lib):
    features = lib.Conv2d(1, 3, (3, 5), 2), lib.BatchNorm2d(3), lib.ReLU(), lib.MaxPool2d(2)
    return lib.Sequential(lib.Sequential(*features), lib.Flatten(), lib.Linear(108, 10))


@pytest.mark.parametrize("name", ["mnist_relu", "fashion_sigmoid", "convolutional"])
def test_weights_pass_to_pytorch_and_back(name):
    torch = pytest.importorskip("torch")
    import safetensors.torch

    if name == "convolutional":
        ours, theirs = convolutional(nn), convolutional(torch.nn)
    else:
        ours = load_model(name).recipe.network((1, 28, 28), 10)
        theirs = like_reference(torch.nn, ours[1].out_features, type(ours[2]).__name__)
    images = np.random.default_rng(0).random((5, 1, 28, 28), np.float32)

    def assert_same_outputs():
        expected = theirs.eval()(torch.from_numpy(images)).detach().numpy()
        np.testing.assert_allclose(ours.eval()(images).numpy(), expected, atol=2e-5)

    ours(images)  # moves the running statistics
    am.save(ours, "ours.safetensors")
    theirs.load_state_dict(safetensors.torch.load_file("ours.safetensors"))
    assert_same_outputs()
    for layer in theirs.modules():
        getattr(layer, "reset_parameters", lambda: None)()
    safetensors.torch.save_file(theirs.state_dict(), "theirs.safetensors")
    am.load(ours, "theirs.safetensors")
    assert_same_outputs()


def test_a_run_of_format_1_opens_and_resumes(no_report):
    folder, data = Path(shutil.copytree(FIXTURES / "run_format_1", "run")), FIXTURES / "stripes.csv"
    images, w = read_csv(data)[0], load_file(folder / "model.safetensors")
    scores = np.exp(images.reshape(len(images), -1) / 255 @ w["1.weight"].T + w["1.bias"])
    run = open_run(folder, trust=True)
    np.testing.assert_allclose(run.predict(data), scores / scores.sum(1, keepdims=True), 1e-5)
    assert run.record.data.class_names == ["top", "middle", "bottom"]

    resumed = train(folder / "model.py", data, out=folder, resume=True, epochs=4)
    whole = train(folder / "model.py", data, epochs=4, validation=0.2, eager=True)
    assert resumed.record.epochs[:2] == run.record.epochs
    assert resumed.record.epochs[-1].train_loss == pytest.approx(
        whole.record.epochs[-1].train_loss, 1e-5
    )


@pytest.mark.parametrize(
    ("change", "cause"), [({"format": 3}, "upgrade"), ({"epochs": [{}]}, "damaged")]
)
def test_a_newer_or_damaged_run_is_refused(change, cause):
    file = Path(shutil.copytree(FIXTURES / "run_format_1", "run"), "metrics.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(RunError, match=cause):
        open_run("run")


def test_damaged_numbers_are_refused(tmp_path):
    model, path = nn.Linear(50, 50), tmp_path / "weights.safetensors"
    am.save(model, path)
    whole = path.read_bytes()
    path.write_bytes(whole[:5000] + bytes(100) + whole[5100:])
    with pytest.raises(ValueError, match=r"damaged.*checksum"):
        am.load(model, path)
