"""Losses and accuracy. Classes lie along axis 1, as in PyTorch, or along a lone sample's axis."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd_mini.core.arrays import Array, Value
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.ops.neural.activations import as_float, log_softmax_op, softplus
from autograd_mini.ops.primitives.elementwise import chain, nonzero
from autograd_mini.ops.primitives.indexing import check_range
from autograd_mini.ops.primitives.reductions import total_of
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


def counted(labels: Value, classes: int, ignore: int) -> Value:
    """The labels, checked, and with -1 for those to ignore."""
    labels = labels.astype(np.int64, copy=False)
    counts = labels != ignore
    return check_range(labels * counts, size=classes, what="label") - ~counts


def can_index(scores: Value, labels: Value) -> bool:
    """NumPy is far quicker to pick one score a row than to mask them all. Kernels fuse the mask."""
    return type(scores) is type(labels) is np.ndarray and scores.ndim == 2


def _nll_loss(log_probs: Value, labels: Value, reduction: str, ignore: int) -> Value:
    axis = class_axis(log_probs)
    labels = counted(labels, log_probs.shape[axis], ignore)
    counts = labels >= 0
    if can_index(log_probs, labels):
        losses = np.where(counts, 0 - log_probs[np.arange(len(labels)), labels], 0)
    else:
        picked = np.where(is_target(log_probs, labels), log_probs, 0)
        losses = 0 - total_of(picked, axis).squeeze(axis)
    if reduction != "mean" or not losses.size:
        return reduce(losses, reduction)
    return losses.sum() / number_of(counts, losses.dtype)


def number_of(counts: Value, dtype: Any) -> Value:
    """As a divisor: where all is ignored, the loss is 0."""
    if type(counts) is np.ndarray:
        return dtype.type(np.count_nonzero(counts) or 1)
    return np.maximum(counts.sum(), 1).astype(dtype)


def nll_rule(
    grad: Value, out: Value, log_probs: Value, labels: Value, reduction: str, ignore: int
) -> Value:
    counts = labels.astype(np.int64, copy=False) != ignore
    if reduction == "mean":
        grad = grad / number_of(counts, grad.dtype)
    shares = np.where(counts, -grad, 0)
    if can_index(log_probs, labels) and type(shares) is np.ndarray:
        whole = np.zeros(log_probs.shape, shares.dtype)
        whole[np.arange(len(labels)), labels * counts] = shares
        return whole
    return np.where(is_target(log_probs, labels), spread(shares, class_axis(log_probs)), 0)


def _soft_nll_loss(log_probs: Value, target: Value, reduction: str) -> Value:
    with np.errstate(invalid="ignore"):  # a class of weight 0 adds nothing, even if masked
        return reduce(-chain(target, log_probs).sum(axis=class_axis(log_probs)), reduction)


def per_sample(grad: Value, log_probs: Value, reduction: str) -> Value:
    axis = class_axis(log_probs)
    if reduction == "none":
        return spread(grad, axis)
    return grad / (log_probs.size // log_probs.shape[axis]) if reduction == "mean" else grad


nll_op = Op("nll_loss", _nll_loss, nll_rule, None)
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


def nll_loss(
    log_probs: ArrayLike,
    target: ArrayLike,
    reduction: str = "mean",
    *,
    weight: ArrayLike | None = None,
    ignore_index: int = -100,
) -> Tensor:
    """Negative log-likelihood of class indices, or of one-hot or soft targets.

    `weight` has a factor for each class. Samples with the label `ignore_index` do not count.
    """
    log_probs, target = as_float(log_probs), as_tensor(target)
    labelled = has_labels("nll_loss", log_probs, target)
    return likelihood_loss(log_probs, target, labelled, reduction, 0, weight, ignore_index)


def cross_entropy(
    logits: ArrayLike,
    target: ArrayLike,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    *,
    weight: ArrayLike | None = None,
    ignore_index: int = -100,
) -> Tensor:
    """`nll_loss` of `log_softmax`. Smoothing spreads that share of the target over all classes."""
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, not {label_smoothing}")
    logits, target = as_float(logits), as_tensor(target)
    labelled = has_labels("cross_entropy", logits, target)
    log_probs, smoothing = log_softmax_op(logits, axis=class_axis(logits)), float(label_smoothing)
    return likelihood_loss(log_probs, target, labelled, reduction, smoothing, weight, ignore_index)


def likelihood_loss(
    log_probs: Value,
    target: Value,
    labelled: bool,
    reduction: str,
    smoothing: float,
    weight: Value,
    ignore: int,
) -> Tensor:
    if labelled and not smoothing and weight is None:
        return as_tensor(nll_op(log_probs, target, reduction=known(reduction), ignore=int(ignore)))
    axis, dtype = class_axis(log_probs), log_probs.dtype
    classes = log_probs.shape[axis]
    if labelled:
        target = is_target(log_probs, counted(target, classes, ignore))
    target = shares = target.astype(dtype, copy=False)
    if smoothing:
        evenly = smoothing / classes * (target.sum(axis, keepdims=True) if labelled else 1)
        shares = target * (1 - smoothing) + evenly
    if weight is not None:
        weight = as_tensor(weight).astype(dtype, copy=False)
        if weight.shape != (classes,):
            raise ValueError(f"weight needs shape {(classes,)}, for each class, not {weight.shape}")
        weight = weight.reshape(-1, *[1] * (log_probs.ndim - axis - 1))
        target, shares = target * weight, shares * weight
    if not labelled or known(reduction) != "mean" or not target.size:
        return as_tensor(soft_nll_op(log_probs, shares, reduction=known(reduction)))
    return as_tensor(soft_nll_op(log_probs, shares, reduction="sum") / nonzero(target.sum()))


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


def l1_loss(prediction: ArrayLike, target: ArrayLike, reduction: str = "mean") -> Tensor:
    """Absolute error between two tensors of one shape."""
    prediction, target = alike("l1_loss", prediction, target)
    return as_tensor(reduce(abs(prediction - target), reduction))


def huber_loss(
    prediction: ArrayLike, target: ArrayLike, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """Half the squared error up to `delta`, and a straight line beyond."""
    if not delta > 0:
        raise ValueError(f"delta must be positive, not {delta}")
    prediction, target = alike("huber_loss", prediction, target)
    error = prediction - target
    near = error.clip(-float(delta), float(delta))
    return as_tensor(reduce(near * (error - near / 2), reduction))


def smooth_l1_loss(
    prediction: ArrayLike, target: ArrayLike, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """`huber_loss` over `beta`, so that its slope far out is 1."""
    if beta == 0:
        return l1_loss(prediction, target, reduction)
    return huber_loss(prediction, target, reduction, beta) / float(beta)


def kl_div(
    log_probs: ArrayLike, target: ArrayLike, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """target · (log target - log_probs). The reduction "batchmean" gives the mean divergence."""
    log_probs, given = alike("kl_div", log_probs, target)
    shares: Value = np.exp(given) if log_target else given
    with np.errstate(invalid="ignore"):
        losses = chain(shares, (given if log_target else np.log(nonzero(shares))) - log_probs)
    if reduction == "batchmean":
        return as_tensor(losses.sum() / (len(losses) if losses.ndim else 1))
    return as_tensor(reduce(losses, reduction))


def scaled(x: Tensor, factor: ArrayLike | None) -> Value:
    if factor is None:
        return x
    return x * np.broadcast_to(as_tensor(factor).astype(x.dtype, copy=False), x.shape)


def binary_cross_entropy_with_logits(
    logits: ArrayLike,
    target: ArrayLike,
    reduction: str = "mean",
    *,
    weight: ArrayLike | None = None,
    pos_weight: ArrayLike | None = None,
) -> Tensor:
    """Cross-entropy of `sigmoid(logits)` against probabilities of the same shape.

    `weight` scales each element's loss, and `pos_weight` only the term of the positive class.
    """
    logits, target = alike("binary_cross_entropy_with_logits", logits, target)
    positive = scaled(target, pos_weight)
    with np.errstate(invalid="ignore"):
        losses = chain(positive, softplus(-logits)) + chain(1 - target, softplus(logits))
    return as_tensor(reduce(scaled(losses, weight), reduction))


def accuracy(scores: ArrayLike, target: ArrayLike) -> Tensor:
    """The fraction of samples whose highest score is at the target's class."""
    scores, target = as_tensor(scores), as_tensor(target)
    if scores.dtype.kind != "f" or (scores.ndim == 1 and target.ndim):
        raise ValueError(
            f"accuracy takes a row of scores for each sample, not {scores.dtype} of shape "
            f"{scores.shape}; for predicted labels, use (predicted == target).mean()"
        )
    axis = class_axis(scores)
    if scores.ndim and scores.shape[axis] == 1:
        raise ValueError(
            f"accuracy got one score for each sample, in shape {scores.shape}; for one logit "
            "use ((logits > 0) == target).mean()"
        )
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
