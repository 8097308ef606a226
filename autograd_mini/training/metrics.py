"""Measuring a network: its scores for many images, how good they are, and its gradients."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd_mini import nn
from autograd_mini.core import sites
from autograd_mini.core.arrays import Array
from autograd_mini.core.hooks import no_grad
from autograd_mini.core.tensor import Tensor, array_of
from autograd_mini.data import Split
from autograd_mini.data.columns import Column
from autograd_mini.ops.magnitude import norm
from autograd_mini.ops.neural.activations import softmax

from . import mpi
from .inputs import as_inputs, encoded, input_shape
from .recipe import Recipe
from .record import DataInfo, RunError

if TYPE_CHECKING:
    from autograd_mini.check import Report
    from autograd_mini.viz.drawing import Drawing

sites.applications.add(__file__)  # where the command runs a model, no line is the user's
PIXELS_AT_ONCE = 200_000  # 255 images of 28 x 28, which bounds the memory for any number
ROWS_TO_SHUFFLE = 1000


def build_network(recipe: Recipe, data: DataInfo) -> nn.Module:
    """A recipe's network for this data, tried on two blank samples."""
    shape, classes = input_shape(data), len(data.class_names)
    network = recipe.network(shape, classes)
    with no_grad():
        found = network.eval()(Tensor(np.zeros((2, *shape), np.float32))).shape
    if found != (2, classes):
        batch = f"2 {data.noun}s in {classes} classes"
        raise RunError(f"for {batch}, the network gave scores of {found}")
    return network.train()


class Scorer:
    """Runs a network over any number of encoded samples, in batches of one size."""

    def __init__(self, network: nn.Module, compile: Callable[[Any], Any] | None = None) -> None:
        def forward(images: Array) -> Any:
            with no_grad():
                return network(as_inputs(images))

        self.network = network
        self.forward: Any = compile(forward) if compile else forward

    def warm_up(self, images: Array) -> None:
        """For a compiled scorer: after this, it scores these images with kernels."""
        self.network.eval()
        for _ in range(2):
            self.forward(images[: _batch_size(images)])
        self.forward.prepare()

    def __call__(self, images: Array, among_ranks: bool = False) -> Array:
        count, size = len(images), _batch_size(images)
        self.network.eval()
        starts = range(0, count, size)
        if among_ranks:  # a rank without a batch still needs one to learn the scores' shape
            starts = starts[mpi.rank() :: mpi.size()]
        scores = None
        for start in starts or [0]:
            first = min(start, count - size)  # the last batch reaches back to be full
            batch = self.forward(images[first : first + size]).numpy()
            if scores is None:
                scores = np.zeros((count, *batch.shape[1:]), batch.dtype)
            if starts:
                scores[start : start + size] = batch[start - first :]
        assert scores is not None
        return mpi.all_sum(scores) if among_ranks else scores


def _batch_size(images: Array) -> int:
    batches = math.ceil(len(images) / max(PIXELS_AT_ONCE // images[0].size, 1))
    return math.ceil(len(images) / batches)


def probabilities(scores: Array) -> Array:
    """From logits, log-probabilities, or what are probabilities already."""
    if scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=1e-5):
        return scores
    return softmax(Tensor(scores)).numpy()


def loss_and_accuracy(recipe: Recipe, scores: Array, labels: Array) -> tuple[float, float]:
    loss = recipe.loss(Tensor(scores), Tensor(labels))
    return float(loss.item()), float((scores.argmax(axis=1) == labels).mean())


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A network's answers for labelled images or rows."""

    split: Split
    probabilities: Array
    overlap: int | None = None  # how many of them it was trained on, if that is known
    notes: tuple[str, ...] = ()  # on how their file was read

    @property
    def predicted(self) -> Array:
        return np.asarray(self.probabilities.argmax(axis=1))

    @property
    def accuracy(self) -> float:
        return float((self.predicted == self.split.labels).mean())

    def by_class(self) -> list[tuple[int, int]]:
        """For each class, how many of its images were right, and how many there were."""
        labels, classes = self.split.labels, self.probabilities.shape[1]
        right = np.bincount(labels[self.predicted == labels], minlength=classes)
        total = np.bincount(labels, minlength=classes)
        return list(zip(right.tolist(), total.tolist(), strict=True))

    def confusion(self, classes: Array | None = None) -> Array:
        """Counts, with a row for each true class and a column for each predicted one."""
        classes = np.arange(self.probabilities.shape[1]) if classes is None else classes
        pairs, size = np.stack([self.split.labels, self.predicted]), len(classes)
        true, predicted = np.searchsorted(classes, pairs[:, np.isin(pairs, classes).all(axis=0)])
        return np.bincount(true * size + predicted, minlength=size**2).reshape(size, size)

    def mistakes(self) -> Array:
        """The numbers of the misjudged images, the most confident first."""
        wrong = np.flatnonzero(self.predicted != self.split.labels)
        return wrong[np.argsort(-self.probabilities[wrong].max(axis=1), stable=True)]


def importances(
    recipe: Recipe, network: nn.Module, info: DataInfo, split: Split, columns: list[Column]
) -> Array:
    """For each column of a table, how far the loss rises when its values are shuffled."""
    rng = np.random.default_rng(0)
    rows = np.resize(rng.permutation(len(split)), ROWS_TO_SHUFFLE)  # a small table is repeated
    inputs, scorer = encoded(info, split.images[rows]), Scorer(network)

    def loss() -> float:
        return loss_and_accuracy(recipe, scorer(inputs), split.labels[rows])[0]

    usual, rises = loss(), []
    for part in np.split(inputs, np.cumsum([column.width for column in columns])[:-1], axis=1):
        before, part[:] = part.copy(), rng.permutation(part)
        rises.append(loss() - usual)
        part[:] = before
    return np.asarray(np.nan_to_num(rises))


def batch_loss(
    recipe: Recipe, network: nn.Module, split: Split, count: int = 64, from_images: bool = False
) -> Tensor:
    """The loss on `count` images from all over `split`, with names for a drawing."""
    rows = np.linspace(0, len(split) - 1, count).astype(int)
    images, labels = as_inputs(split.images[rows]), Tensor(split.labels[rows], name="labels")
    images.name, images.requires_grad = "rows" if recipe.table else "images", from_images
    loss = recipe.loss(network.train()(images), labels)
    loss.name = "loss"
    return loss


def draw_loss(
    recipe: Recipe, network: nn.Module, split: Split, depth: int | None = None
) -> "Drawing":
    from autograd_mini.viz.drawing import draw

    try:  # otherwise the picture starts after what is first done to the images, such as unfolding
        loss = batch_loss(recipe, network, split, from_images=True)
    except TypeError:  # which may have no derivative
        loss = batch_loss(recipe, network, split)
    loss.backward()
    return draw(loss, depth=depth)


def gradient_norms(network: nn.Module) -> dict[str, float]:
    """For each layer, the norm of all its parameters' gradients."""
    norms: dict[str, float] = {}
    for name, parameter in network.named_parameters():
        if parameter.grad is not None:
            layer = name.rpartition(".")[0] or name
            norms[layer] = math.hypot(norms.get(layer, 0), norm(array_of(parameter.grad)))
    return norms


def check_gradients(recipe: Recipe, network: nn.Module, split: Split) -> "Report":
    from autograd_mini.check import gradcheck

    return gradcheck(lambda: batch_loss(recipe, network, split, count=4))
