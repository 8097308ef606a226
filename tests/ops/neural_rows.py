"""Rows for activations, losses and images."""

import math

import numpy as np

import autograd_mini as am
from autograd_mini.ops.neural import normalization, windows
from autograd_mini.testing import arrays
from tests.ops import references
from tests.ops.rows import (
    ANY,
    NO_GRAPH,
    REDUCED,
    along,
    given,
    integers,
    pairs,
    row,
)

# Activations
row("sigmoid", ANY, am.sigmoid, lambda x: 1 / (1 + np.exp(-x)))
row("relu", ANY, am.relu, lambda x: x * (x > 0))
row("leaky_relu", ANY, lambda x: am.leaky_relu(x, 0.2), lambda x: np.maximum(x, 0.2 * x))
row("softplus", ANY, am.softplus, lambda x: np.log(1 + np.exp(x)))
row("gelu", given(arrays(low=-6, high=6)), am.gelu,
    lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2)  # fmt: skip
row("gelu by tanh", ANY, lambda x: am.gelu(x, "tanh"),
    lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))  # fmt: skip
row("softmax", along(), am.softmax, references.softmax)
row("log_softmax", along(), am.log_softmax, lambda x, axis: np.log(references.softmax(x, axis)))
row("logsumexp", REDUCED, am.logsumexp, lambda x, **over: np.log(np.sum(np.exp(x), **over)))

# Losses
REDUCTIONS = ["mean", "sum", "none"]
TARGETS = [[(2, 3), integers((2,), 0, 2)], [(2, 3), arrays((2, 3), 0, 1)]]
TARGETS += [[(3,), integers((), 0, 2)], [(2, 2, 3), integers((2, 3), 0, 1)]]
for kind, targets in {"": TARGETS[:1] + TARGETS[2:], " of soft targets": TARGETS[1:2]}.items():
    row(f"nll_loss{kind}", pairs(*targets, reduction=REDUCTIONS), am.nll_loss, references.nll_loss)
row("cross_entropy", pairs(*TARGETS, reduction=REDUCTIONS, label_smoothing=[0, 0.1]),
    am.cross_entropy, references.cross_entropy)  # fmt: skip
row("mse_loss", given((2, 2), (2, 2), reduction=REDUCTIONS), am.mse_loss,
    lambda x, y, reduction: references.reduce((x - y) ** 2, reduction))  # fmt: skip
row("binary_cross_entropy", given((2, 2), arrays((2, 2), 0, 1), reduction=REDUCTIONS),
    am.binary_cross_entropy_with_logits, references.binary_cross_entropy)  # fmt: skip
row("accuracy", given(*TARGETS[0]), am.accuracy, lambda x, y: np.mean(x.argmax(1) == y), **NO_GRAPH)

# Images, with more than 64 elements so that they are checked by projections
IMAGES, STRIDES = (2, 2, 5, 4), [1, 2, (2, 1)]
row(
    "conv2d",
    given(IMAGES, (2, 2, 2, 2), (2,), stride=STRIDES, padding=[0, 1, (0, 2)], dilation=[1, 2]),
    am.conv2d,
    references.conv2d,
)
row(
    "moments",
    given((3, 2, 4), axes=[(0,), (0, 2), (1, 2)]),
    normalization.moments,
    lambda x, axes: np.stack([x.mean(axes, keepdims=True), x.var(axes, keepdims=True)]),
)
row(
    "standardize",
    given((3, 2, 4), (1, 2, 1), (1, 2, 1), (2, 1)),
    normalization.standardize,
    lambda x, mean, scale, bias: (x - mean) * scale + bias,
)
POOLS = given(IMAGES, kernel_size=[2, (3, 2)], stride=[None, *STRIDES], padding=[0, 1])
row("max_pool2d", POOLS, am.max_pool2d, references.max_pool2d)
LAYOUT = {"size": (2, 2), "stride": (1, 1), "dilation": (1, 1)}
row("fold", given((1, 1, 1, 2, 2, 2)), lambda w: windows.fold(w, shape=(1, 1, 2, 3), **LAYOUT),
    lambda w: sum(np.pad(w[:, :, 0, n], [(0, 0)] * 3 + [(n, 1 - n)]) for n in (0, 1)))  # fmt: skip
row("avg_pool2d", POOLS, am.avg_pool2d, references.avg_pool2d)
