"""Losses and accuracy. Classes lie along axis 1, as in PyTorch, or along a lone sample's axis."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd_mini.core.arrays import Array, Value
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.ops.neural.activations import as_float, log_softmax, softplus
from autograd_mini.ops.primitives.elementwise import chain
from autograd_mini.ops.primitives.indexing import check_range
from autograd_mini.tracing.recorder import as_array


def known(reduction: str) -> str:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    return reduction


def reduce(losses: Value, reduction: str) -> Value:
    if known(reduction) == "mean" and losses.size == 0:
        raise ValueError("an empty batch has no mean loss")
    if reduction == "none":
        return losses
    return losses.sum() / losses.size if reduction == "mean" else losses.sum()


def class_axis(scores: Value) -> int:
    return min(int(scores.ndim) - 1, 1)


def spread(values: Value, axis: int) -> Value:
    """Make room for the class axis."""
    return values.reshape((*values.shape[:axis], 1, *values.shape[axis:]))


def is_target(scores: Value, labels: Value) -> Value:
    axis = class_axis(scores)
    classes = np.arange(scores.shape[axis], dtype=np.int32)
    classes = classes.reshape((-1,) + (1,) * (scores.ndim - axis - 1))
    return spread(labels.astype(np.int32), axis) == classes


def _nll_loss(log_probs: Value, labels: Value, reduction: str) -> Value:
    axis = class_axis(log_probs)
    labels = check_range(labels, size=log_probs.shape[axis], what="label")
    losses = np.where(is_target(log_probs, labels), -log_probs, 0).sum(axis=axis)
    return reduce(losses, reduction)


def _soft_nll_loss(log_probs: Value, target: Value, reduction: str) -> Value:
    with np.errstate(invalid="ignore"):  # a class of weight 0 adds nothing, even if masked
        return reduce(-chain(target, log_probs).sum(axis=class_axis(log_probs)), reduction)


def per_sample(grad: Value, log_probs: Value, reduction: str) -> Value:
    axis = class_axis(log_probs)
    if reduction == "none":
        return spread(grad, axis)
    return grad / (log_probs.size // log_probs.shape[axis]) if reduction == "mean" else grad


nll_op = Op(
    "nll_loss",
    _nll_loss,
    lambda g, out, log_probs, labels, reduction: np.where(
        is_target(log_probs, labels), -per_sample(g, log_probs, reduction), 0
    ),
    None,
)
soft_nll_op = Op(
    "nll_loss",
    _soft_nll_loss,
    lambda g, out, log_probs, target, reduction: -per_sample(g, log_probs, reduction) * target,
    lambda g, out, log_probs, target, reduction: -per_sample(g, log_probs, reduction) * log_probs,
)


def has_labels(name: str, scores: Tensor, target: Tensor) -> bool:
    """Whether `target` holds class indices, and not a probability for each class."""
    if scores.ndim and target.shape == scores.shape:
        if scores.shape[class_axis(scores)] == 1 and (target != 1).any():
            raise ValueError(
                f"{name} got one class, in shape {scores.shape}; for one logit a sample use "
                "binary_cross_entropy_with_logits, and compare `logits > 0` with the target"
            )
        if target.dtype.kind in "iu":  # or labels would pass for probabilities
            check_range(target, size=2, what="in a one-hot target, the value")
        return False
    axis = class_axis(scores)
    if not scores.ndim or target.shape != scores.shape[:axis] + scores.shape[axis + 1 :]:
        raise ValueError(
            f"{name} cannot take shapes {scores.shape} and {target.shape}: the target needs one "
            "label for each sample, or one probability for each class"
        )
    if target.dtype.kind not in "iu":
        raise TypeError(f"{name} needs integer labels, not {target.dtype}")
    return True


def nll_loss(log_probs: ArrayLike, target: ArrayLike, reduction: str = "mean") -> Tensor:
    """Negative log-likelihood of class indices, or of one-hot or soft targets."""
    log_probs, target = as_float(log_probs), as_tensor(target)
    if has_labels("nll_loss", log_probs, target):
        return as_tensor(nll_op(log_probs, target, reduction=known(reduction)))
    target = target.astype(log_probs.dtype, copy=False)
    return as_tensor(soft_nll_op(log_probs, target, reduction=known(reduction)))


def cross_entropy(
    logits: ArrayLike, target: ArrayLike, reduction: str = "mean", label_smoothing: float = 0.0
) -> Tensor:
    """`nll_loss` of `log_softmax`. Smoothing spreads that share of the target over all classes."""
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, not {label_smoothing}")
    logits, target = as_float(logits), as_tensor(target)
    labelled, axis = has_labels("cross_entropy", logits, target), class_axis(logits)
    if label_smoothing:
        classes = logits.shape[axis]
        if labelled:
            target = is_target(logits, check_range(target, size=classes, what="label"))
        smoothing = float(label_smoothing)
        target = target.astype(logits.dtype, copy=False) * (1 - smoothing) + smoothing / classes
    return nll_loss(log_softmax(logits, axis), target, reduction)


def alike(name: str, prediction: Value, target: Value) -> tuple[Tensor, Tensor]:
    """Refuse to broadcast: a column against a flat target is a silent mistake."""
    prediction, target = as_float(prediction), as_tensor(target)
    if prediction.shape != target.shape:
        raise ValueError(
            f"{name} cannot take shapes {prediction.shape} and {target.shape}: they must be equal"
        )
    return prediction, target if target.dtype.kind == "f" else target.astype(prediction.dtype)


def mse_loss(prediction: ArrayLike, target: ArrayLike, reduction: str = "mean") -> Tensor:
    """Squared error between two tensors of one shape."""
    prediction, target = alike("mse_loss", prediction, target)
    return as_tensor(reduce(np.square(prediction - target), reduction))


def binary_cross_entropy_with_logits(
    logits: ArrayLike, target: ArrayLike, reduction: str = "mean"
) -> Tensor:
    """Cross-entropy of `sigmoid(logits)` against probabilities of the same shape."""
    logits, target = alike("binary_cross_entropy_with_logits", logits, target)
    with np.errstate(invalid="ignore"):
        losses = chain(target, softplus(-logits)) + chain(1 - target, softplus(logits))
    return as_tensor(reduce(losses, reduction))


def accuracy(scores: ArrayLike, target: ArrayLike) -> Tensor:
    """The fraction of samples whose highest score is at the target's class."""
    scores, target = as_tensor(scores), as_tensor(target)
    if scores.dtype.kind != "f" or (scores.ndim == 1 and target.ndim):
        raise ValueError(
            f"accuracy takes a row of scores for each sample, not {scores.dtype} of shape "
            f"{scores.shape}; for predicted labels, use (predicted == target).mean()"
        )
    axis = class_axis(scores)
    labels = target if has_labels("accuracy", scores, target) else target.argmax(axis)
    return as_tensor(reduce(scores.argmax(axis) == labels, "mean"))


def one_hot(labels: ArrayLike, classes: int, dtype: DTypeLike = np.float32) -> Array:
    """For each label a row of `classes` zeros, with a one at the label."""
    labels = as_tensor(labels).detach()
    matches = labels[..., None] == np.arange(classes)
    try:
        check_range(matches.sum(axis=-1) - 1, size=1, what="label")
    except IndexError:
        unknown = labels[~matches.any(axis=-1)][0].item()
        raise ValueError(f"one_hot: label {unknown} is not one of 0 to {classes - 1}") from None
    return as_array(matches.astype(dtype))  # type: ignore[no-any-return]
