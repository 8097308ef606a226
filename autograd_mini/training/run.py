"""A trained model, and what can be done with it."""

import contextlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from autograd_mini import nn
from autograd_mini.core.arrays import Array
from autograd_mini.data import DataError, Dataset, Split, load_images
from autograd_mini.data.arrays import as_images
from autograd_mini.data.files import FilePath
from autograd_mini.nn.weights import load

from . import sources
from .folder import METRICS, SOURCE, WEIGHTS
from .metrics import Evaluation, Scorer, build_network, draw_loss, probabilities
from .recipe import Model, Recipe, load_model, model_names
from .record import Record, RunError

if TYPE_CHECKING:
    from autograd_mini.viz.drawing import Drawing


@dataclass(eq=False)
class Run:
    """`network` has the weights of `record.kept_epoch`."""

    model: Model
    record: Record
    network: nn.Module
    folder: Path | None

    def __repr__(self) -> str:
        return f"Run({self.record.model}, test accuracy {self.record.kept.test_accuracy:.2%})"

    def read(self, file: FilePath, label_column: str | None = None) -> Array:
        """The images in a data file or a picture, prepared as the training images were."""
        info = self.record.data
        return load_images(file, info.image_shape, label_column=label_column, fill=info.fill)[0]

    def predict(self, images: Array | FilePath) -> Array:
        """Each class's probability for each image of an array or a file."""
        if not isinstance(images, np.ndarray):
            images = self.read(images)
        shape = tuple(self.record.data.image_shape)
        if images.shape[1:] != shape or not len(images):
            sizes = ", ".join(map(str, shape))
            raise RunError(f"expected a batch of images of shape (N, {sizes}), not {images.shape}")
        if images.dtype != np.uint8:  # by the rule for files: 0 to 255, or scaled already
            images = as_images(images, "the array")
        return probabilities(Scorer(self.network)(images))

    def evaluate(
        self, data: Split | FilePath | None = None, label_column: str | None = None
    ) -> Evaluation:
        """The answers for labelled images; by default for the run's own test data."""
        if data is None:
            split, overlap = self._own_data().test, self.record.data.overlap
            return Evaluation(split, self.predict(split.images), overlap)
        split = data if isinstance(data, Split) else self._labelled(data, label_column)
        return Evaluation(split, self.predict(split.images), self._overlap(split))

    def curves(self, format: str = "png") -> bytes:
        """A picture of loss, accuracy and gradient norms by epoch."""
        from .charts import curves

        kinds = {name: type(layer).__name__ for name, layer in self.network.named_modules() if name}
        layers = self.record.initial_gradient_norms
        names = {name: f"{name}: {kinds[name]}" if name in kinds else name for name in layers}
        return curves(self.record, names, format)

    def draw(self, split: Split) -> "Drawing":
        """The graph of the loss on some of these images, with its gradients."""
        network = build_network(self.model.recipe, self.record.data)
        network.load_state_dict(self.network.state_dict())
        return draw_loss(self.model.recipe, network, split)

    def _labelled(self, file: FilePath, label_column: str | None) -> Split:
        info = self.record.data
        images, labels = load_images(
            file, info.image_shape, label_column=label_column, class_names=info.class_names
        )
        if labels is None:
            raise RunError(f"{file} has no labels to check against; use `predict` for it")
        return Split(images, labels)

    def _own_data(self, download: bool = True) -> Dataset:
        name = self.model.recipe.dataset if download else None
        remedy = "give the test data with --data PATH"
        try:
            dataset = sources.load(replace(self.record.data.source), name)
        except DataError as error:
            raise RunError(f"{error}; {remedy}") from None
        if sources.checksum(dataset) != self.record.data.checksum:
            raise RunError(f"{self.record.data.source.path} has changed since the run; {remedy}")
        return dataset

    def _overlap(self, split: Split) -> int | None:
        with contextlib.suppress(RunError):
            return replace(self._own_data(download=False), test=split).overlap()
        return None


def open_run(folder: FilePath, recipe: Recipe | None = None) -> Run:
    """The run in `folder`. One trained from a recipe that is in no file needs that `recipe`."""
    folder = Path(folder)
    if not (folder / METRICS).is_file():
        raise RunError(f"{folder} is no run folder: it has no {METRICS}")
    record = Record.from_json((folder / METRICS).read_bytes(), folder / METRICS)
    if not record.epochs:
        raise RunError(f"{folder} has finished no epoch yet; go on with `train --resume`")
    if recipe is not None:
        model = load_model(recipe)
    elif record.built_in and record.model in model_names():
        model = load_model(record.model)
    elif (folder / SOURCE).is_file():
        model = load_model(folder / SOURCE)
    else:
        raise RunError(f"{folder} has no {SOURCE}; copy the file that declares its recipe there")
    network = build_network(model.recipe, record.data)
    load(network, folder / WEIGHTS)
    return Run(model, record, network.eval(), folder)
