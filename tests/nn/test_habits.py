"""What a user of PyTorch or JAX writes ends in an error that gives our spelling."""

import re
from pathlib import Path

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import habits, nn, optim

HABITS = {
    "x.view(-1)": "x.reshape", "x.unsqueeze(0)": "expand_dims", "x.data": "x.assign",
    "x.data = 1": "x.assign", "x.grad.zero_()": "x.grad = None", "x.exp()": "np.exp(x)",
    "x.sum(dim=1)": "axis=", "x.mean(1, keepdim=True)": "keepdims=",
    "am.softmax(x, dim=1)": "axis=",
    "x.transpose(1, 2)": "x.swapaxes(1, 2)", "x.flatten(1)": "x.reshape", "x.at[0]": "y[key] =",
    "nn.MSELoss()": "am.mse_loss", "from autograd_mini.nn import functional": "functional",
    "am.cat([x])": "np.concatenate", "am.zeros(3)": "np.zeros", "am.jit": "am.compile",
    "nn.ReLU().to('cpu')": "leave it out", "nn.init.zeros_(x)": "assign",
    "optim.lr_scheduler": "optim.StepLR", "nn.ReLU(inplace=True)": "inplace=",
    "nn.Linear(1, 1, device='cpu')": "device=", "nn.Tanh(3)": "positional",
    "nn.LSTM(2, 2, proj_size=1)": "proj_size=1", "nn.Upsample(4, mode='bicubic')": "mode='bicubic'",
    "nn.Conv2d(1, 1, 1, padding_mode='reflect')": "padding_mode=",
    "nn.MultiheadAttention(2, 1, add_bias_kv=True)": "add_bias_kv",
    "nn.MaxPool2d(2, ceil_mode=True)": "ceil_mode", "nn.BatchNorm1d(2, momentum=None)": "momentum=",
    "am.accuracy(x[0, :, :1], [0, 0, 0])": "one logit",
}  # fmt: skip


@pytest.mark.parametrize(("code", "advice"), HABITS.items())
def test_the_error_gives_our_spelling(code, advice):
    x = am.Tensor(np.ones((2, 3, 4)), requires_grad=True)
    x.sum().backward()
    with pytest.raises(
        (AttributeError, TypeError, ValueError, ImportError), match=re.escape(advice)
    ):
        exec(code, {"x": x, "am": am, "nn": nn, "optim": optim})


def test_a_habit_is_no_attribute_and_hides_none():
    model = nn.Module()
    assert not hasattr(am.Tensor(1), "data") and not hasattr(model, "apply")
    model.apply = 3
    assert model.apply == 3


def test_the_manual_shows_the_whole_table():
    page = (Path(__file__).parents[2] / "docs/pytorch.md").read_text("utf-8")
    for table in (
        habits.OF_TENSORS,
        habits.OF_MODULES,
        habits.ARGUMENTS,
        *habits.OF_PACKAGES.values(),
    ):
        for name, advice in table.items():
            rows = [row for row in page.split("\n") if re.search(rf"^\|[^|]*\b{name}\b", row)]
            assert any(
                advice.replace(f".{name}(x)", ".f(x)") in row or advice in row for row in rows
            ), name


def test_a_shape_error_names_the_layers_path_and_its_features():
    model = nn.Module()
    model.blocks = [nn.Sequential(nn.ReLU(), nn.Linear(784, 10))]
    model.forward = lambda x: model.blocks[0](x)
    with pytest.raises(ValueError, match=r"'blocks.0.1' \(Linear\).* 784 features.* has 100$"):
        model(np.ones((2, 100)))
    with pytest.raises(ValueError, match=r"\(2, 3\): size 2 is different from 3$"):
        am.Tensor(np.ones((2, 3))) @ np.ones((2, 3))
