"""Layers, optimizers and schedules give PyTorch's values, gradients and state dicts."""

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini import nn, optim
from autograd_mini.core.trees import leaves
from tests.nn.layers import LAYERS, SEQUENCE_LAYERS

torch = pytest.importorskip("torch")
rng = np.random.default_rng(0)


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
        "RMSprop(p, weight_decay=0.1)",
        "RMSprop(p, 0.1, 0.9, momentum=0.5, centered=True)",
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


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("name", ["SGD", "Adam", "RMSprop"])
def test_parameter_groups(name, dtype):
    starts, finals = rng.standard_normal((3, 2, 2)).view(dtype), []
    for make, module in ((am.Tensor, optim), (torch.tensor, torch.optim)):
        a, b, c = weights = [make(x, requires_grad=True) for x in starts]
        special = {"betas": (0.5, 0.6)} if name == "Adam" else {"momentum": 0.5}
        groups = [{"params": [a, b], "weight_decay": 0.3}, {"params": c, "lr": 0.02, **special}]
        optimizer = getattr(module, name)(groups, lr=0.05)
        for _ in range(5):
            optimizer.zero_grad()
            (abs(a * b + c) ** 3).sum().backward()
            optimizer.step()
            optimizer.param_groups[1]["lr"] *= 0.9
        finals.append(weights)
    for ours, theirs in zip(*finals, strict=True):
        assert_close(ours, theirs, 1e-10)


@pytest.mark.parametrize(
    "code",
    [
        "CosineAnnealingLR(o, T_max=20, eta_min=0.01)",
        "OneCycleLR(o, 0.5, 20, **plain)",
        "OneCycleLR(o, [0.5, 0.2], 20, **plain)",
        "StepLR(o, 3, 0.5)",
        "LinearLR(o, 0.1, total_iters=7)",
        "LambdaLR(o, [lambda n: min(n / 4, 1), lambda n: 0.9**n])",
        "SequentialLR(o, [LinearLR(o, 0.1, 1, 5), CosineAnnealingLR(o, 15)], [5])",
    ],
)
def test_schedule(code):
    mine, other = (
        module.SGD([{"params": [make(0.0)]}, {"params": [make(0.0)], "lr": 0.03}], 0.1)
        for module, make in ((optim, am.Tensor), (torch.optim, torch.tensor))
    )
    ours = eval(code, vars(optim), {"o": mine, "plain": {}})
    theirs = eval(
        code, vars(torch.optim.lr_scheduler), {"o": other, "plain": {"cycle_momentum": False}}
    )
    for _ in range(20):
        assert ours.get_last_lr() == pytest.approx(theirs.get_last_lr(), rel=1e-9)
        assert mine.lr == pytest.approx(ours.rate(ours.steps))
        for thing in (other, theirs, ours):
            thing.step()


def check_call(ours, theirs, code, shapes, weights=((), ())):
    """`code` calls `f` on the inputs `a`, `b`, ... and on masks."""
    arrays, results = [rng.standard_normal(shape, np.float32) for shape in shapes], []
    for f, make, own in zip((ours, theirs), (am.Tensor, torch.tensor), weights, strict=True):
        inputs = [make(x, requires_grad=True) for x in arrays]
        names = {"f": f, "np": np, "T": make, **dict(zip("abcd", inputs, strict=False))}
        outputs = [out for out in leaves(eval(code, names)) if out is not None]
        sum((out * out + out).sum() for out in outputs).backward()
        results.append([*outputs, *(x.grad for x in (*inputs, *own))])
    for a, b in zip(*results, strict=True):
        assert_close(a, b, 1e-4)


@pytest.mark.parametrize(("layer", "call", "shapes"), SEQUENCE_LAYERS)
def test_layer_on_sequences(layer, call, shapes):
    ours, theirs = eval(layer, vars(nn)), eval(layer, vars(torch.nn))
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict(theirs.state_dict())
    check_call(ours, theirs, call, shapes, (ours.parameters(), [*theirs.parameters()]))


LABELS, WEIGHT = "T([[1, 0], [2, -100], [0, 0]])", "weight=T(np.float32([1, 2, 0.5]))"
FUNCTIONS = [
    *(
        (name, f"f(a, {LABELS}, reduction={reduction!r}, {extra})", [(3, 3, 2)])
        for reduction in ("mean", "sum", "none")
        for name, extra in [
            ("nll_loss", ""), ("nll_loss", WEIGHT), ("cross_entropy", "label_smoothing=0.2"),
            ("cross_entropy", f"label_smoothing=0.2, {WEIGHT}"),
        ]
    ),
    ("cross_entropy", "f(a, T([1, 0, 2]), ignore_index=0)", [(3, 3)]),
    ("cross_entropy", f"f(a, b * b, label_smoothing=0.1, {WEIGHT})", [(2, 3), (2, 3)]),
    ("binary_cross_entropy_with_logits", f"f(a, 1 / (1 + b * b), pos_{WEIGHT}, {WEIGHT})",
     [(2, 3)] * 2),
    ("l1_loss", "f(a, b)", [(4, 3)] * 2),
    ("huber_loss", "f(a, b, reduction='none', delta=0.7)", [(4, 3)] * 2),
    ("smooth_l1_loss", "f(a, b, beta=0.5)", [(4, 3)] * 2),
    ("kl_div", "f(a, b * b, reduction='batchmean')", [(4, 3)] * 2),
    ("kl_div", "f(a, b, reduction='sum', log_target=True)", [(4, 3)] * 2),
    *(
        ("scaled_dot_product_attention", f"f(a, b, c, {extra})", [(2, 3, 4), (2, 5, 4), (2, 5, 2)])
        for extra in ("", "is_causal=True", "scale=0.1", "T(np.tri(3, 5, -1) > 0)",
                      "T(np.tri(3, 5, dtype='f'))")
    ),
]  # fmt: skip


@pytest.mark.parametrize(("name", "call", "shapes"), FUNCTIONS)
def test_function(name, call, shapes):
    check_call(getattr(am, name), getattr(torch.nn.functional, name), call, shapes)
