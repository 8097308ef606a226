"""Plain definitions, written without regard to speed or overflow, for what NumPy lacks."""

import numpy as np


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def reduce(losses, reduction):
    return {"mean": np.mean, "sum": np.sum, "none": np.asarray}[reduction](losses)


def nll_loss(log_probs, target, reduction, smoothing=0):
    axis = min(log_probs.ndim - 1, 1)
    classes = log_probs.shape[axis]
    if target.dtype.kind == "i":
        target = np.moveaxis(np.eye(classes)[target], -1, axis)
    target = target * (1 - smoothing) + smoothing / classes
    return reduce(-(target * log_probs).sum(axis), reduction)


def cross_entropy(logits, target, reduction, label_smoothing):
    log_probs = np.log(softmax(logits, min(logits.ndim - 1, 1)))
    return nll_loss(log_probs, target, reduction, label_smoothing)


def binary_cross_entropy(logits, target, reduction):
    p = 1 / (1 + np.exp(-logits))
    return reduce(-target * np.log(p) - (1 - target) * np.log(1 - p), reduction)


def slide(combine, x, size, stride, padding, dilation=1, fill=0):
    """`combine` each window of (batch, channels, height, width) into (batch, channels)."""
    size, stride, padding, gap = (np.broadcast_to(n, 2) for n in (size, stride, padding, dilation))
    x = np.pad(x, [(0, 0), (0, 0), *zip(padding, padding, strict=True)], constant_values=fill)
    reach = (size - 1) * gap + 1
    rows, columns = (
        [
            slice(at, at + reach[a], gap[a])
            for at in range(0, x.shape[2 + a] - reach[a] + 1, stride[a])
        ]
        for a in (0, 1)
    )
    out = np.array([[combine(x[:, :, row, column]) for column in columns] for row in rows])
    return out.transpose(2, 3, 0, 1)


def conv2d(x, weight, bias, stride, padding, dilation):
    def correlate(window):
        return np.einsum("nchw,ochw->no", window, weight) + bias

    return slide(correlate, x, weight.shape[2:], stride, padding, dilation)


def max_pool2d(x, kernel_size, stride, padding):
    stride = stride or kernel_size
    return slide(lambda w: w.max((2, 3)), x, kernel_size, stride, padding, fill=-np.inf)


def avg_pool2d(x, kernel_size, stride, padding):
    return slide(lambda w: w.mean((2, 3)), x, kernel_size, stride or kernel_size, padding)
