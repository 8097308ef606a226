"""Layers, optimizers and schedules give PyTorch's values, gradients and state dicts."""

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn, optim

torch = pytest.importorskip("torch")
rng = np.random.default_rng(0)

LAYERS = [
    ("Linear(4, 3)", (2, 5, 4)),
    ("Linear(4, 3, bias=False)", (4,)),
    ("Conv2d(2, 3, 3)", (2, 2, 6, 5)),
    ("Conv2d(2, 3, (3, 2), stride=(2, 3), padding=(1, 0), dilation=(1, 2))", (2, 2, 8, 10)),
    ("Conv2d(2, 3, 3, padding='same', bias=False)", (2, 5, 5)),
    ("MaxPool2d(2)", (2, 2, 7, 5)),
    ("MaxPool2d(3, 2, 1)", (2, 2, 6, 6)),
    ("AvgPool2d(3, 2, 1)", (2, 2, 6, 7)),
    ("Flatten()", (2, 3, 4)),
    ("Flatten(0, 1)", (2, 3, 4)),
    ("BatchNorm1d(3)", (5, 3)),
    ("BatchNorm1d(3, affine=False)", (5, 3, 2)),
    ("BatchNorm2d(3, momentum=0.3)", (2, 3, 4, 2)),
    ("LayerNorm(4)", (2, 3, 4)),
    ("LayerNorm((3, 4), elementwise_affine=False)", (2, 3, 4)),
    ("Embedding(5, 3)", (2, 6)),
    *((f"{name}()", (3, 4)) for name in ("ReLU", "Sigmoid", "Tanh", "Softplus", "GELU")),
    *((code, (3, 4)) for code in ("GELU('tanh')", "LeakyReLU(0.2)", "Softmax(dim=0)")),
    ("LogSoftmax(dim=1)", (3, 4)),
]


def assert_close(ours, theirs, tolerance=2e-5):
    theirs = theirs.detach().numpy()
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours.numpy(), theirs, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("code", "shape"), LAYERS)
def test_layer(code, shape):
    ours, theirs = eval(code, vars(nn)), eval(code, vars(torch.nn))
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, generator=torch.Generator().manual_seed(0))
    ours.load_state_dict(theirs.state_dict())
    for mode in (True, True, False):
        floats = "Embedding" not in code
        x = rng.standard_normal(shape, np.float32) if floats else rng.integers(0, 5, shape)
        inputs = am.Tensor(x, requires_grad=floats), torch.tensor(x, requires_grad=floats)
        outputs = ours.train(mode)(inputs[0]), theirs.train(mode)(inputs[1])
        assert outputs[0].dtype == np.float32
        assert_close(*outputs)
        seed = rng.standard_normal(outputs[0].shape, np.float32)
        outputs[0].backward(seed)
        outputs[1].backward(torch.tensor(seed))
        for a, b in [*zip(ours.parameters(), theirs.parameters(), strict=True), *[inputs] * floats]:
            assert_close(a.grad, b.grad)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for key, value in theirs.state_dict().items():
        assert_close(ours.state_dict()[key], value)


@pytest.mark.parametrize(
    "code",
    [
        "SGD(p)",
        "SGD(p, lr=0.1, momentum=0.9, dampening=0.9)",
        "SGD(p, lr=0.1, momentum=0.5, weight_decay=0.1, nesterov=True)",
        "Adam(p)",
        "Adam(p, lr=0.1, betas=(0.8, 0.9), eps=0.01, weight_decay=0.1)",
        "AdamW(p)",
        "AdamW(p, lr=0.1, weight_decay=0.5)",
    ],
)
@pytest.mark.parametrize("clip", ["value", "norm"])
def test_optimizer(code, clip):
    starts = [rng.standard_normal(shape) for shape in [(3, 2), ()]]
    ours = [am.Tensor(x, requires_grad=True) for x in starts]
    theirs = [torch.tensor(x, requires_grad=True) for x in starts]
    sides = [
        (ours, eval(code, vars(optim), {"p": ours}), getattr(optim, f"clip_grad_{clip}")),
        (
            theirs,
            eval(code, vars(torch.optim), {"p": theirs}),
            getattr(torch.nn.utils, f"clip_grad_{clip}_"),
        ),
    ]
    for step in range(12):
        for (matrix, number), optimizer, clipper in sides:
            optimizer.zero_grad()
            ((matrix**4).sum() + (number**2 if step % 3 else 0)).backward()  # sometimes no gradient
            clipper([matrix, number], 2.0)
            optimizer.step()
    for a, b in zip(ours, theirs, strict=True):
        assert_close(a, b, 1e-12)


@pytest.mark.parametrize(
    ("name", "options", "extra"),
    [
        ("CosineAnnealingLR", {"T_max": 20, "eta_min": 0.01}, {}),
        ("OneCycleLR", {"max_lr": 0.5, "total_steps": 20}, {"cycle_momentum": False}),
    ],
)
def test_schedule(name, options, extra):
    mine, other = optim.SGD([am.Tensor(0.0)], 0.1), torch.optim.SGD([torch.tensor(0.0)], 0.1)
    ours = getattr(optim, name)(mine, **options)
    theirs = getattr(torch.optim.lr_scheduler, name)(other, **options, **extra)
    for _ in range(20):
        assert mine.lr == pytest.approx(theirs.get_last_lr()[0], rel=1e-9)
        for thing in (other, theirs, ours):
            thing.step()
